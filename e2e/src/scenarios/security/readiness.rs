//! What `helm install --wait` goes by.

use std::{
    fs,
    time::{Duration, Instant},
};

use anyhow::{Result, bail};

use crate::{
    background::block_on,
    cluster::{Nats, Replica, Service, SluiceOptions},
    requests,
    scene::{Manifest, Scene},
};

/// The services have default flags, and NATS has the shipped users and no others.
pub fn ready_only_once_nats_has_accepted_the_login(s: &Scene) -> Result<()> {
    let sluice = s.own_sluice(SluiceOptions::default())?;
    let set_passwords = |suffix: &str| {
        let mut users = sluice.replicas.iter().map(|replica| replica.service.binary());
        users.try_for_each(|user| fs::write(sluice.nats.password_file(user), format!("{user}{suffix}")))
    };
    let all_blame_nats = |cause: &str| {
        Service::LINKED.into_iter().flat_map(|service| sluice.replicas_of(service)).try_for_each(|replica| {
            s.find(&format!("{} to be unready, and to log {cause:?}", replica.process.name()), || {
                let is_unready = probe(replica).is_ok_and(|it| it.starts_with("503 has not reached NATS"));
                Ok((is_unready && replica.process.log()?.to_lowercase().contains(cause)).then_some(()))
            })
        })
    };

    set_passwords("-wrong")?;
    sluice.replicas.iter().try_for_each(|replica| replica.process.spawn())?;
    all_blame_nats("trouble with nats")?;

    sluice.nats.admit(&Nats::users(Some(s.namespace()))?)?;
    sluice.nats.start()?;
    all_blame_nats("authorization violation")?;

    set_passwords("")?;
    sluice.replicas.iter().try_for_each(|replica| replica.process.wait_until_ready())?;
    s.start(&Manifest::subsets())?;
    s.settle()?;

    sluice.nats.nodes[0].process.kill()?;
    for replica in &sluice.replicas {
        s.find("the outage to be noticed", || {
            Ok((replica.metric("sluice_bus_connected", "")? == 0).then_some(()))
        })?;
        assert_eq!(probe(replica)?, "200 ok\n");
    }
    sluice.nats.start()
}

/// A failed upgrade leaves such a replica beside the old ones, which take over within 2 s.
pub fn a_replica_that_never_reached_nats_leads_last(s: &Scene) -> Result<()> {
    let sluice = s.own_sluice(SluiceOptions { replicas: 2, ..SluiceOptions::default() })?;
    let [old, new] = sluice.replicas_of(Service::Router).collect::<Vec<_>>()[..] else {
        bail!("no two routers")
    };
    let leads = |replica: &Replica| {
        s.find("a leader", || Ok((replica.metric("sluice_leader", "")? == 1).then_some(())))
    };
    sluice.nats.start()?;
    old.process.start()?;
    leads(old)?;

    fs::write(sluice.nats.password_file(Service::Router.binary()), "wrong")?;
    new.process.spawn()?;
    s.find("the new replica to lack only NATS", || {
        Ok(probe(new).ok().filter(|answer| answer.contains("has not reached NATS")))
    })?;
    let start = Instant::now();
    old.process.terminate()?;
    leads(new)?;
    assert!(start.elapsed() >= Duration::from_secs(3), "it led after {:?}", start.elapsed());
    Ok(())
}

/// The status and body of `/readyz`.
fn probe(replica: &Replica) -> Result<String> {
    let client = requests::client()?;
    block_on(async {
        let answer = client.get(format!("http://{}/readyz", replica.address)).send().await?;
        Ok(format!("{} {}", answer.status().as_u16(), answer.text().await?))
    })
}
