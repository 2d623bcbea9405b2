use std::time::Duration;

use super::*;
use crate::fixtures::{config, slack_of, webhook_of};

fn faults(config: &Config) -> String {
    config.all_faults().cloned().collect::<Vec<_>>().join("\n")
}

#[test]
fn slack_is_read_as_people_write_it() {
    let cases = [
        ("token: $token", "https://slack.com/api/chat.postMessage"),
        ("# bot\r\ntoken: \"$token\"  # rotated\r\nicon:\r\n", "https://slack.com/api/chat.postMessage"),
        (
            "---\ntoken: $token\napiURL: http://proxy/api/\nsigningSecret: x",
            "http://proxy/api/chat.postMessage",
        ),
        ("{token: $token, apiUrl: 'http://proxy/api'}", "http://proxy/api/chat.postMessage"),
    ];
    for (text, url) in cases {
        let config = config(&[("service.slack", text)]);
        assert_eq!(faults(&config), "", "{text}");
        let slack = slack_of(&config);
        assert_eq!((slack.token.as_str(), slack.url.as_str()), ("xoxb-hush", url), "{text}");
    }
}

#[test]
fn a_webhook_keeps_scalars_as_typed_and_secrets_as_text() {
    let text = "
url: https://example.com/$token
headers:
- name: X-Build
  value: 007
- {name: X-Odd, value: $odd}
basicAuth:
  username: no
  password: 1e3
retryMax: 0
retryWaitMin: 500ms
retryWaitMax: 2000000000";
    let config = config(&[("service.webhook.hook", text)]);
    assert_eq!(faults(&config), "");
    let hook = webhook_of(&config);
    assert_eq!(hook.url.as_str(), "https://example.com/xoxb-hush");
    assert_eq!([&hook.headers["x-build"], &hook.headers["x-odd"]], ["007", "hush: \"$token\" #"]);
    assert_eq!(hook.basic_auth, Some(("no".into(), "1e3".into())));
    let retry = hook.retry;
    assert_eq!(
        (retry.most_retries, retry.first_wait, retry.longest_wait),
        (Some(0), Duration::from_millis(500), Duration::from_secs(2))
    );
}

#[test]
fn a_broken_entry_names_its_key_and_fix_but_no_value_and_spares_the_rest() {
    let cases = [
        ("service.slack.b", "token: hush\nicon: :rocket:", "in quotes"),
        ("service.slack.b", "token:hush", "write YAML such as"),
        ("service.slack.b", "{token:hush}", "missing space"),
        ("service.slack.b", "token: hush\n\ticon: x", "indent with spaces"),
        ("service.slack.b", "token: hush\ndisableUnfurl: hush", "near line 2 at disableUnfurl"),
        ("service.slack.b", "", "needs a token"),
        ("service.slack.b", "token: $odd", "needs a token of one word"),
        ("service.slack.b", "token: $tokn", "$tokn in token"),
        ("service.slack.b", "token: pa$hush", "a $key in token"),
        ("service.slack.b", "token: $token\napi_url: http://hush", "`api_url`"),
        ("service.slack.a.b", "token: $token", "no further dot"),
        ("service.webhook.slack", "url: http://hush", "rename one"),
        ("service.webhook.b", "url: $token", "starts with https://"),
        ("service.webhook.b", "url: file:///hush", "starts with https://"),
        ("service.webhook.b", "url: http://a\nheaders:\n  Authorization: hush", "at headers"),
        ("service.webhook.b", "url: http://a\nheaders: [{name: $odd, value: b}]", "number 1"),
        ("service.webhook.b", "url: http://a\nretryWaitMin: 5", "such as 5s"),
        ("service.webhook.b", "url: http://a\nretryMax: -1", "at retryMax"),
        ("service.teams", "recipientUrls: {a: hush}", "use slack or webhook"),
        ("services.slack", "token: hush", "not a known key"),
        ("defaultTriggers", "on-rollout-aborted", "[on-rollout-aborted]"),
        ("subscriptions", "- recipients:\n  - slack: hush", "'slack:releases'"),
        ("subscriptions", "- recipients: [slack]\n  trigger: [a]", "`trigger`"),
        ("subscriptions", "- recipients: [slack]\n  selector: a b", "selector in item 1"),
    ];
    for (key, text, fix) in cases {
        let config = config(&[("service.slack", "token: $token"), (key, text)]);
        let faults = faults(&config);
        assert!(
            faults.starts_with(&format!("{key} in ConfigMap ops/")) && faults.contains(fix),
            "{text}: {faults}"
        );
        assert!(!faults.contains("hush"), "{text}: {faults}");
        assert_eq!(slack_of(&config).token, "xoxb-hush");
    }
}

#[test]
fn only_custom_triggers_and_templates_are_remarked_on() {
    let stock = "message: Rollout {{.rollout.metadata.name}} stopped.\nemail: {subject: x}\nslack: {attachments: '[]'}";
    let with_webhook = format!("{stock}\nwebhook: {{hook: {{method: POST}}}}");
    let cases = [
        ("- send: [rollout-aborted]", stock, None),
        ("- send: [rollout-aborted]", "message: Oh no", Some("custom template rollout-aborted")),
        ("- send: [rollout-aborted]", &with_webhook, Some("custom template rollout-aborted")),
        ("- send: [rollout-aborted, page]", stock, Some("custom template page")),
        ("- send: [rollout-aborted]\n  when: rollout.spec.replicas > 1", stock, Some("`when`")),
    ];
    for (trigger, template, want) in cases {
        let entries = [("trigger.on-rollout-aborted", trigger), ("template.rollout-aborted", template)];
        let faults = faults(&config(&entries));
        assert!(
            want.map_or(faults.is_empty(), |words| faults.contains(words)),
            "{trigger} {template}: {faults}"
        );
    }
}
