//! A Rollout's spec, with its references looked up and the problems that the owners report.

use jiff::Timestamp;
use sluice_controller::{Source, Store, Tracked};
use sluice_protocol::{Newest, Topology};
use sluice_resources::Rollout;

use crate::{
    analysis::Templates,
    attempt,
    config::{self, Settling},
    experiment,
    handoffs::Handoffs,
    workload,
};

pub struct ResolvedSpec<'a> {
    pub source: Option<Source<'a>>,
    pub topology: Option<Topology>,
    /// Why the spec is invalid.
    pub problem: Option<String>,
    /// No problem is known, but an owner has yet to report, or the configuration to settle.
    pub undecided: bool,
    /// When a change of a template with tracked configuration is taken up, unless another follows.
    pub settles_at: Option<Timestamp>,
    pub untracked_secrets: Vec<String>,
    /// Present when the spec is known to be valid.
    pub newest: Option<Newest>,
    /// What `newest` would be if Kubernetes took the template. It is still asked for, as the policy may change.
    pub refused: Option<Newest>,
    pub revision: u64,
    pub replicas: u32,
    /// `replicas` is a default that has yet to count an earlier Rollout's pods.
    pub is_count_open: bool,
}

impl<'a> ResolvedSpec<'a> {
    pub fn of(
        rollout: &'a Rollout,
        store: &'a Store,
        handoffs: &Handoffs,
        templates: &mut Templates,
        settling: &mut Settling,
        now: Timestamp,
    ) -> Self {
        let (source, mut problem) = match rollout.problem.clone().map_or_else(|| store.source(rollout), Err) {
            Ok(source) => (Some(source), None),
            Err(problem) => (None, Some(problem.to_string())),
        };
        let topology = source.as_ref().and_then(|source| topology(rollout, Some(source)));
        let (routing, sizes) = (handoffs.verdict_on(&topology), handoffs.sizing.seen());
        problem = problem
            .or_else(|| routing?.problem.clone())
            .or_else(|| experiment::step::problem(rollout, store).map(String::from))
            .or_else(|| templates.problem(rollout, store).map(String::from));

        let (mut tracked, mut settled_from, mut settles_at) = (Tracked::default(), None, None);
        if let Some(Source { template, .. }) = source {
            let found = store.tracked(rollout, template).map_err(String::from);
            let wanted = found.as_ref().map(|it| template.with_config(&it.versions).fingerprint);
            settled_from = settling.follow(rollout, template, wanted.map_err(String::clone), now);
            match found {
                Ok(found) => tracked = found,
                Err(_) if problem.is_some() => {}
                Err(_) if settled_from.is_some() && config::may_yet_come(&rollout.status) => {
                    settles_at = settled_from;
                }
                Err(cause) => problem = Some(cause),
            }
        }

        let is_valid = problem.is_none() && settles_at.is_none() && routing.is_some();
        let asked = handoffs.sizing.want().newest.as_ref();
        let mut newest = source.as_ref().zip(sizes).filter(|_| is_valid).and_then(|(source, sizes)| {
            let newest = attempt::newest(source.template, &tracked.versions, rollout, store, sizes, asked);
            settles_at = settled_from.filter(|_| config::must_settle(&newest, &rollout.status, sizes));
            settles_at.is_none().then_some(newest)
        });
        let mut refused = None;
        if let Some((fingerprint, cause)) = sizes.and_then(|sizes| sizes.refused_template.as_ref()) {
            refused = newest.take_if(|newest| newest.fingerprint == *fingerprint);
            let refusal =
                |_| format!("spec.template: Kubernetes refuses it: {cause}; correct the pod template");
            problem = problem.or(refused.as_ref().map(refusal));
        }
        Self {
            undecided: problem.is_none() && newest.is_none(),
            revision: newest.as_ref().map_or(rollout.metadata.revision(), |newest| newest.revision),
            replicas: workload::replicas(rollout, store, handoffs),
            is_count_open: rollout.spec.replicas.is_none() && sizes.is_some_and(|it| it.may_inherit),
            settles_at,
            untracked_secrets: tracked.untracked_secrets,
            source,
            topology,
            problem,
            newest,
            refused,
        }
    }

    /// Whether the spec or its workload has changed since status was written.
    pub fn has_news(&self, rollout: &Rollout) -> bool {
        let workload = self.source.as_ref().and_then(|source| source.generation);
        rollout.status.observed_generation.parse().ok() != Some(rollout.metadata.generation)
            || rollout.status.workload_observed_generation.parse().ok() != workload
    }
}

/// Under an invalid spec the router keeps to the objects that it was last given. But an abort must also reach those that
/// only the invalid spec names, if they lead to the same two sides or there are no others to go by.
pub fn topology_while_invalid(rollout: &Rollout, last_asked: Option<&Topology>) -> Option<Topology> {
    let named = rollout.status.abort.then(|| topology(rollout, None)).flatten();
    let Some(last) = last_asked.cloned() else { return named };
    Some(match named.filter(|named| named.has_router() && last.has_router() && named.has_sides_of(&last)) {
        Some(named) => Topology { routers: named.routers, ..last },
        None => last,
    })
}

fn topology(rollout: &Rollout, source: Option<&Source<'_>>) -> Option<Topology> {
    let pod_labels = source.map(|source| source.template.labels.clone()).unwrap_or_default();
    if let Some(blue_green) = rollout.spec.blue_green() {
        return Some(Topology {
            stable_service: Some(blue_green.active_service.clone()),
            canary_service: blue_green.preview_service.clone(),
            pod_labels,
            ..Topology::default()
        });
    }
    // Services that another router steers are not ours to touch.
    let canary = rollout.spec.canary().filter(|it| it.traffic_routing.is_some() == it.has_router())?;
    let [stable_service, canary_service] =
        canary.services(rollout.status.canary.stable_ping_pong).map(Option::<&String>::cloned);
    Some(Topology {
        stable_service,
        canary_service,
        routers: canary.router_refs(),
        managed_routes: canary.managed_routes().map(str::to_owned).collect(),
        inherit_route: rollout.inherits_route(),
        pod_labels,
    })
}
