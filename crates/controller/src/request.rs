//! Calls to the Kubernetes API, as data.

use std::sync::Arc;

use serde_json::{Value, json};
use sluice_resources::{Fingerprint, Key, Kind, Object, ReplicaSet, pod_template, with_copies};

use crate::{CopyDraft, ExperimentDraft, KubeEvent, RunDraft};

#[derive(Clone, Debug)]
pub struct Request {
    pub verb: Verb,
    pub purpose: Purpose,
    /// Kubernetes Events to record if the request succeeds.
    pub kube_events: Vec<KubeEvent>,
}

/// Every change is conditional on the `resourceVersion` that it was planned from.
#[derive(Clone, Debug)]
pub enum Verb {
    /// Reads from the API server, and puts the result into the store. If the controller does not watch the kind, the
    /// store may drop the result 10 s after the next pass.
    Read(Kind, Key),
    Update {
        before: Arc<Object>,
        after: Box<Object>,
    },
    UpdateStatus {
        before: Arc<Object>,
        after: Box<Object>,
    },
    Delete(Arc<Object>),
    /// Deletes a pod if its disruption budget allows.
    Evict(Arc<Object>),
    CreateReplicaSet(Box<ReplicaSetDraft>),
    CreateCopy(Box<CopyDraft>),
    CreateRun(Box<RunDraft>),
    CreateExperiment(Box<ExperimentDraft>),
    /// Creates an object from its whole manifest. If the name is taken, the outcome is `Stale`.
    Create(Kind, Key, Box<Value>),
}

/// Why a request is made. It names the request in spans, logs and metrics.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The driver reads an object that the cache had left out because no Rollout referred to it.
    Fetch,
    ConfirmParentGone,
    ConfirmParentStays,
    ConfirmCreation,
    /// The router counts the pods that an abort can send traffic to.
    ReadStable,
    Release,
    Seal,
    WriteStatus,
    AnnotateRollout,
    WriteJournal,
    Route,
    RemoveRoutes,
    RepairDrift,
    CreateReplicaSet,
    ScaleUp,
    ScaleDown,
    MeetDeadline,
    StampDeadline,
    UpdateReplicaSet,
    UpdatePod,
    AnnounceEviction,
    EvictPod,
    PruneHistory,
    ScaleDownWorkload,
    CopyConfig,
    AdoptCopy,
    ConfirmCopyUnused,
    DeleteCopy,
    FindRun,
    CreateRun,
    RelabelRun,
    AnnotateRun,
    ConfirmRunsUnused,
    TerminateRun,
    DeleteRun,
    CreateJob,
    ConfirmJobGone,
    DeleteJob,
    FindExperiment,
    CreateExperiment,
    UpdateExperiment,
    ConfirmExperimentsUnused,
    TerminateExperiment,
    DeleteExperiment,
    FindService,
    CreateService,
    UpdateService,
    DeleteService,
    DeleteReplicaSet,
}

impl Purpose {
    pub fn name(self) -> &'static str {
        match self {
            Self::Fetch => "fetch",
            Self::ConfirmParentGone => "confirm parent gone",
            Self::ConfirmParentStays => "confirm parent stays",
            Self::ConfirmCreation => "confirm creation",
            Self::ReadStable => "read stable",
            Self::Release => "release",
            Self::Seal => "seal",
            Self::WriteStatus => "write status",
            Self::AnnotateRollout => "annotate rollout",
            Self::WriteJournal => "write journal",
            Self::Route => "route",
            Self::RemoveRoutes => "remove managed routes",
            Self::RepairDrift => "repair drift",
            Self::CreateReplicaSet => "create replicaset",
            Self::ScaleUp => "scale up",
            Self::ScaleDown => "scale down",
            Self::MeetDeadline => "scale down at deadline",
            Self::StampDeadline => "stamp deadline",
            Self::UpdateReplicaSet => "update replicaset",
            Self::UpdatePod => "update pod",
            Self::AnnounceEviction => "announce eviction",
            Self::EvictPod => "evict pod",
            Self::PruneHistory => "prune history",
            Self::ScaleDownWorkload => "scale down workload",
            Self::CopyConfig => "copy configuration",
            Self::AdoptCopy => "adopt copy",
            Self::ConfirmCopyUnused => "confirm copy unused",
            Self::DeleteCopy => "delete copy",
            Self::FindRun => "find analysisrun",
            Self::RelabelRun => "relabel analysisrun",
            Self::AnnotateRun => "annotate analysisrun",
            Self::ConfirmRunsUnused => "confirm analysisruns unused",
            Self::CreateRun => "create analysisrun",
            Self::TerminateRun => "terminate analysisrun",
            Self::DeleteRun => "delete analysisrun",
            Self::CreateJob => "create job",
            Self::ConfirmJobGone => "confirm job gone",
            Self::DeleteJob => "delete job",
            Self::FindExperiment => "find experiment",
            Self::CreateExperiment => "create experiment",
            Self::UpdateExperiment => "update experiment",
            Self::ConfirmExperimentsUnused => "confirm experiments unused",
            Self::TerminateExperiment => "terminate experiment",
            Self::DeleteExperiment => "delete experiment",
            Self::FindService => "find service",
            Self::CreateService => "create service",
            Self::UpdateService => "update service",
            Self::DeleteService => "delete service",
            Self::DeleteReplicaSet => "delete replicaset",
        }
    }
}

