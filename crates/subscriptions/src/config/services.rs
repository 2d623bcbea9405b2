//! The `service.*` entries. Warnings never quote a field's value, which may be a credential.

use std::{sync::LazyLock, time::Duration};

use jiff::SignedDuration;
use regex::{Captures, Regex};
use reqwest::{
    Url,
    header::{HeaderMap, HeaderName, HeaderValue},
};
use serde::{Deserialize, de::DeserializeOwned};
use sluice_resources::Pairs;

use super::{Entry, SECRET};
use crate::{Policy, yaml};

const SLACK_API: &str = "https://slack.com/api/";

static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$([A-Za-z0-9_-]+)").expect("the pattern is valid"));

pub enum Endpoint {
    Slack(Slack),
    Webhook(Webhook),
}

pub struct Slack {
    /// The URL of `chat.postMessage`.
    pub url: Url,
    pub token: String,
    pub username: String,
    pub icon: String,
    pub unfurl: bool,
    pub skip_verify: bool,
}

pub struct Webhook {
    pub url: Url,
    pub headers: HeaderMap,
    pub basic_auth: Option<(String, String)>,
    pub skip_verify: bool,
    pub retry: Policy,
}

// Argo matches field names in any case, and the aliases are the spellings that are seen in use.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WrittenSlack {
    token: Option<String>,
    #[serde(rename = "apiURL", alias = "apiUrl", alias = "apiurl")]
    api_url: Option<String>,
    #[serde(alias = "userName")]
    username: Option<String>,
    icon: Option<String>,
    disable_unfurl: bool,
    insecure_skip_verify: bool,
    /// Accepted without a warning because Argo's examples set it. Sending does not need it.
    #[serde(rename = "signingSecret")]
    _signing_secret: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WrittenWebhook {
    #[serde(alias = "URL")]
    url: Option<String>,
    headers: Vec<Header>,
    basic_auth: Option<Login>,
    insecure_skip_verify: bool,
    retry_max: Option<u32>,
    retry_wait_min: Option<String>,
    retry_wait_max: Option<String>,
}

#[derive(Deserialize)]
struct Header {
    name: String,
    value: Option<String>,
}

#[derive(Deserialize)]
struct Login {
    username: Option<String>,
    password: Option<String>,
}

pub(super) fn parse(entry: &Entry, kind: &str, secret: &Pairs) -> Service {
    let mut reader = Reader { entry, secret, awaits_secret: false, faults: Vec::new() };
    let endpoint = match kind {
        "slack" => reader.slack().map(Endpoint::Slack),
        "webhook" => reader.webhook().map(Endpoint::Webhook),
        _ => Err(format!(
            "is a service of type {kind}, which Sluice does not send to; \
             use slack or webhook, or subscribe to the NATS events"
        )),
    };
    let endpoint = endpoint.map_err(|fault| reader.faults.push(fault)).ok();
    Service {
        endpoint,
        is_slack: kind == "slack",
        awaits_secret: reader.awaits_secret,
        faults: reader.faults.iter().map(|fault| entry.fault(fault)).collect(),
    }
}

struct Reader<'a> {
    entry: &'a Entry<'a>,
    secret: &'a Pairs,
    awaits_secret: bool,
    faults: Vec<String>,
}

