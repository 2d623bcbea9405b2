//! The sizes of a canary without a router, whose share of the pods is its share of the traffic.

/// The pods of the canary and of stable that come closest to a weight.
pub fn counts(replicas: u32, weight: u32, may_surge: bool) -> [u32; 2] {
    let (replicas, weight) = (u64::from(replicas), u64::from(weight.min(100)));
    let (up, down) = ((replicas * weight).div_ceil(100), replicas * weight / 100);
    let is_half = |total: u64| total * weight % 100 == 50;
    // In every other case, each side keeps at least one pod.
    let may_empty = weight == 0 || weight == 100 || (replicas == 1 && !may_surge);
    let may_round_down = down > 0 || may_empty;
    let candidates = [
        (up, replicas, up < replicas || may_empty),
        (down, replicas, !is_half(replicas) && may_round_down),
        (up, replicas + 1, may_surge),
        (down, replicas + 1, may_surge && !is_half(replicas + 1) && may_round_down),
    ];
    // The distance from the weight, over the common denominator of both totals.
    let distance = |pods: u64, total: u64| {
        u128::from((pods * 100).abs_diff(weight * total)) * u128::from(2 * replicas + 1 - total)
    };
    let eligible = candidates.into_iter().filter(|(.., is_eligible)| *is_eligible && replicas > 0);
    let best = eligible.min_by_key(|(pods, total, _)| distance(*pods, *total));
    // Nothing is eligible when a tie would round up to all the pods.
    let (pods, total) = best.map_or((down, replicas), |(pods, total, _)| (pods, total));
    [pods as u32, (total - pods) as u32]
}

#[cfg(test)]
mod tests {
    use super::counts;

    #[test]
    fn the_counts_are_argos_unless_argo_leaves_the_canary_without_a_pod() {
        let mut corrected = Vec::new();
        for line in include_str!("argo-counts.txt").lines().filter(|line| !line.starts_with('#')) {
            let numbers: Vec<u32> = line.split([' ', '=', '+']).map(|it| it.parse().unwrap()).collect();
            let (replicas, may_surge) = (numbers[0], numbers[1] > 0);
            for weight in 0..=100 {
                let row = numbers[2..].chunks(3).rfind(|row| row[0] <= weight).unwrap();
                let mut expected = [row[1], row[2]];
                if expected[0] == 0 && weight > 50 && replicas > 0 {
                    corrected.push((replicas, weight));
                    expected = [replicas - 1, 1];
                }
                assert_eq!(counts(replicas, weight, may_surge), expected, "{weight}% of {line}");
            }
        }
        assert_eq!(corrected, [(2, 75), (5, 90), (10, 95)]);
    }
}
