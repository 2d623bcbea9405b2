//! Where a setting comes from, for the warnings about it.

pub const CONFIG_MAP: &str = "argo-rollouts-notification-configmap";

pub const SECRET: &str = "argo-rollouts-notification-secret";

/// One key of the ConfigMap. Every warning about it names the key.
pub struct Entry<'a> {
    pub namespace: &'a str,
    pub key: &'a str,
    pub text: &'a str,
}

impl Entry<'_> {
    pub fn fault(&self, what: impl AsRef<str>) -> String {
        format!("{} in ConfigMap {}/{CONFIG_MAP} {}", self.key, self.namespace, what.as_ref())
    }
}
