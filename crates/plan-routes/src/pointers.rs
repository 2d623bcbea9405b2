//! The hashes in Service selectors and subset labels, which point a side at one revision's pods.

use sluice_controller::KubeEvent;
use sluice_protocol::{RouteBounds, Traffic};
use sluice_resources::{DestinationRule, Meta, Pairs, Service, keys};

use crate::claim::{Claim, Side};

/// Points `labels` at the side's hash, or at every pod once no side owns them.
fn point(labels: &mut Pairs, side: Option<Side>, traffic: &Traffic) {
    let hash = match side {
        Some(Side::Stable) => &traffic.stable,
        Some(Side::Canary) => &traffic.canary,
        None => return drop(labels.remove(keys::POD_HASH)),
    };
    if let Some(hash) = hash {
        labels.insert(keys::POD_HASH.to_owned(), hash.to_string());
    }
}

fn hash_in(labels: &Pairs) -> &str {
    labels.get(keys::POD_HASH).map_or("", String::as_str)
}

pub fn read(labels: &Pairs, side: Side, bounds: &mut RouteBounds) {
    let side = if side == Side::Stable { &mut bounds.stable } else { &mut bounds.canary };
    match labels.get(keys::POD_HASH) {
        Some(hash) => side.add(hash.as_str().into()),
        None => side.unpinned = true,
    }
}

pub fn edit_service(service: &mut Service, kept: &Claim, traffic: &Traffic) -> Option<KubeEvent> {
    let from = hash_in(&service.spec.selector).to_owned();
    point(&mut service.spec.selector, kept.selector, traffic);
    let (name, to) = (&service.metadata.key.name, hash_in(&service.spec.selector));
    let switched = || format!("Switched selector for service '{name}' from '{from}' to '{to}'");
    (from != to).then(|| KubeEvent::normal("SwitchService", switched()))
}

pub fn edit_rule(
    rule: &mut DestinationRule,
    owned: &Claim,
    kept: &Claim,
    traffic: &Traffic,
) -> Option<KubeEvent> {
    let mut moves = Vec::new();
    for subset in rule.spec.subsets.iter_mut().filter(|subset| owned.subsets.contains_key(&subset.name)) {
        let from = hash_in(&subset.labels).to_owned();
        point(&mut subset.labels, kept.subsets.get(&subset.name).copied(), traffic);
        if from != hash_in(&subset.labels) {
            moves.push(format!("{}: '{}'", subset.name, hash_in(&subset.labels)));
        }
    }
    let updated =
        || format!("DestinationRule {} subset updated ({})", rule.metadata.key.name, moves.join(", "));
    (!moves.is_empty()).then(|| KubeEvent::normal("UpdatedDestinationRule", updated()))
}

/// Keeps Argo's own mark, which names one Rollout even where several share a DestinationRule.
pub fn mark_managed(meta: &mut Meta, kept: &Claim, is_shared: bool) {
    let name = &*kept.rollout.name;
    let marked = meta.annotation(keys::MANAGED_BY);
    if kept.is_empty() {
        if marked == Some(name) {
            meta.annotate(keys::MANAGED_BY, None);
        }
    } else if marked.is_none() || !is_shared {
        meta.annotate(keys::MANAGED_BY, Some(name.to_owned()));
    }
}
