//! What a release is waiting for, which object is the cause, and what to do next.
//!
//! Status names the wait. The objects below it, and the services' Leases, say what is behind that.

mod by_hand;
mod controller;
mod pods;
mod release;

use jiff::Timestamp;
use serde::Serialize;

use crate::{ObjectRef, Resource, Snapshot, Summary, View};

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Why {
    #[serde(flatten)]
    pub summary: Summary,
    /// The one to act on first comes first. With none, the release needs nothing.
    pub causes: Vec<Cause>,
    /// Why parts of the release could not be looked at.
    pub gaps: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Cause {
    /// One word, for programs.
    pub reason: String,
    pub object: ObjectRef,
    pub message: String,
    /// What a person can do. Commands are in backquotes.
    pub next: Vec<String>,
}

/// What every part of the explanation looks at.
struct Case<'a> {
    snapshot: &'a Snapshot,
    view: View,
    now: Timestamp,
}

impl Snapshot {
    pub fn why(&self, now: Timestamp) -> Why {
        let case = Case { snapshot: self, view: self.view(), now };
        let mut causes = case.argo_leads().map_or_else(|| case.services_down(), |cause| vec![cause]);
        causes.extend(case.unobserved());
        causes.extend(case.invalid_spec());
        causes.extend(case.holds());
        causes.extend(case.pods());
        causes.extend(case.analysis());
        causes.extend(case.stop());
        causes.extend(case.wait(&causes));
        causes.extend(case.pause());
        causes.extend(case.timers());
        if causes.is_empty() {
            causes.extend(case.ordinary_progress());
        }
        for cause in &mut causes {
            // Whoever shows a cause names its object first.
            if let Some(rest) = cause.message.strip_prefix(&format!("{}: ", cause.object)) {
                cause.message = rest.to_owned();
            }
        }
        Why { summary: case.view.summary, causes, gaps: case.view.gaps }
    }
}

impl Case<'_> {
    fn namespace(&self) -> &str {
        &self.view.summary.key.namespace
    }

    /// `sluice <verb> <name> -n <namespace>`, in backquotes.
    fn sluice(&self, verb: &str) -> String {
        self.command(&format!("sluice {verb} {}", self.view.summary.key.name), self.namespace())
    }

    fn kubectl(&self, arguments: &str) -> String {
        self.command(&format!("kubectl {arguments}"), self.namespace())
    }

    fn command(&self, line: &str, namespace: &str) -> String {
        format!("`{line} -n {namespace}{}`", self.snapshot.flags)
    }

    fn object(&self, resource: Resource, name: &str) -> ObjectRef {
        ObjectRef::new(resource, &self.view.summary.key.sibling(name))
    }

    fn own_cause(&self, reason: &str, message: impl Into<String>, next: Vec<String>) -> Cause {
        let object = ObjectRef::new(Resource::ROLLOUT, &self.view.summary.key);
        Cause { reason: reason.to_owned(), object, message: message.into(), next }
    }

    fn is_updating(&self) -> bool {
        let status = &self.snapshot.rollout.status;
        status.stable_rs != status.current_pod_hash && !status.abort
    }

    fn way_back(&self) -> Option<String> {
        self.is_updating().then(|| format!("or go back to stable: {}", self.sluice("abort")))
    }
}
