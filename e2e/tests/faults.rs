//! One short run of each real fault. They hit everything, so they have a cluster of their own.

use sluice_e2e::{
    cluster::Service::{Orchestrator, Replicas, Router},
    faults::{Fault::*, LAG, Programs, Storm, Wave},
};

#[test]
fn no_fault_breaks_a_rule_or_leaves_a_rollout_stuck() -> anyhow::Result<()> {
    let waves = [
        vec![
            vec![KillLeader(Orchestrator)],
            vec![TerminateLeader(Router), KillLeader(Router)],
            vec![TerminateLeader(Replicas), FreezeLeader(Replicas)],
            vec![KillTwoNatsNodes],
        ],
        vec![vec![TerminateLeader(Orchestrator)], vec![KillLeader(Replicas)], vec![LoseNats]],
        vec![vec![FreezeLeader(Orchestrator)], vec![FreezeLeader(Router)], vec![KillBothReplicas(Replicas)]],
        vec![vec![LoseApiServer, DeleteLeases, ForgeFence(Router), ForgetEpochs]],
    ];
    let mut rng = fastrand::Rng::with_seed(1);
    let tally = Storm::run(&Programs::copy()?, LAG, &mut rng, waves.into_iter().map(Wave))?;
    println!("{tally}");
    assert!(tally.releases > 0 && tally.aborts > 0 && tally.scalings > 0, "the faults met no work");
    Ok(())
}
