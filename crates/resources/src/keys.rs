//! The labels and annotations that Sluice reads and writes.

// Shared with Argo Rollouts, whose clients read them.
pub const POD_HASH: &str = "rollouts-pod-template-hash";
pub const REVISION: &str = "rollout.argoproj.io/revision";
pub const REVISION_HISTORY: &str = "rollout.argoproj.io/revision-history";
pub const DESIRED_REPLICAS: &str = "rollout.argoproj.io/desired-replicas";
pub const EPHEMERAL_METADATA: &str = "rollout.argoproj.io/ephemeral-metadata";
pub const WORKLOAD_GENERATION: &str = "rollout.argoproj.io/workload-generation";
pub const SCALE_DOWN_DEADLINE: &str = "scale-down-deadline";
pub const MANAGED_BY: &str = "argo-rollouts.argoproj.io/managed-by-rollouts";
pub const INSTANCE_ID: &str = "argo-rollouts.argoproj.io/controller-instance-id";
pub const RUN_TYPE: &str = "rollout-type";
pub const STEP_INDEX: &str = "step-index";
pub const RUN_UID: &str = "analysisrun.argoproj.io/uid";
pub const RUN_NAME: &str = "analysisrun.argoproj.io/name";
pub const RUN_NAMESPACE: &str = "analysisrun.argoproj.io/namespace";
pub const RUN_METRIC: &str = "analysisrun.argoproj.io/metric-name";
pub const EXPERIMENT_NAME: &str = "experiment.argoproj.io/name";
pub const EXPERIMENT_TEMPLATE: &str = "experiment.argoproj.io/template-name";
pub const NOTIFIED: &str = "notified.notifications.argoproj.io";
pub const CHANGE_CAUSE: &str = "kubernetes.io/change-cause";
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The Lease of Argo's controller for an instance. Its older releases use the default instance's for all.
pub fn argo_lease_name(instance: Option<&str>) -> String {
    ["argo-rollouts-controller-lock"].into_iter().chain(instance).collect::<Vec<_>>().join("-")
}

/// Starts every key of Sluice's own.
pub const PREFIX: &str = "sluice.dev/";

// Set by users.
pub const HANDS_OFF: &str = "sluice.dev/hands-off";
pub const DRAIN: &str = "sluice.dev/drain";
pub const INHERIT_ROUTE: &str = "sluice.dev/inherit-route";
/// On a Rollout: `true` or `observe` compares each canary with stable. On its run: the settings that it began with.
pub const JUDGE: &str = "sluice.dev/judge";
/// On a Rollout: the settings of that comparison, as JSON.
pub const JUDGE_OPTIONS: &str = "sluice.dev/judge-options";
/// On a Rollout: `true` makes its ConfigMaps and Secrets part of each revision. On one of those: `false` leaves it out.
pub const TRACK_CONFIG: &str = "sluice.dev/track-config";
/// On a Rollout that tracks configuration: how long a change waits for the rest of its sync.
pub const CONFIG_WAIT: &str = "sluice.dev/config-wait";
/// On an AnalysisRun: how long empty results are ignored after its revision starts to serve.
pub const WARM_UP: &str = "sluice.dev/warm-up";
/// On a Rollout: the W3C trace context of the job that starts its next release.
pub const TRACEPARENT: &str = "sluice.dev/traceparent";
/// On a Rollout: what a client is about to do, and why.
pub const ACT: &str = "sluice.dev/act";
/// On a Rollout: the user who does it.
pub const ACTED_BY: &str = "sluice.dev/acted-by";

/// On a Rollout: how the annotations start that subscribe to its notifications.
pub const NOTIFICATIONS_PREFIX: &str = "notifications.argoproj.io/";

// Written by Sluice.
/// On a Rollout: the record of its latest attempts, apart from those that are still in its journal.
pub const HISTORY: &str = "sluice.dev/history";
/// On a Rollout: its journal as version 0.1.0 stored it. It moves into status with the next write.
pub const JOURNAL: &str = "sluice.dev/journal";
/// On a Rollout: a revision that Argo created, and its template's fingerprint.
pub const INHERITED: &str = "sluice.dev/inherited";
/// On a ReplicaSet: the trace that its deadline was set in.
pub const RETIRE_TRACE: &str = "sluice.dev/retire-trace";
/// On a ReplicaSet: our copy of `scale-down-deadline`. On an Experiment: when its pods and Services go.
pub const RETIRE_AT: &str = "sluice.dev/retire-at";
/// On a ReplicaSet: the template's own values of the keys that ephemeral metadata has set.
pub const OVERRIDDEN: &str = "sluice.dev/overridden";
/// On the stable ReplicaSet: `<uid>/<resourceVersion>` of a Rollout for whose abort it keeps its pods.
pub const ABORT_HOLD: &str = "sluice.dev/abort-hold";
/// On a ReplicaSet: `<name>/<resourceVersion>` of each pod that a restart may be evicting, with commas between them.
pub const EVICTING: &str = "sluice.dev/evicting";
/// On a ReplicaSet: `true` if it was stable when a later release began.
pub const WAS_STABLE: &str = "sluice.dev/was-stable";
/// In a ReplicaSet's pod template: the copies that it names in place of ConfigMaps and Secrets, as JSON.
pub const CONFIG: &str = "sluice.dev/config";
/// On such a copy: the digest of its original.
pub const CONFIG_DIGEST: &str = "sluice.dev/config-digest";
/// A label on such a copy: the pod hash of the revision that it was made for.
pub const CONFIG_COPY: &str = "sluice.dev/config-copy";
/// On a Deployment: the Rollout that scaled it down, and the size to restore.
pub const SCALED_DOWN: &str = "sluice.dev/scaled-down";
/// On an AnalysisRun or an Experiment: when the pods that it measures started to serve, or `not yet`.
pub const SERVING_SINCE: &str = "sluice.dev/serving-since";
/// Followed by a Rollout's UID: the fence of the last write on that Rollout's behalf.
pub const FENCE_PREFIX: &str = "sluice.dev/fence-";
/// Followed by a Rollout's UID: what that Rollout owns in a routing object.
pub const OWNER_PREFIX: &str = "sluice.dev/owner-";

/// The Lease by which a service elects its leader.
pub fn lease_name(service: &str, instance: Option<&str>) -> String {
    match instance {
        None => service.to_owned(),
        Some(id) if id.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-')) => format!("{service}-{id}"),
        // A label value may contain characters that a name may not, so encode it in hex.
        Some(id) => format!("{service}.{}", id.bytes().map(|byte| format!("{byte:02x}")).collect::<String>()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_instance_has_a_valid_lease_name_of_its_own() {
        let names = [None, Some("blue-1"), Some("A_b")].map(|id| lease_name("sluice-router", id));
        assert_eq!(names, ["sluice-router", "sluice-router-blue-1", "sluice-router.415f62"]);
    }
}
