//! **capacity**: in every mix that proxies may hold, each ReplicaSet has the pods for its share.

use super::{Verdict, require};
use crate::{
    case::Case,
    mix::Mix,
    references::{RoutingId, Side},
    release::Set,
};

pub fn resize(case: &Case, set: &Set) -> Verdict {
    let (Some(old), new) = (set.pods.previous(), set.pods.current()) else { return Ok(()) };
    if !case.is_live() || !set.just_lost_live_pods(case.horizon) {
        return Ok(());
    }
    let share = case.share(&set.hash);
    let need = case.least(|state| state.need(&set.hash, share));
    require!(
        new.size >= need,
        "ReplicaSet {} shrank from {} to {}, but routing that has not drained needs {need} of its pods",
        set.key,
        old.size,
        new.size
    );
    Ok(())
}

/// Returns the positions of the ReplicaSets that gained traffic and have the pods for it.
pub fn reroute(case: &Case, written: RoutingId) -> Verdict<Vec<usize>> {
    let mut loaded = Vec::new();
    // Before its first revision, a write can only be the clean-up after a namesake.
    if !case.is_live() || case.state().stable.is_none() {
        return Ok(loaded);
    }
    let routing = &case.world.routing[written];
    selects_pods(case, written)?;
    // A repair brings back what we had before another's edit, which is no new demand.
    let earlier = routing.before_our_write();
    for mix in case.mixes(Some(written)) {
        let before = earlier.map(|version| mix.with(written, version));
        for hash in mix.hashes() {
            let share = mix.share(hash);
            let Some(former) = before.iter().map(|mix| mix.share(hash)).max().filter(|it| *it < share) else {
                continue;
            };
            let available = case.most_available(hash);
            let need = case.least(|state| state.need(hash, share));
            if available >= need {
                loaded.extend(case.release.sets.iter().rposition(|set| &*set.hash == hash));
                continue;
            }
            require!(
                case.states().any(|state| state.need(hash, share) == state.need(hash, former))
                    || before.iter().any(|before| relieves(case, before, &mix, available)),
                "{} {} now sends revision {hash} traffic for {need} pods, and it has {available}{}",
                routing.kind,
                routing.key,
                mix.named
                    .map(|(id, _)| format!(" (in a mix with VirtualService {})", case.world.routing[*id].key))
                    .unwrap_or_default()
            );
        }
    }
    Ok(loaded)
}

/// Without a router nobody knows a Service's share, so all that it needs is a pod.
fn selects_pods(case: &Case, written: RoutingId) -> Verdict {
    if case.states().any(|state| state.plain().is_none() || state.replicas() == 0) {
        return Ok(());
    }
    let plays_ping_pong = case.state().spec.canary().is_some_and(|canary| canary.ping_pong.is_some());
    for pointer in case.references().pointers.iter().filter(|pointer| pointer.object == written) {
        let Some(hash) = case.newly_selected(pointer) else { continue };
        // Such a Service holds no pod, so a late write may find that the pods have gone since it was asked for.
        let had_pods = case
            .release
            .set(hash)
            .is_some_and(|set| set.pods.ever_since(case.horizon, |it| it.serving() > 0));
        require!(
            had_pods || (plays_ping_pong && pointer.side == Side::Canary),
            "Service {} moved to revision {hash}, which has no available pod",
            pointer.name
        );
    }
    Ok(())
}

/// Whether traffic leaves a ReplicaSet that is short of pods, other than for one that has none at all.
fn relieves(case: &Case, before: &Mix, after: &Mix, receiver_pods: u32) -> bool {
    before.hashes().any(|hash| {
        let (share, pods) = (before.share(hash), case.least_available(hash));
        after.share(hash) < share
            && pods < case.most(|state| state.need(hash, share))
            && (receiver_pods > 0 || pods == 0)
    })
}