impl Reader<'_> {
    fn slack(&mut self) -> Result<Slack, String> {
        let written: WrittenSlack = self.read("{token: $slack-token, icon: ':rocket:'}")?;
        let token = self.fill("token", written.token).trim().to_owned();
        if token.is_empty() || !token.chars().all(|c| c.is_ascii_graphic()) {
            return Err(format!(
                "needs a token of one word; set `token: $slack-token`, and that key in Secret {SECRET}"
            ));
        }
        let api = self.fill("apiURL", written.api_url);
        let api = if api.is_empty() { SLACK_API } else { api.trim() };
        Ok(Slack {
            url: url("apiURL", &format!("{}/chat.postMessage", api.trim_end_matches('/')))?,
            token,
            username: self.fill("username", written.username),
            icon: self.fill("icon", written.icon),
            unfurl: !written.disable_unfurl,
            skip_verify: written.insecure_skip_verify,
        })
    }

    fn webhook(&mut self) -> Result<Webhook, String> {
        let written: WrittenWebhook =
            self.read("{url: 'https://example.com/hook', headers: [{name: Authorization, value: $key}]}")?;
        let mut headers = HeaderMap::new();
        for (Header { name, value }, number) in written.headers.into_iter().zip(1..) {
            let name = HeaderName::try_from(self.fill("headers", Some(name)));
            let value = HeaderValue::try_from(self.fill("headers", value));
            let (Ok(name), Ok(mut value)) = (name, value) else {
                return Err(format!(
                    "has a bad header, number {number}; give a name of one word and a value of one line"
                ));
            };
            value.set_sensitive(true);
            headers.try_append(name, value).map_err(|_| "has too many headers; remove some")?;
        }
        let usual = Policy::default();
        let first_wait = wait("retryWaitMin", written.retry_wait_min)?.unwrap_or(usual.first_wait);
        let longest_wait = wait("retryWaitMax", written.retry_wait_max)?;
        Ok(Webhook {
            url: url("url", &self.fill("url", written.url))?,
            headers,
            basic_auth: written.basic_auth.map(|login| {
                (self.fill("basicAuth", login.username), self.fill("basicAuth", login.password))
            }),
            skip_verify: written.insecure_skip_verify,
            retry: Policy {
                most_retries: written.retry_max,
                first_wait,
                longest_wait: longest_wait.unwrap_or(usual.longest_wait.max(first_wait)),
            },
        })
    }

    fn read<T: DeserializeOwned + Default>(&mut self, shape: &str) -> Result<T, String> {
        let (written, ignored) = yaml::parse(self.entry.text, shape)?;
        self.faults.extend(ignored);
        Ok(written)
    }

    /// Replaces each `$key` with the Secret's entry.
    fn fill(&mut self, field: &str, text: Option<String>) -> String {
        let text = text.unwrap_or_default();
        let is_lacking = |found: Captures| self.secret.get(&found[1]).is_none_or(|it| it.trim().is_empty());
        self.awaits_secret |= REFERENCE.captures_iter(&text).any(is_lacking);
        let filled = REFERENCE.replace_all(&text, |found: &Captures| match self.secret.get(&found[1]) {
            // `echo` and editors add a trailing line break that is not part of the value.
            Some(value) => value.trim_end_matches(['\r', '\n']).to_owned(),
            None => {
                // A `$` inside a word may be part of a literal password, so do not quote what follows it.
                let is_word = text.split([' ', '/', '=', '@']).any(|word| word == &found[0]);
                let name = if is_word { &found[0] } else { "$key" };
                self.faults.push(format!(
                    "has a {name} in {field} that Secret {SECRET} lacks, so it stays as written; add the key there"
                ));
                found[0].to_owned()
            }
        });
        filled.into_owned()
    }
}

fn url(field: &str, text: &str) -> Result<Url, String> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| format!("has no usable {field}; give one that starts with https:// or http://"))
}

fn wait(field: &str, text: Option<String>) -> Result<Option<Duration>, String> {
    let allowed = Duration::from_millis(10)..=Duration::from_hours(1);
    let parse = |text: String| {
        // Go reads a bare number as nanoseconds.
        let wait = text.parse().ok().map(SignedDuration::from_nanos).or_else(|| text.parse().ok());
        let wait = wait.and_then(|wait| wait.try_into().ok()).filter(|wait| allowed.contains(wait));
        wait.ok_or_else(|| format!("has a bad {field}; give a duration from 10ms to 1h, such as 5s"))
    };
    text.map(parse).transpose()
}

pub struct Service {
    /// `None` if it cannot be used.
    pub endpoint: Option<Endpoint>,
    pub is_slack: bool,
    /// It refers to a key that the Secret lacks or leaves empty, as while that is being replaced.
    pub awaits_secret: bool,
    pub faults: Vec<String>,
}
