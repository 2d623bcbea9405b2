//! The pod counts that come closest to a weight, where no router can split the traffic.

/// Returns the canary's and stable's pods. One pod over `replicas` is used if it gets closer.
pub fn split(replicas: u32, weight: u32, may_surge: bool) -> (u32, u32) {
    let (all, weight) = (u64::from(replicas), u64::from(weight));
    let (up, down) = ((all * weight).div_ceil(100), all * weight / 100);
    // Short of these, each side keeps a pod.
    let may_empty = weight == 0 || weight == 100 || (all == 1 && !may_surge);
    let may_round_down = |total: u64| total * weight % 100 != 50 && (down > 0 || may_empty);
    let candidates = [
        (up, all, up < all || may_empty),
        (down, all, may_round_down(all)),
        (up, all + 1, may_surge),
        (down, all + 1, may_surge && may_round_down(all + 1)),
    ];
    let eligible = candidates.into_iter().filter(|(.., is_eligible)| *is_eligible && all > 0);
    // Each error is over the common denominator of both totals.
    let error = |(canary, total, _): &(u64, u64, bool)| {
        u128::from((canary * 100).abs_diff(weight * total)) * u128::from(2 * all + 1 - total)
    };
    // None is eligible where a tie would round up to all the pods.
    eligible.min_by_key(error).map_or((down as u32, (all - down) as u32), |(canary, total, _)| {
        (canary as u32, (total - canary) as u32)
    })
}

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn counts_come_closest_to_the_weight() {
        let cases = [
            ((5, 20, true), (1, 4)),
            ((1, 50, true), (1, 1)),
            ((10, 5, true), (1, 10)),
            ((4, 90, true), (4, 1)),
            ((4, 90, false), (3, 1)),
            ((5, 90, false), (4, 1)),
            ((1, 50, false), (1, 0)),
            ((1, 49, false), (0, 1)),
            ((3, 0, true), (0, 3)),
            ((3, 100, true), (3, 0)),
            ((0, 50, true), (0, 0)),
        ];
        for ((replicas, weight, may_surge), want) in cases {
            assert_eq!(split(replicas, weight, may_surge), want, "{weight}% of {replicas}");
        }
    }
}
