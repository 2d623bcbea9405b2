//! **capacity**: in every mix that proxies may hold, each ReplicaSet has the pods for its share.

use super::{Verdict, require};
use crate::{case::Case, mix::Mix, references::RoutingId, release::Set};

pub fn resize(case: &Case, set: &Set) -> Verdict {
    let (Some(old), new) = (set.pods.previous(), set.pods.current()) else { return Ok(()) };
    let removes_live_pods = new.size < old.serving() && new.size < set.least_available(case.horizon);
    if !case.is_live() || !removes_live_pods {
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
    let mut earlier = routing.versions.iter().rev().skip(1);
    let previous = earlier.clone().next().and_then(|version| version.value.as_deref());
    // A repair brings back what we had before another's edit, which is no new demand.
    let our_last = earlier.find(|version| version.by.is_ours()).map_or(previous, |it| it.value.as_deref());
    for mix in case.mixes(Some(written)) {
        let before = [previous, our_last].map(|version| mix.with(written, version));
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
                "{} {} now sends revision {hash} traffic for {need} pods, and it has {available} (in a mix with \
                 VirtualService {})",
                routing.kind,
                routing.key,
                case.world.routing[mix.service_id].key
            );
        }
    }
    Ok(loaded)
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
