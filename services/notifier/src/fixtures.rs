//! What the unit tests share.

use jiff::Timestamp;
use serde_json::json;
use sluice_protocol::events::{Event, EventKind};
use sluice_resources::Pairs;

use crate::config::{Config, Endpoint, Slack, Webhook};

pub const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";

pub fn pairs(pairs: &[(&str, &str)]) -> Pairs {
    pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}

/// Every value of its Secret holds `hush`.
pub fn config(entries: &[(&str, &str)]) -> Config {
    Config::parse("ops", &pairs(entries), &pairs(&[("token", "xoxb-hush\n"), ("odd", "hush: \"$token\" #")]))
}

pub fn slack_of(config: &Config) -> &Slack {
    let Some(Endpoint::Slack(slack)) = &config.services["slack"].endpoint else { panic!("no Slack") };
    slack
}

pub fn webhook_of(config: &Config) -> &Webhook {
    let Some(Endpoint::Webhook(hook)) = &config.services["hook"].endpoint else { panic!("no webhook") };
    hook
}

pub fn event(kind: EventKind) -> Event {
    let data = json!({
        "cluster": "prod",
        "rollout": {"namespace": "shop", "name": "web", "uid": "u", "labels": {"team": "shop"}},
        "sequence": 7,
        "revision": 2,
        "images": ["web:v2"],
        "cause": "Requested",
        "message": "A user aborted the update",
        "traceId": TRACE,
        "step": {"number": 2, "of": 4, "description": "pause"},
        "weights": {"canary": 20, "stable": 80},
    });
    Event::new(kind, Timestamp::UNIX_EPOCH, None, serde_json::from_value(data).unwrap())
}
