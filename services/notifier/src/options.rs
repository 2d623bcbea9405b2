//! The notifier's name and its own flags.

use jiff::SignedDuration;
use sluice_client::TraceUrl;
use sluice_service::ClusterFlag;

use crate::text;

pub const NAME: &str = "sluice-notifier";

#[derive(Clone, clap::Args)]
pub struct Options {
    #[command(flatten)]
    pub cluster: ClusterFlag,

    /// Where Argo's notification ConfigMap and Secret are [default: the pod's or the kubeconfig's namespace]
    #[arg(long, env = "SLUICE_CONFIG_NAMESPACE", value_name = "NAMESPACE", value_parser = namespace)]
    pub config_namespace: Option<String>,

    /// Also apply the ConfigMap and Secret in each Rollout's own namespace
    #[arg(long = "self-service-notification-enabled", env = "SLUICE_SELF_SERVICE_NOTIFICATION_ENABLED")]
    pub self_service: bool,

    /// Link messages to their release's trace, such as https://jaeger.example.com/trace/{traceId}
    #[arg(
        long,
        env = "SLUICE_TRACE_URL",
        value_name = "PATTERN",
        default_value = "",
        hide_default_value = true
    )]
    pub trace_url: TraceUrl,

    /// Drop a message that is still undelivered this long after its event
    #[arg(long, env = "SLUICE_GIVE_UP_AFTER", value_name = "DURATION", default_value = "1h", value_parser = time_limit)]
    pub give_up_after: SignedDuration,
}

pub fn namespace(text: &str) -> Result<String, &'static str> {
    let is_valid = text.is_empty() || (text::is_object_name(text) && !text.contains('.'));
    is_valid.then(|| text.to_owned()).ok_or("give one namespace, in a-z, 0-9 and '-'")
}

pub fn time_limit(text: &str) -> Result<SignedDuration, &'static str> {
    let allowed = SignedDuration::from_secs(1)..=SignedDuration::from_hours(24);
    let time_limit = text.parse().ok().filter(|time_limit| allowed.contains(time_limit));
    time_limit.ok_or("give a duration from 1s to 24h, with its unit, such as 15m")
}
