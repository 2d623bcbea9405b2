//! The notifier's promises of delivery, with endpoints, replicas and NATS that fail.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use sluice_protocol::events::EventKind;
use sluice_resources::Kind;

use super::{
    endpoints::Mood,
    receivers::{Feed, Receivers},
};
use crate::{
    scene::{Manifest, Scene},
    suite::Scenario,
};

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::new(a_crash_loses_nothing_and_keeps_the_order),
        Scenario::new(a_dead_endpoint_with_a_full_queue_delays_no_other),
        Scenario::new(replicas_post_once_and_respect_retry_after),
        Scenario::new(a_message_is_given_up_in_time),
        Scenario::new(the_notifier_outlives_the_store),
        Scenario::new(queues_outlive_a_nats_node),
    ]
}

fn receivers(s: &Scene) -> Result<Receivers<'_>> {
    Receivers::new(s, Manifest::subsets(), &[("subscribe.slack", "releases;busy"), ("subscribe.second", "")])
}

fn a_crash_loses_nothing_and_keeps_the_order(s: &Scene) -> Result<()> {
    let (receivers, feed) = (receivers(s)?, Feed::start(s)?);
    receivers.endpoints.set("second", Mood::Silent);
    let notifier = receivers.notifier(&feed.nats, &[])?;
    feed.abort(1..=3)?;
    receivers.called("second", 1)?;
    receivers.accepted_up_to("releases", 3)?;
    notifier.shows(s, "sluice_notifier_queued 3")?;

    notifier.process.kill()?;
    s.delete(Kind::Rollout, "web")?;
    feed.abort(4..=5)?;
    receivers.endpoints.set("second", Mood::Willing);
    notifier.process.start()?;
    for place in ["second", "releases"] {
        assert_eq!(receivers.accepted_up_to(place, 5)?, [1, 2, 3, 4, 5], "{place}");
    }
    assert_eq!(receivers.endpoints.calls("second")[0].headers["authorization"], "Basic YW5uOnB3");
    Ok(())
}

fn a_dead_endpoint_with_a_full_queue_delays_no_other(s: &Scene) -> Result<()> {
    let annotations =
        [("subscribe.on-rollout-paused.second", "a;b;c;d;e;f;g;h;i;j"), ("subscribe.first", "")];
    let (receivers, feed) = (Receivers::new(s, Manifest::subsets(), &annotations)?, Feed::start(s)?);
    receivers.endpoints.set("second", Mood::Silent);
    let notifier = receivers.notifier(&feed.nats, &[])?;
    feed.publish((1..=101).map(|revision| json!(feed.event(EventKind::Paused, revision))))?;
    feed.abort(102..=102)?;

    assert_eq!(receivers.accepted_up_to("first", 102)?, [102]);
    notifier.shows(s, "sluice_notifier_queued 1000")?;
    notifier.shows(s, r#"sluice_notifier_dropped_total{cause="queue_full"} 10"#)?;
    s.event("Warning", &["second", "is full"]).map(drop)
}

fn replicas_post_once_and_respect_retry_after(s: &Scene) -> Result<()> {
    let (receivers, feed) = (receivers(s)?, Feed::start(s)?);
    receivers.endpoints.set("busy", Mood::Limited(4));
    receivers.endpoints.set("second", Mood::Status(500));
    let replicas = [receivers.notifier(&feed.nats, &[])?, receivers.notifier(&feed.nats, &[])?];
    feed.abort(1..=20)?;
    receivers.called("second", 3)?;
    receivers.endpoints.set("second", Mood::Willing);
    feed.abort(21..=40)?;
    assert!(replicas[0].process.terminate()?.success());
    feed.abort(41..=50)?;

    for place in ["releases", "busy", "second"] {
        assert_eq!(receivers.accepted_up_to(place, 50)?, Vec::from_iter(1..=50), "{place}");
    }
    let calls = receivers.endpoints.calls("busy");
    assert!(calls[1].at - calls[0].at >= Duration::from_secs(4));
    Ok(())
}

fn a_message_is_given_up_in_time(s: &Scene) -> Result<()> {
    let (receivers, feed) = (receivers(s)?, Feed::start(s)?);
    receivers.endpoints.set("second", Mood::Status(502));
    let _notifier = receivers.notifier(&feed.nats, &["--give-up-after", "15s"])?;
    feed.abort(1..=1)?;
    s.event("Warning", &["to second", "delayed", "502"])?;
    s.event("Warning", &["to second", "dropped", "within 15s"])?;

    receivers.endpoints.set("second", Mood::Willing);
    feed.abort(2..=2)?;
    assert_eq!(receivers.accepted_up_to("second", 2)?, [2]);
    Ok(())
}

fn the_notifier_outlives_the_store(s: &Scene) -> Result<()> {
    let (receivers, feed) = (receivers(s)?, Feed::start(s)?);
    let notifier = receivers.notifier(&feed.nats, &[])?;
    s.find("a word on the missing stream", || Ok(notifier.process.log()?.find("SLUICE_EVENTS")))?;
    feed.abort(1..=2)?;
    receivers.accepted_up_to("releases", 2)?;

    feed.nats.nodes[0].kill_and_delete_store()?;
    feed.nats.start()?;
    feed.abort(3..=4)?;
    assert_eq!(receivers.accepted_up_to("releases", 4)?, [1, 2, 3, 4]);
    Ok(())
}

fn queues_outlive_a_nats_node(s: &Scene) -> Result<()> {
    let (receivers, feed) = (receivers(s)?, Feed::on_nodes(s, 3)?);
    receivers.endpoints.set("second", Mood::Status(503));
    feed.abort(1..=3)?;
    let _notifier = receivers.notifier(&feed.nats, &[])?;
    for channel in ["releases", "busy"] {
        assert_eq!(receivers.accepted_up_to(channel, 3)?, [1, 2, 3], "{channel}");
    }

    feed.nats.nodes[2].process.kill()?;
    feed.abort(4..=5)?;
    receivers.endpoints.set("second", Mood::Willing);
    for place in ["second", "releases"] {
        let mut revisions = receivers.accepted_up_to(place, 5)?;
        // An acknowledgement may have died with the node.
        revisions.dedup();
        assert_eq!(revisions, [1, 2, 3, 4, 5], "{place}");
    }
    Ok(())
}
