//! One cause, and what each part of the explanation needs to find and word one.

use jiff::Timestamp;
use serde::Serialize;

use crate::{ObjectRef, Resource, Snapshot, View};

#[derive(Clone, Debug, Serialize)]
pub struct Cause {
    /// One word, for programs.
    pub reason: String,
    pub object: ObjectRef,
    pub message: String,
    /// What a person can do. Commands are in backquotes.
    pub next: Vec<String>,
}

pub(super) struct Case<'a> {
    pub snapshot: &'a Snapshot,
    pub view: View,
    pub now: Timestamp,
}

impl Case<'_> {
    pub fn namespace(&self) -> &str {
        &self.view.summary.key.namespace
    }

    /// `sluice <verb> <name> -n <namespace>`, in backquotes.
    pub fn sluice(&self, verb: &str) -> String {
        self.command(&format!("sluice {verb} {}", self.view.summary.key.name), self.namespace())
    }

    pub fn kubectl(&self, arguments: &str) -> String {
        self.command(&format!("kubectl {arguments}"), self.namespace())
    }

    pub fn command(&self, line: &str, namespace: &str) -> String {
        format!("`{line} -n {namespace}{}`", self.snapshot.flags)
    }

    pub fn object(&self, resource: Resource, name: &str) -> ObjectRef {
        ObjectRef::new(resource, &self.view.summary.key.sibling(name))
    }

    pub fn own_cause(&self, reason: &str, message: impl Into<String>, next: Vec<String>) -> Cause {
        let object = ObjectRef::new(Resource::ROLLOUT, &self.view.summary.key);
        Cause { reason: reason.to_owned(), object, message: message.into(), next }
    }

    pub fn is_updating(&self) -> bool {
        self.snapshot.rollout.status.is_updating()
    }

    pub fn abort_advice(&self) -> Option<String> {
        self.is_updating().then(|| format!("or go back to stable: {}", self.sluice("abort")))
    }
}
