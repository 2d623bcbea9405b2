//! Causes in the pods: they are refused, cannot be placed, do not pull, crash or do not get ready.

use std::collections::BTreeMap;

use sluice_resources::Phase;

use super::{Case, Cause};
use crate::{PodView, Resource, Revision};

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
        let next = [Some(advice), edit.map(|(_, edit)| format!("or {edit}")), self.way_back()];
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
            states.entry((!pod.failing, kind_of_trouble(pod))).or_default().push(pod);
        }
        // A settled Rollout replaces a pod now and then.
        let is_awaited = self.view.summary.phase != Phase::Healthy;
        states.retain(|(is_starting, _), _| is_awaited || !is_starting);
        let causes = states.into_iter().map(|((_, reason), pods)| {
            let (pod, count) = (
                pods[0],
                format!("{} of {} pods of revision {}", pods.len(), revision.desired, revision.number),
            );
            let (what, advice) = self.trouble(reason, pod);
            let detail = pod.message.as_ref().map(|message| format!(": {message}")).unwrap_or_default();
            Cause {
                reason: reason.to_owned(),
                object: self.object(Resource::POD, &pod.name),
                message: format!("{what} ({}, {count}){detail}", pod.state),
                next: [Some(advice), self.way_back().filter(|_| pod.failing)].into_iter().flatten().collect(),
            }
        });
        causes.collect()
    }

    fn trouble(&self, reason: &str, pod: &PodView) -> (String, String) {
        let (container, image) =
            (pod.container.as_deref().unwrap_or_default(), pod.image.as_deref().unwrap_or_default());
        let describe = self.kubectl(&format!("describe pod {}", pod.name));
        match reason {
            "ImagePull" => {
                let key = &self.view.summary.key;
                let set =
                    self.command(&format!("sluice set image {} {container}=IMAGE", key.name), &key.namespace);
                (
                    format!("the image {image} does not pull"),
                    format!("push it, check imagePullSecrets, or {set}"),
                )
            }
            "Crash" => {
                let logs = self.kubectl(&format!("logs {} -c {container} --previous", pod.name));
                (format!("the container {container} keeps ending"), format!("read its log: {logs}"))
            }
            "Unschedulable" => {
                ("no node takes it".to_owned(), "add nodes, or relax its requests and affinities".to_owned())
            }
            "NotReady" => (
                "it runs, but is not ready".to_owned(),
                format!("if this lasts, check its probes: {describe}"),
            ),
            "PodStarting" => ("it is starting".to_owned(), format!("if this lasts: {describe}")),
            _ => ("it cannot start".to_owned(), format!("see its events: {describe}")),
        }
    }
}

fn kind_of_trouble(pod: &PodView) -> &'static str {
    match pod.state.as_str() {
        "ErrImagePull" | "ImagePullBackOff" | "InvalidImageName" | "ErrImageNeverPull" => "ImagePull",
        "CrashLoopBackOff" | "Error" | "OOMKilled" => "Crash",
        "Unschedulable" => "Unschedulable",
        "NotReady" => "NotReady",
        _ if pod.failing => "PodFailing",
        _ => "PodStarting",
    }
}
