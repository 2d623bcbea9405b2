//! Argo's notification ConfigMap and Secret. A broken entry does not affect the others.
//!
//! `services` reads the endpoints, `triggers` tells stock triggers from custom ones, and `selector` parses
//! label selectors.

mod entry;
mod selector;
mod services;
#[cfg(test)]
mod tests;
mod triggers;

use std::collections::BTreeMap;

use serde::Deserialize;
use sluice_resources::{LabelSelector, Pairs};

use self::entry::Entry;
pub use self::{
    entry::{CONFIG_MAP, SECRET},
    services::{Endpoint, Service, Slack, Webhook},
};
use crate::yaml;

// Types that hold a value from the Secret must not derive `Debug`, so that it cannot be logged.
#[derive(Default)]
pub struct Config {
    /// By the name that subscribers use.
    pub services: BTreeMap<String, Service>,
    pub subscriptions: Vec<Subscription>,
    /// For each customised trigger, warnings about the parts that Sluice ignores.
    pub custom_triggers: BTreeMap<String, Vec<String>>,
    /// Keyed by service. The empty key applies to all other services.
    default_triggers: BTreeMap<String, Vec<String>>,
    /// What is wrong outside of services and triggers.
    pub faults: Vec<String>,
}

pub struct Subscription {
    /// Pairs of a service and a recipient.
    pub recipients: Vec<(String, String)>,
    pub triggers: Vec<String>,
    pub selector: LabelSelector,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WrittenSubscription {
    recipients: Vec<String>,
    triggers: Vec<String>,
    selector: Option<String>,
}

impl Config {
    pub fn parse(namespace: &str, config_map: &Pairs, secret: &Pairs) -> Self {
        let mut config = Self::default();
        for (key, text) in config_map {
            let entry = Entry { namespace, key, text };
            match key.split_once('.').unwrap_or((key, "")) {
                ("service", rest) => config.add_service(&entry, rest, secret),
                ("subscriptions", "") => config.add_subscriptions(&entry),
                ("defaultTriggers", service) => match yaml::parse(text, "[on-rollout-aborted]") {
                    Ok((names, _)) => drop(config.default_triggers.insert(service.to_owned(), names)),
                    Err(error) => config.faults.push(entry.fault(error)),
                },
                ("trigger", name) => {
                    let faults = triggers::customisations(&entry, config_map);
                    config.custom_triggers.extend((!faults.is_empty()).then(|| (name.to_owned(), faults)));
                }
                // These matter only through a trigger that sends them.
                ("template", _) | ("context", "") => {}
                _ => config.faults.push(entry.fault(
                    "is not a known key; use service.<type>, subscriptions or defaultTriggers, or remove it",
                )),
            }
        }
        config
    }

    fn add_service(&mut self, entry: &Entry, type_and_name: &str, secret: &Pairs) {
        let (kind, name) = type_and_name.split_once('.').unwrap_or((type_and_name, type_and_name));
        if name.is_empty() || name.contains('.') {
            self.faults.push(entry.fault("needs the form service.<type>.<name>, with no further dot"));
        } else if self.services.contains_key(name) {
            self.faults
                .push(entry.fault(format!("is ignored, as another service is named {name}; rename one")));
        } else {
            self.services.insert(name.to_owned(), services::parse(entry, kind, secret));
        }
    }

    fn add_subscriptions(&mut self, entry: &Entry) {
        let shape = "[{recipients: ['slack:releases'], triggers: [on-rollout-aborted], selector: team=shop}]";
        let (written, ignored): (Vec<WrittenSubscription>, _) =
            yaml::parse(entry.text, shape).unwrap_or_else(|error| (Vec::new(), vec![error]));
        self.faults.extend(ignored.iter().map(|fault| entry.fault(fault)));
        for (WrittenSubscription { recipients, triggers, selector }, number) in written.into_iter().zip(1..) {
            let split = |text: &String| {
                let (service, recipient) = text.split_once(':').unwrap_or((text, ""));
                (service.trim().to_owned(), recipient.trim().to_owned())
            };
            let recipients = recipients.iter().map(split).collect();
            match selector::parse(&selector.unwrap_or_default()) {
                Some(selector) => self.subscriptions.push(Subscription { recipients, triggers, selector }),
                None => self.faults.push(entry.fault(format!(
                    "has a selector in item {number} that cannot be read; write one such as `team=shop,tier in (a,b)`"
                ))),
            }
        }
    }

    /// Pass `service` only for a subscription from an annotation, because `defaultTriggers.<service>` applies only to
    /// those.
    pub fn default_triggers(&self, service: Option<&str>) -> &[String] {
        let own = service.and_then(|service| self.default_triggers.get(service));
        own.or(self.default_triggers.get("")).map_or(&[], Vec::as_slice)
    }

    pub fn all_faults(&self) -> impl Iterator<Item = &String> {
        let of_services = self.services.values().flat_map(|service| &service.faults);
        self.faults.iter().chain(of_services).chain(self.custom_triggers.values().flatten())
    }
}
