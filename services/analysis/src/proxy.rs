//! The proxies that the environment names.

use std::env;

use anyhow::{Context, Result};
use hyper_util::client::proxy::matcher::Matcher;
use reqwest::Proxy;
use url::Url;

/// The values of `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`.
#[derive(Default)]
pub struct Proxies {
    pub http: String,
    pub https: String,
    pub none_for: String,
}

impl Proxies {
    pub fn from_env() -> Self {
        let value = |name: &str| {
            let mut set = [name, &name.to_lowercase()].map(env::var).into_iter().flatten();
            set.find(|value| !value.is_empty()).unwrap_or_default()
        };
        Self { http: value("HTTP_PROXY"), https: value("HTTPS_PROXY"), none_for: value("NO_PROXY") }
    }

    /// Says which URLs go through a proxy.
    pub fn matcher(&self) -> Matcher {
        Matcher::builder().http(&self.http).https(&self.https).no(&self.none_for).build()
    }

    /// For a client that sends every request through them.
    pub fn all(&self) -> Result<Vec<Proxy>> {
        let mut all = Vec::new();
        all.extend(address("HTTP_PROXY", &self.http)?.map(Proxy::http).transpose()?);
        all.extend(address("HTTPS_PROXY", &self.https)?.map(Proxy::https).transpose()?);
        Ok(all)
    }
}

/// The error leaves the value out, as it may hold a password.
fn address(variable: &str, value: &str) -> Result<Option<Url>> {
    if value.is_empty() {
        return Ok(None);
    }
    let text = if value.contains("://") { value.to_owned() } else { format!("http://{value}") };
    let url = Url::parse(&text).ok().filter(crate::http::is_http);
    url.map(Some)
        .with_context(|| format!("{variable} is no HTTP proxy; write one such as http://proxy.example:3128"))
}
