//! Causes in the pods: they are refused, cannot be placed, do not pull, crash or do not get ready.

use std::collections::BTreeMap;

use super::case::{Case, Cause};
use crate::{PodView, Resource, Revision, State, view::PodTrouble};

impl Case<'_> {
    pub(super) fn pods(&self) -> Vec<Cause> {
        let short = self.view.revisions.iter().filter(|it| it.available < it.desired);
        short
            .flat_map(|revision| self.refusal(revision).into_iter().chain(self.stuck_pods(revision)))
            .collect()
    }

    fn refusal(&self, revision: &Revision) -> Option<Cause> {
        let refusal = revision.refusal.as_ref()?;
        let (reason, advice) = if refusal.contains("quota") {
            (
                "QuotaExceeded",
                format!("raise the quota, or make room: {}", self.kubectl("describe resourcequota")),
            )
        } else {
            ("PodsRefused", "correct the pod template, or the policy that refuses it".to_owned())
        };
        // The orchestrator knows the edit that would make the release fit.
        let waiting =
            self.snapshot.rollout.status.condition("Waiting").filter(|it| it.reason == "PodsRefused");
        let edit =
            waiting.and_then(|it| it.message.rsplit_once("; ")).filter(|(_, edit)| !refusal.contains(edit));
        let next = [Some(advice), edit.map(|(_, edit)| format!("or {edit}")), self.abort_advice()];
        Some(Cause {
            reason: reason.to_owned(),
            object: self.object(Resource::REPLICA_SET, &revision.replica_set),
            message: format!(
                "it has {} of {} pods, and cannot create more: {refusal}",
                revision.available, revision.desired
            ),
            next: next.into_iter().flatten().collect(),
        })
    }

    /// One cause for each state that pods are in, with the first such pod as its object.
    fn stuck_pods(&self, revision: &Revision) -> Vec<Cause> {
        let mut states = BTreeMap::<_, Vec<_>>::new();
        for pod in revision.pods.iter().filter(|pod| !pod.ready && pod.state != "Terminating") {
            states.entry((!pod.failing, pod.trouble())).or_default().push(pod);
        }
        // A Healthy Rollout also replaces a pod now and then, and does not wait for that.
        let is_awaited = self.view.summary.state != State::Healthy;
        states.retain(|(is_starting, _), _| is_awaited || !is_starting);
        let causes = states.into_iter().map(|((_, reason), pods)| {
            let (pod, count) = (
                pods[0],
                format!("{} of {} pods of revision {}", pods.len(), revision.desired, revision.number),
            );
            let (what, advice) = self.trouble(reason, pod);
            let detail = pod.message.as_ref().map(|message| format!(": {message}")).unwrap_or_default();
            Cause {
                reason: format!("{reason:?}"),
                object: self.object(Resource::POD, &pod.name),
                message: format!("{what} ({}, {count}){detail}", pod.state),
                next: [Some(advice), self.abort_advice().filter(|_| pod.failing)]
                    .into_iter()
                    .flatten()
                    .collect(),
            }
        });
        causes.collect()
    }

    fn trouble(&self, reason: PodTrouble, pod: &PodView) -> (String, String) {
        let (container, image) =
            (pod.container.as_deref().unwrap_or_default(), pod.image.as_deref().unwrap_or_default());
        let describe = self.kubectl(&format!("describe pod {}", pod.name));
        match reason {
            PodTrouble::ImagePull => {
                let key = &self.view.summary.key;
                let set =
                    self.command(&format!("sluice set image {} {container}=IMAGE", key.name), &key.namespace);
                (
                    format!("the image {image} does not pull"),
                    format!("push it, check imagePullSecrets, or {set}"),
                )
            }
            PodTrouble::Crash => {
                let logs = self.kubectl(&format!("logs {} -c {container} --previous", pod.name));
                (format!("the container {container} keeps crashing"), format!("read its log: {logs}"))
            }
            PodTrouble::Unschedulable => {
                ("no node takes it".to_owned(), "add nodes, or relax its requests and affinities".to_owned())
            }
            PodTrouble::NotReady => (
                "it runs, but is not ready".to_owned(),
                format!("if this lasts, check its probes: {describe}"),
            ),
            PodTrouble::PodStarting => ("it is starting".to_owned(), format!("if this lasts: {describe}")),
            PodTrouble::PodFailing => ("it cannot start".to_owned(), format!("see its events: {describe}")),
        }
    }
}
