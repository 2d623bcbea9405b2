//! What the unit tests share.

use sluice_resources::Pairs;

use crate::{Config, Endpoint, Slack, Webhook};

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
