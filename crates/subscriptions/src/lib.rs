//! Argo Rollouts' notification settings, as the notifier and `sluice migrate check` read them.
//!
//! `config` is the ConfigMap and its Secret, and `audience` is who is notified of an event.

mod audience;
mod config;
#[cfg(test)]
mod fixtures;
mod policy;
mod text;
mod yaml;

pub use audience::{ANNOTATION_PREFIX, Audience, Destination, Source};
pub use config::{CONFIG_MAP, Config, Endpoint, SECRET, Service, Slack, Subscription, Webhook};
pub use policy::Policy;
pub use text::clip;