impl Request {
    pub fn new(purpose: Purpose, verb: Verb) -> Self {
        Self { verb, purpose, kube_events: Vec::new() }
    }

    pub fn update(purpose: Purpose, before: &Arc<Object>, after: Object) -> Self {
        Self::new(purpose, Verb::Update { before: before.clone(), after: Box::new(after) })
    }

    pub fn with_kube_events(mut self, kube_events: impl IntoIterator<Item = KubeEvent>) -> Self {
        self.kube_events.extend(kube_events);
        self
    }

    /// Whether this request must succeed before the intent counts as applied. Evictions need not, because restarts are
    /// reported separately. Nor need the read for an abort, which the orchestrator can serve without it.
    pub fn holds_up_release(&self) -> bool {
        !matches!(self.purpose, Purpose::AnnounceEviction | Purpose::EvictPod | Purpose::ReadStable)
    }

    pub fn target(&self) -> (Kind, Key) {
        match &self.verb {
            Verb::Read(kind, key) | Verb::Create(kind, key, _) => (*kind, key.clone()),
            Verb::CreateCopy(draft) => (draft.of.kind.kind(), draft.metadata.key.clone()),
            Verb::CreateRun(draft) => (Kind::AnalysisRun, draft.run.metadata.key.clone()),
            Verb::CreateExperiment(draft) => (Kind::Experiment, draft.metadata.key.clone()),
            Verb::CreateReplicaSet(draft) => (Kind::ReplicaSet, draft.set.metadata.key.clone()),
            Verb::Update { before, .. }
            | Verb::UpdateStatus { before, .. }
            | Verb::Delete(before)
            | Verb::Evict(before) => (before.kind(), before.meta().key.clone()),
        }
    }

    /// The version of the object that the request changes.
    pub fn before(&self) -> Option<&Arc<Object>> {
        match &self.verb {
            Verb::Update { before, .. }
            | Verb::UpdateStatus { before, .. }
            | Verb::Delete(before)
            | Verb::Evict(before) => Some(before),
            Verb::Read(..)
            | Verb::Create(..)
            | Verb::CreateReplicaSet(_)
            | Verb::CreateCopy(_)
            | Verb::CreateRun(_)
            | Verb::CreateExperiment(_) => None,
        }
    }
}

/// A ReplicaSet without its pod template, which never travels on the bus and is in no cache.
#[derive(Clone, Debug)]
pub struct ReplicaSetDraft {
    /// Its template holds only the additions to the source's template. Its `config` has the copies to name there.
    pub set: ReplicaSet,
    /// The object to read the template from.
    pub source: (Kind, Key),
    /// The template of a deleted ReplicaSet that this one restores. Then `source` is not read.
    pub restored: Option<Arc<Value>>,
}

impl ReplicaSetDraft {
    /// Builds the ReplicaSet's manifest from a live read of the source. Fails if the source's template no longer has
    /// the intended fingerprint.
    pub fn complete(&self, source: &Value) -> Result<Value, String> {
        let (kind, key) = &self.source;
        let of_experiment =
            source["spec"]["templates"].as_array().into_iter().flatten().map(|it| &it["template"]);
        let template = (pod_template(source).into_iter().chain(of_experiment))
            .cloned()
            .map(|mut template| {
                with_copies(&mut template, &self.set.config);
                template
            })
            .find(|template| Fingerprint::of(template) == self.set.fingerprint)
            .ok_or_else(|| format!("the pod template of {kind} {key} has changed again"))?;
        Ok(self.with_template(&template))
    }

    pub fn with_template(&self, template: &Value) -> Value {
        let (meta, spec) = (&self.set.metadata, &self.set.spec);
        let merged = |field: &str, added| {
            let mut pairs = template["metadata"][field].as_object().cloned().unwrap_or_default();
            pairs.extend(json!(added).as_object().cloned().unwrap_or_default());
            pairs
        };
        let mut pod_spec = template["spec"].clone();
        spec.template.avoidance.iter().for_each(|avoidance| avoidance.add_to(&mut pod_spec));
        json!({
            "apiVersion": "apps/v1",
            "kind": "ReplicaSet",
            "metadata": {
                "namespace": meta.key.namespace,
                "name": meta.key.name,
                "labels": merged("labels", &meta.labels),
                "annotations": meta.annotations,
                "ownerReferences": meta.owner_references,
            },
            "spec": {
                "replicas": 0,
                "minReadySeconds": spec.min_ready_seconds,
                "selector": spec.selector,
                "template": {
                    "metadata": {
                        "labels": merged("labels", &spec.template.metadata.labels),
                        "annotations": merged("annotations", &spec.template.metadata.annotations),
                    },
                    "spec": pod_spec,
                },
            },
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// The request succeeded. A read that found nothing is a success too.
    Done,
    /// The object had been changed, deleted or created by someone else. The store now has its current state.
    Stale,
    /// The API server can never accept this content.
    Invalid(String),
    /// The request was not carried out, but a retry may succeed.
    Refused(String),
    /// No answer, or a server error: the write may still land.
    Unknown(String),
}

impl Outcome {
    pub fn failure(&self) -> Option<&str> {
        match self {
            Self::Done | Self::Stale => None,
            Self::Invalid(cause) | Self::Refused(cause) | Self::Unknown(cause) => Some(cause),
        }
    }
}
