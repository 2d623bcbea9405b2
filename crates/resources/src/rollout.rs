//! A Rollout, decoded once.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Meta, RolloutSpec, RolloutStatus, Step, Template, Workload,
    duration::parse_duration,
    hash::ShortHash,
    keys, pod_template,
    validate::{self, read_spec},
};

/// Serialises to the parts that Sluice writes.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Rollout {
    pub metadata: Meta,
    pub spec: Arc<RolloutSpec>,
    pub status: RolloutStatus,
    /// `None` beside a `workloadRef`.
    #[serde(skip)]
    pub template: Option<Arc<Template>>,
    /// As status has it, if any of Argo's releases would hash the present steps so.
    #[serde(skip)]
    pub step_hash: String,
    /// Another controller wrote the generations that status has observed.
    #[serde(skip)]
    pub has_foreign_status: bool,
    /// Why the spec cannot be carried out: `<field path>: <what is wrong>; <the fix>`.
    #[serde(skip)]
    pub problem: Option<String>,
}

impl Rollout {
    /// Fails only on unreadable metadata. Whatever else is wrong becomes `problem`.
    pub fn from_json(json: &Value) -> serde_json::Result<Self> {
        let metadata = Meta::deserialize(&json["metadata"])?;
        let template = pod_template(json);
        let (spec, unreadable) = read_spec(&json["spec"]);
        let mut rollout =
            Self::assemble(metadata, spec.into(), template.map(|it| Template::of(it).into()), json);
        let problem = unreadable.or_else(|| validate::rollout(&rollout, template).err());
        rollout.problem = problem.map(|problem| problem.to_string());
        Ok(rollout)
    }

    /// Reads another version of this Rollout. Most change only status or metadata, and then the spec need not be
    /// hashed and judged again.
    pub fn reread(&self, json: &Value) -> serde_json::Result<Self> {
        let (metadata, known) = (Meta::deserialize(&json["metadata"])?, &self.metadata);
        let is_same_spec = (&metadata.uid, metadata.generation) == (&known.uid, known.generation);
        if !is_same_spec || known.generation == 0 || self.problem.is_some() {
            return Self::from_json(json);
        }
        let mut rollout = Self::assemble(metadata, self.spec.clone(), self.template.clone(), json);
        rollout.problem = validate::annotations(&rollout).err().map(|problem| problem.to_string());
        Ok(rollout)
    }

    fn assemble(
        metadata: Meta,
        spec: Arc<RolloutSpec>,
        template: Option<Arc<Template>>,
        json: &Value,
    ) -> Self {
        let status = RolloutStatus::deserialize(&json["status"]).unwrap_or_default();
        Self {
            // A new step hash restarts the steps and clears an abort, which a typo must not do.
            step_hash: step_hash(&spec, &status.current_step_hash)
                .unwrap_or_else(|| status.current_step_hash.clone()),
            has_foreign_status: has_foreign_status(json),
            template,
            spec,
            metadata,
            status,
            problem: None,
        }
    }

    /// As `problem`, for what can be judged only beside the target of `workloadRef`.
    pub fn problem_with(&self, workload: &Workload) -> Option<String> {
        validate::borrowed_pods(&self.spec, workload).err().map(|problem| problem.to_string())
    }

    /// This Rollout's own drain time, if it has a valid one.
    pub fn drain(&self) -> Option<SignedDuration> {
        parse_duration(self.metadata.annotation(keys::DRAIN)?).filter(|drain| *drain <= MAX_DRAIN)
    }

    /// `restartAt`, until it has been carried out. It is cut to whole seconds, as are the pods' own times.
    pub fn pending_restart(&self) -> Option<Timestamp> {
        let second = self.spec.restart_at?.as_second();
        let is_done = self.status.restarted_at.is_some_and(|done| done.as_second() == second);
        Timestamp::from_second(second).ok().filter(|_| !is_done)
    }

    /// Whether header and mirror routes take on the primary route's matches and policies.
    pub fn inherits_route(&self) -> bool {
        self.metadata.annotation(keys::INHERIT_ROUTE) == Some("true")
    }
}

const MAX_DRAIN: SignedDuration = SignedDuration::from_hours(1);

/// `None` for steps that Sluice cannot read, and so cannot hash as Argo does.
fn step_hash(spec: &RolloutSpec, stored: &str) -> Option<String> {
    if spec.blue_green().is_some() {
        return Some(String::new());
    }
    let steps = &spec.canary()?.steps;
    let is_readable = steps.iter().all(|step| step.unsupported().is_none());
    let hash = |steps: &[Step]| ShortHash::of_json(&(!steps.is_empty()).then_some(steps)).encode();
    let present = is_readable.then(|| hash(steps))?;
    let is_stored_by_earlier_argo = || earlier_spellings(steps).any(|steps| hash(&steps) == stored);
    Some(if present != stored && is_stored_by_earlier_argo() { stored.to_owned() } else { present })
}

/// Earlier releases left `clusterScope: false` out, or spelt out an absent `analysisRunMetadata`, or lacked it.
fn earlier_spellings(steps: &[Step]) -> impl Iterator<Item = Vec<Step>> {
    let ways = [(true, false), (true, true), (false, true)];
    ways.into_iter().map(|(drops_false, spells_metadata)| {
        let mut steps = steps.to_vec();
        for analysis in steps.iter_mut().filter_map(|step| step.analysis.as_mut()) {
            for template in &mut analysis.templates {
                template.cluster_scope.take_if(|is_set| drops_false && !*is_set);
            }
            if spells_metadata {
                analysis.analysis_run_metadata.get_or_insert_default();
            }
        }
        steps
    })
}

/// A field's manager is whoever last changed its value.
fn has_foreign_status(json: &Value) -> bool {
    let is_generations = |entry: &&Value| {
        let fields = &entry["fieldsV1"]["f:status"];
        ["f:observedGeneration", "f:workloadObservedGeneration"].iter().any(|it| fields.get(it).is_some())
    };
    let mut managers =
        json["metadata"]["managedFields"].as_array().into_iter().flatten().filter(is_generations).peekable();
    managers.peek().is_some() && managers.all(|entry| entry["manager"] != "sluice-orchestrator")
}
