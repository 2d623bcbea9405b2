//! Valid Rollouts that would not do what their authors probably mean. Each is found in the simulated release.

use sluice_resources::{Action, CanaryStrategy, Rollout};

use crate::plan::{Milestone, Plan};

const CANARY: &str = "spec.strategy.canary";

/// Each message starts with the path of a field.
pub fn warnings(rollout: &Rollout, plan: &Plan) -> Vec<String> {
    let Some(canary) = rollout.spec.canary() else { return Vec::new() };
    let mut warnings = kube_events(plan);
    warnings.extend(ignored_surge(canary, plan));
    if plan.replicas > 0 {
        warnings.extend(no_traffic(canary, plan));
        warnings.extend(idle_steps(canary, plan));
    }
    warnings.extend(unmeasured(canary));
    warnings
}

fn kube_events(plan: &Plan) -> Vec<String> {
    let placed = plan.kube_events.iter().filter_map(|kube_event| match kube_event.reason {
        "MaxSurgeRaised" => Some(format!("{CANARY}.maxSurge: {}", kube_event.message)),
        "CanaryScaleHeld" => Some(format!("{CANARY}.steps: {}", kube_event.message)),
        _ => None,
    });
    placed.collect()
}

fn ignored_surge(canary: &CanaryStrategy, plan: &Plan) -> Option<String> {
    let allowed = plan.replicas.saturating_add(canary.surge(plan.replicas));
    let is_ignored = canary.max_surge.is_some() && canary.has_router() && !canary.dynamic_stable_scale;
    (is_ignored && plan.peak_pods > allowed).then(|| {
        format!(
            "{CANARY}.maxSurge: it is ignored beside a router, so the release peaks at {} pods and not {allowed}; \
             add dynamicStableScale: true",
            plan.peak_pods
        )
    })
}

fn no_traffic(canary: &CanaryStrategy, plan: &Plan) -> Option<String> {
    let mut steps = plan.rows.iter().filter(|row| row.step.is_some());
    // A canary that has its own Service or route can be tested without live traffic.
    let is_unvisited = steps.all(|row| row.traffic == 0 && row.routes.is_empty());
    (!canary.steps.is_empty() && is_unvisited).then(|| {
        format!(
            "{CANARY}.steps: no step moves any traffic, so the new revision is untried until its promotion; \
             add a setWeight step"
        )
    })
}

fn idle_steps(canary: &CanaryStrategy, plan: &Plan) -> Vec<String> {
    let idle = plan.rows.windows(2).filter_map(|rows| {
        let (before, row) = (&rows[0], &rows[1]);
        let Milestone::Step(index) = row.milestone else { return None };
        let Action::SetWeight(weight @ 1..) = canary.steps.get(index)?.action()? else { return None };
        let fix = if canary.has_router() {
            "change the weight, or remove the step".to_owned()
        } else {
            format!("without a router a weight is a share of {} pods, so take larger steps", plan.replicas)
        };
        (before.traffic == row.traffic).then(|| {
            format!(
                "{CANARY}.steps[{index}]: setWeight: {weight} moves no traffic, which stays at {}%; {fix}",
                row.traffic
            )
        })
    });
    idle.collect()
}

fn unmeasured(canary: &CanaryStrategy) -> Option<String> {
    let analysis = canary.analysis.as_ref().filter(|analysis| !analysis.templates.is_empty())?;
    (1..=analysis.starting_step() as usize).contains(&canary.steps.len()).then(|| {
        format!(
            "{CANARY}.analysis: it starts only after the last step, as the new revision takes all traffic; \
             lower startingStep, which counts from 0"
        )
    })
}
