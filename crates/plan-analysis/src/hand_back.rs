//! Moves an unfinished run to its Rollout's new instance, such as Argo's controller.
//!
//! The orchestrator adopts runs. This service hands them back, so that leaving Sluice works without the orchestrator.

use std::sync::Arc;

use sluice_controller::{Outcome, Purpose, Request, Store, Verb};
use sluice_resources::{AnalysisRun, Kind, Object, keys, set_pair};

/// Our cache may show a run's new label before its Rollout's, so the Rollout is read live first.
#[derive(Default)]
pub struct HandBack {
    /// The run's `resourceVersion` when the live read was sent, and when one last succeeded.
    asked_about: u64,
    confirmed: u64,
}

impl HandBack {
    /// The next request, if the run must move to another instance.
    pub fn request(&mut self, object: &Arc<Object>, run: &AnalysisRun, store: &Store) -> Option<Request> {
        let meta = &run.metadata;
        let owner = meta.controller().filter(|_| !run.status.phase.is_final())?;
        let rollout = &store.rollout(&meta.key.sibling(&owner.name))?.metadata;
        if rollout.uid != owner.uid || rollout.instance() == meta.instance() {
            return None;
        }
        if self.confirmed != meta.resource_version {
            self.asked_about = meta.resource_version;
            return Some(Request::new(
                Purpose::ConfirmParentGone,
                Verb::Read(Kind::Rollout, rollout.key.clone()),
            ));
        }
        let mut after = run.clone();
        set_pair(&mut after.metadata.labels, keys::INSTANCE_ID, rollout.instance().map(String::from));
        Some(Request::update(Purpose::RelabelRun, object, Object::AnalysisRun(Box::new(after))))
    }

    pub fn finished(&mut self, request: &Request, outcome: &Outcome) {
        if request.purpose == Purpose::ConfirmParentGone && *outcome == Outcome::Done {
            self.confirmed = self.asked_about;
        }
    }
}
