//! No message is lost to a change of credentials or to another cluster, and the queues cannot fill a disk.

use anyhow::Result;
use async_nats::jetstream::stream::Config;
use serde_json::json;
use sluice_protocol::events::{ALL_SUBJECTS, Event, EventKind, STREAM};

use super::{
    endpoints::Mood,
    receivers::{Feed, Receivers},
};
use crate::{
    background::block_on,
    cluster::{Cluster, Options, Service, SluiceOptions},
    scene::{Manifest, Scene},
    suite::Scenario,
};

const QUEUES: &str = "SLUICE_NOTIFICATIONS";

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::new(clusters_with_one_name_and_one_nats_keep_apart),
        Scenario::new(messages_wait_while_credentials_are_replaced),
        Scenario::new(the_queues_have_a_size_limit),
    ]
}

fn messages_wait_while_credentials_are_replaced(s: &Scene) -> Result<()> {
    let subscriptions = [("subscribe.slack", "releases"), ("subscribe.first", "")];
    let (receivers, feed) = (Receivers::new(s, Manifest::subsets(), &subscriptions)?, Feed::start(s)?);
    let notifier = receivers.notifier(&feed.nats, &[])?;
    receivers.endpoints.set("releases", Mood::SlackError("token_revoked"));
    receivers.endpoints.set("first", Mood::Status(401));
    feed.abort(1..=1)?;
    receivers.called("releases", 1)?;
    receivers.called("first", 1)?;

    // Without the Secret, the webhook has no URL at all.
    s.all("Secret").delete("argo-rollouts-notification-secret")?;
    s.find("the Secret to be missed", || Ok(notifier.process.log()?.find("has no usable url")))?;
    feed.abort(2..=2)?;
    notifier.shows(s, "sluice_notifier_queued 4")?;

    receivers.configure(s.namespace(), json!({}))?;
    for place in ["releases", "first"] {
        receivers.endpoints.set(place, Mood::Willing);
        assert_eq!(receivers.accepted_up_to(place, 2)?, [1, 2], "{place}");
    }
    Ok(())
}

fn the_queues_have_a_size_limit(s: &Scene) -> Result<()> {
    let (receivers, feed) =
        (Receivers::new(s, Manifest::subsets(), &[("subscribe.second", "")])?, Feed::start(s)?);
    let (notifier, context) = (receivers.notifier(&feed.nats, &[])?, feed.nats.jetstream()?);
    let config = || anyhow::Ok(block_on(context.get_stream(QUEUES))?.cached_info().config.clone());
    feed.abort(1..=1)?;
    receivers.accepted_up_to("second", 1)?;
    assert_eq!(config()?.max_bytes, 256 << 20);

    // As a stream that is found without a limit.
    block_on(context.update_stream(Config { max_bytes: -1, ..config()? }))?;
    s.find("the limit to be set", || Ok((config()?.max_bytes == 256 << 20).then_some(())))?;

    block_on(context.update_stream(Config { max_bytes: 100, ..config()? }))?;
    feed.abort(2..=2)?;
    notifier.shows(s, r#"sluice_notifier_dropped_total{cause="queue_full"} 1"#)
}

fn clusters_with_one_name_and_one_nats_keep_apart(s: &Scene) -> Result<()> {
    // A second cluster with a Rollout of the same name, whose services use the first one's NATS.
    let nats = &s.own_sluice(SluiceOptions::default())?.nats;
    let sluice = SluiceOptions {
        nats_url: Some(nats.url()),
        instance_id: Some(s.namespace().to_owned()),
        ..SluiceOptions::default()
    };
    s.sluice().start()?;
    let there = Scene::new(&Cluster::start(Options { sluice, ..Options::default() })?, s.namespace(), None)?;

    let subscriptions = [("subscribe.on-rollout-paused.slack", "releases")];
    let desks = [s, &there].map(|scene| Receivers::new(scene, Manifest::subsets(), &subscriptions));
    let desks: Vec<_> = desks.into_iter().collect::<Result<_>>()?;
    let notifiers = desks.iter().map(|receivers| receivers.notifier(nats, &["--instance-id", s.namespace()]));
    let _notifiers: Vec<_> = notifiers.collect::<Result<_>>()?;

    // A new leader looks in the stream for Rollouts that were deleted while nobody led.
    s.disturbed(|| {
        s.sluice().process(Service::Orchestrator)?.terminate()?;
        s.sluice().process(Service::Orchestrator)?.start()?;
        ["v2", "v3"].into_iter().try_for_each(|tag| {
            [s, &there].into_iter().try_for_each(|scene| scene.deploy_to_pause(tag).map(drop))
        })
    })?;

    let stream = block_on(nats.jetstream()?.get_stream(STREAM))?;
    let last = block_on(stream.get_last_raw_message_by_subject(ALL_SUBJECTS))?.sequence;
    for sequence in 1..=last {
        let event: Event = serde_json::from_slice(&block_on(stream.get_raw_message(sequence))?.payload)?;
        assert_ne!(event.kind(), Some(EventKind::Deleted), "{event:?}");
    }
    for receivers in &desks {
        receivers.called("releases", 2)?;
    }
    s.settle()?;
    assert_eq!(
        Vec::from_iter(desks.iter().map(|receivers| receivers.endpoints.calls("releases").len())),
        [2, 2]
    );
    Ok(())
}
