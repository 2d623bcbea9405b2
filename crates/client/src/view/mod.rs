//! A release as people look at it.

mod analysis;
mod measurements;
mod pods;
pub(crate) mod routes;
mod summary;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sluice_resources::{Action, Meta, Promotion, ReplicaSet, Rollout, Template};

pub use self::{
    analysis::{MetricView, RunView},
    measurements::MeasurementView,
    pods::PodView,
    routes::{RouteView, Target},
    summary::{Pods, StepView, Strategy, Summary},
};
use crate::{ObjectRef, Resource, Snapshot, trace::trace_id};

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct View {
    #[serde(flatten)]
    pub summary: Summary,
    pub steps: Vec<String>,
    /// Newest first.
    pub revisions: Vec<Revision>,
    pub routes: Vec<RouteView>,
    /// Soonest first.
    pub deadlines: Vec<Deadline>,
    /// The objects that are annotated `sluice.dev/hands-off`.
    pub held: Vec<ObjectRef>,
    /// Of the latest release.
    pub trace_id: Option<String>,
    /// Why parts of the release are missing from this view.
    pub gaps: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    pub number: u64,
    pub hash: String,
    pub replica_set: String,
    pub images: Vec<String>,
    /// Of `stable`, `canary`, `active` and `preview`.
    pub roles: Vec<&'static str>,
    /// Its percentage of the requests. Without a router, that of the available pods.
    pub traffic: u32,
    pub desired: u32,
    pub available: u32,
    pub created: Timestamp,
    /// Why its pods cannot be created.
    pub refusal: Option<String>,
    pub pods: Vec<PodView>,
    pub analysis: Vec<RunView>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Deadline {
    pub at: Timestamp,
    pub kind: DeadlineKind,
    pub what: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum DeadlineKind {
    PauseEnd,
    ScaleDown,
    Progress,
    Restart,
}

impl Snapshot {
    pub fn view(&self) -> View {
        let rollout = &self.rollout;
        let decode = |(_, json): (&Meta, &Value)| {
            Some((ReplicaSet::deserialize(json).ok()?, Template::of(&json["spec"]["template"]).images))
        };
        let mut sets: Vec<_> =
            self.owned(Resource::REPLICA_SET, &rollout.metadata).filter_map(decode).collect();
        sets.sort_by_key(|(set, _)| std::cmp::Reverse(set.metadata.revision()));
        let available = sets.iter().map(|(set, _)| u64::from(set.status.available_replicas)).sum();
        let revisions: Vec<_> =
            sets.iter().map(|(set, images)| self.revision(set, images, available)).collect();

        let routing = Resource::of_routing(rollout);
        let routing =
            routing.iter().filter_map(|(resource, key)| Some((*resource, self.get(*resource, key)?.0)));
        let objects = [(Resource::ROLLOUT, &rollout.metadata)].into_iter().chain(routing);
        let objects = objects.chain(sets.iter().map(|(set, _)| (Resource::REPLICA_SET, &set.metadata)));
        let held = objects.filter(|(_, meta)| meta.is_hands_off());
        View {
            summary: self.summary(),
            steps: summary::steps(rollout).iter().map(ToString::to_string).collect(),
            routes: routes::of(self, &revisions),
            deadlines: deadlines(rollout, sets.iter().map(|(set, _)| set)),
            held: held.map(|(resource, meta)| ObjectRef::new(resource, &meta.key)).collect(),
            trace_id: trace_id(&rollout.metadata),
            gaps: self.gaps.clone(),
            revisions,
        }
    }

    /// As [`View::is_all_on_stable`], and the routing objects agree. Status is only the router's last word.
    pub fn is_back_on_stable(&self) -> bool {
        let (view, rollout) = (self.view(), &self.rollout);
        let Some(stable) = view.with_role("stable").map(|it| it.number) else { return false };
        let is_stable = |target: &Target| target.revision == Some(stable);
        let is_confirmed = match view.summary.strategy {
            Strategy::Canary => true,
            Strategy::BlueGreen => {
                view.routes.iter().any(|it| it.name == "activeService" && it.targets.iter().all(is_stable))
            }
            Strategy::RoutedCanary => {
                let side = rollout.spec.canary().and_then(|canary| {
                    let subset = canary.subsets().map(|[_, canary]| canary);
                    subset.or(canary.services(rollout.status.canary.stable_ping_pong)[1])
                });
                let is_ours = |it: &&Target| {
                    it.revision.is_some()
                        || side.is_some_and(|side| {
                            routes::local_service(&it.name, &rollout.metadata.key.namespace) == Some(side)
                        })
                };
                // A route with one destination is the user's own way to one side.
                let splits = view.routes.iter().filter(|route| route.targets.len() > 1);
                let mut named =
                    Resource::of_routing(rollout).into_iter().filter(|(kind, _)| kind.has_weights());
                let to_stable = || view.routes.iter().filter(|route| route.targets.iter().any(is_stable));
                named.all(|(_, key)| to_stable().any(|route| route.object.key == key))
                    && splits
                        .flat_map(|route| &route.targets)
                        .filter(is_ours)
                        .all(|it| it.weight == 0 || is_stable(it))
            }
        };
        is_confirmed && view.is_all_on_stable()
    }

    fn revision(&self, set: &ReplicaSet, images: &[String], all_available: u64) -> Revision {
        let hash = set.hash().unwrap_or_default();
        let mut pods: Vec<_> = self.owned(Resource::POD, &set.metadata).map(PodView::of).collect();
        pods.sort_by(|a, b| a.name.cmp(&b.name));
        let runs = self.owned(Resource::ANALYSIS_RUN, &self.rollout.metadata);
        let mut analysis: Vec<_> =
            runs.filter_map(|(_, json)| RunView::of(json, hash, &self.rollout)).collect();
        analysis.sort_by(|a, b| (a.created, &a.name).cmp(&(b.created, &b.name)));
        let refusal =
            set.status.conditions.iter().find(|it| it.kind == "ReplicaFailure" && it.status == "True");
        let by_pods =
            (100 * u64::from(set.status.available_replicas) + all_available / 2).checked_div(all_available);
        Revision {
            number: set.metadata.revision(),
            hash: hash.to_owned(),
            replica_set: set.metadata.key.name.to_string(),
            images: images.to_vec(),
            roles: roles(&self.rollout, hash),
            traffic: routed_share(&self.rollout, hash).unwrap_or(by_pods.unwrap_or(0) as u32),
            desired: set.spec.replicas,
            available: set.status.available_replicas,
            created: set.metadata.creation_timestamp,
            refusal: refusal.map(|condition| condition.message.clone()),
            pods,
            analysis,
        }
    }
}

impl View {
    pub fn with_role(&self, role: &str) -> Option<&Revision> {
        self.revisions.iter().find(|revision| revision.roles.contains(&role))
    }

    /// Whether no weight, managed route or active Service leads to any revision but the stable one.
    pub fn is_all_on_stable(&self) -> bool {
        let mut others = self.revisions.iter().filter(|revision| !revision.roles.contains(&"stable"));
        let is_routed = self.summary.strategy != Strategy::Canary;
        self.with_role("stable").is_some()
            && others.all(|other| if is_routed { other.traffic == 0 } else { other.available == 0 })
            && !self.routes.iter().any(|route| route.managed)
    }
}

fn roles(rollout: &Rollout, hash: &str) -> Vec<&'static str> {
    let (status, is_blue_green) = (&rollout.status, rollout.spec.blue_green().is_some());
    let is_stable = status.stable_rs.as_deref() == Some(hash);
    let is_new = status.current_pod_hash.as_deref() == Some(hash) && !is_stable;
    let is_active = is_blue_green && routed_share(rollout, hash) == Some(100);
    let roles = [
        ("stable", is_stable),
        ("canary", is_new && !is_blue_green),
        ("active", is_active),
        ("preview", is_new && is_blue_green && !is_active),
    ];
    roles.into_iter().filter_map(|(role, holds)| holds.then_some(role)).collect()
}

/// `None` where traffic follows the pods.
fn routed_share(rollout: &Rollout, hash: &str) -> Option<u32> {
    let status = &rollout.status;
    match Strategy::of(rollout) {
        Strategy::Canary => None,
        Strategy::BlueGreen => {
            let active = status.blue_green.as_ref().and_then(|it| it.active_selector.as_deref());
            Some(if active == Some(hash) { 100 } else { 0 })
        }
        Strategy::RoutedCanary => {
            let sides = status.canary.weights.iter().flat_map(|weights| [&weights.stable, &weights.canary]);
            let own = sides.filter(|side| side.pod_template_hash.as_deref() == Some(hash));
            Some(own.map(|side| side.weight).fold(0, u32::saturating_add))
        }
    }
}

fn deadlines<'a>(rollout: &Rollout, sets: impl Iterator<Item = &'a ReplicaSet>) -> Vec<Deadline> {
    let (spec, status) = (&rollout.spec, &rollout.status);
    let deadline =
        |at: Option<Timestamp>, kind, what: &str| Some(Deadline { at: at?, kind, what: what.to_owned() });
    let retiring = sets.filter(|set| set.spec.replicas > 0 && !set.metadata.is_hands_off());
    let mut all: Vec<_> = retiring
        .filter_map(|set| {
            let what = format!("revision {} scales down", set.metadata.revision());
            deadline(set.deadline(), DeadlineKind::ScaleDown, &what)
        })
        .collect();

    let pauses = status.pause_conditions.iter().filter(|_| !spec.paused);
    let pause_end =
        pauses.filter_map(|it| it.start_time.checked_add(pause_length(rollout, &it.reason)?).ok()).max();
    all.extend(deadline(pause_end, DeadlineKind::PauseEnd, "the pause ends"));

    all.extend(deadline(rollout.pending_restart(), DeadlineKind::Restart, "the pods restart"));

    // The orchestrator's clock also stops for reasons that status does not show, so this is the earliest.
    let waiting = status.condition("Waiting").filter(|it| it.reason.starts_with("Pods"));
    let progressing = status.condition("Progressing").filter(|it| it.status != "False");
    let is_counting = waiting.is_some() && !spec.paused && status.pause_conditions.is_empty();
    let due = progressing.and_then(|it| it.last_update_time.checked_add(spec.progress_deadline()).ok());
    let what = if spec.progress_deadline_abort {
        "without progress, it aborts"
    } else {
        "without progress, it is Degraded"
    };
    all.extend(deadline(due.filter(|_| is_counting), DeadlineKind::Progress, what));

    all.sort_by_key(|deadline| deadline.at);
    all
}

/// `None` for a pause that waits for a person.
fn pause_length(rollout: &Rollout, reason: &str) -> Option<SignedDuration> {
    match reason {
        "CanaryPauseStep" => {
            let step = summary::steps(rollout).get(rollout.status.current_step_index? as usize)?;
            if let Action::Pause(length) = step.action()? { length } else { None }
        }
        "BlueGreenPause" => match rollout.spec.blue_green()?.promotion() {
            Promotion::After(length) => Some(length),
            Promotion::AtOnce | Promotion::ByHand => None,
        },
        _ => None,
    }
}
