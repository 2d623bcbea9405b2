//! Slack's `chat.postMessage`: the body, and what an answer means.

use serde::Deserialize;
use serde_json::{Value, json};
use sluice_subscriptions::Slack;

use crate::{
    message::Message,
    retry::{Answer, Failure},
};

// A text object holds 3,000 characters, and `text` should stay within 4,000.
const LONGEST_TITLE: usize = 800;
const LONGEST_TEXT: usize = 2900;

/// All that comes from the cluster goes into `plain_text`, where Slack reads no markup.
pub fn body(slack: &Slack, channel: &str, message: &Message) -> Value {
    let plain = |text: String| json!({"type": "plain_text", "text": text, "emoji": false});
    let paragraph = |text: &str| (!text.is_empty()).then(|| plain(escape(text, LONGEST_TEXT)));
    let link = message.trace_url.as_ref().map(|url| {
        json!({"type": "mrkdwn", "verbatim": true, "text": format!("<{}|View the trace>", url.replace('&', "&amp;"))})
    });
    let sections = [Some(plain(headline(message))), paragraph(&message.why)].into_iter().flatten();
    let mut blocks: Vec<_> = sections.map(|text| json!({"type": "section", "text": text})).collect();
    let footer: Vec<_> = [paragraph(&message.details), link].into_iter().flatten().collect();
    if !footer.is_empty() {
        blocks.push(json!({"type": "context", "elements": footer}));
    }

    let mut body = json!({
        "channel": channel,
        "text": summary(message),
        "blocks": blocks,
        "mrkdwn": false,
        "parse": "none",
        "link_names": false,
        "unfurl_links": false,
        "unfurl_media": slack.unfurl,
    });
    let icon = if slack.icon.starts_with(':') { "icon_emoji" } else { "icon_url" };
    for (field, value) in [("username", &slack.username), (icon, &slack.icon)] {
        if !value.is_empty() {
            body[field] = value.as_str().into();
        }
    }
    body
}

/// What happened and why, escaped. It is what a phone's notification shows.
pub fn summary(message: &Message) -> String {
    format!("{}\n{}", headline(message), escape(&message.why, LONGEST_TEXT)).trim_end().to_owned()
}

fn headline(message: &Message) -> String {
    format!("{} {}", message.symbol, escape(&message.title, LONGEST_TITLE))
}

/// Escapes text for Slack, and cuts it to `most` UTF-16 units without splitting an entity.
fn escape(text: &str, most: usize) -> String {
    let (mut escaped, mut length, mut in_word) = (String::new(), 0, false);
    for c in text.chars() {
        let mut buffer = [0; 4];
        let piece = match c {
            '&' => "&amp;",
            '<' => "&lt;",
            '>' => "&gt;",
            // A zero-width space keeps `@here` from notifying anyone, even in other chat tools that implement Slack's
            // API.
            '@' if !in_word => "@\u{200b}",
            _ => c.encode_utf8(&mut buffer),
        };
        length += piece.encode_utf16().count();
        if length >= most {
            return escaped + "…";
        }
        escaped += piece;
        in_word = c.is_ascii_alphanumeric();
    }
    escaped
}

#[derive(Deserialize)]
struct Reply {
    ok: bool,
    #[serde(default)]
    error: String,
}

pub fn judge(answer: &Answer) -> Result<(), Failure> {
    let reply = serde_json::from_slice::<Reply>(&answer.body).ok();
    let Some(Reply { ok, error }) =
        reply.filter(|reply| !answer.is_transient() && (answer.status.is_success() || !reply.ok))
    else {
        answer.judge_status()?;
        return Err(Failure::transient("the answer is not one of Slack's; check apiURL"));
    };
    // The server at apiURL may echo a credential, so quote its text only if it looks like an error code.
    let is_code =
        (1..=50).contains(&error.len()) && error.chars().all(|c| c.is_ascii_lowercase() || c == '_');
    let cause = format!("Slack answered {}", if is_code { &error } else { "with an error" });
    // The token may be in the middle of being replaced.
    let until_replaced = |fix| Err(Failure::transient(format!("{cause}; {fix}")));
    let fix = match error.as_str() {
        _ if ok => return Ok(()),
        "ratelimited"
        | "rate_limited"
        | "service_unavailable"
        | "internal_error"
        | "fatal_error"
        | "request_timeout" => return Err(Failure::Transient { cause, retry_after: answer.retry_after }),
        "not_authed" | "invalid_auth" | "token_expired" | "token_revoked" | "account_inactive" => {
            return until_replaced("put a valid bot token in the Secret");
        }
        "missing_scope" => {
            return until_replaced(
                "give the token chat:write, and chat:write.customize for a username or icon",
            );
        }
        "channel_not_found" | "not_in_channel" | "is_archived" | "restricted_action" => {
            "correct the channel's name, or invite the app to it"
        }
        _ => "see the errors of chat.postMessage in Slack's documentation",
    };
    Err(Failure::Permanent(format!("{cause}; {fix}")))
}

#[cfg(test)]
mod tests {
    use sluice_protocol::events::{Event, EventKind};
    use sluice_subscriptions::{Config, Endpoint};

    use super::*;
    use crate::fixtures::{TRACE, event};

    fn post(event: &Event) -> Value {
        let entries = [("service.slack".to_owned(), "{token: hush, icon: ':ship:'}".to_owned())];
        let config = Config::parse("ops", &entries.into(), &Default::default());
        let Some(Endpoint::Slack(slack)) = &config.services["slack"].endpoint else { panic!("no Slack") };
        let traces = "https://t.example/{traceId}".parse().unwrap();
        body(slack, "releases", &Message::new(EventKind::Aborted, event, &traces))
    }

    #[test]
    fn an_abort_says_what_why_and_where_to_look() {
        let body = post(&event(EventKind::Aborted));
        assert_eq!(
            body["text"],
            "🛑 Rollout shop/web in prod aborted revision 2\nRequested: A user aborted the update"
        );
        let footer = &body["blocks"][2]["elements"];
        assert_eq!(footer[0]["text"], "Revision 2 · Step 2 of 4 · Canary 20%, stable 80% · web:v2");
        assert_eq!(footer[1]["text"], format!("<https://t.example/{TRACE}|View the trace>"));
        assert_eq!((&body["icon_emoji"], body.get("username")), (&json!(":ship:"), None));
    }

    #[test]
    fn text_from_the_cluster_stays_text() {
        let mut event = event(EventKind::Aborted);
        event.data.message = "<!channel> @here *a* &lt; web@sha256".to_owned();
        (event.data.cluster, event.data.images) = ("<@U1>".to_owned(), vec!["<http://a|b>".to_owned()]);
        let body = post(&event);
        let want = "Requested: &lt;!channel&gt; @\u{200b}here *a* &amp;lt; web@sha256";
        assert_eq!(body["blocks"][1]["text"], json!({"type": "plain_text", "text": want, "emoji": false}));
        assert_eq!(body.to_string().matches('<').count(), 1, "only the trace is a link: {body}");
        assert_eq!(body["mrkdwn"], false);
    }

    #[test]
    fn long_text_is_cut_between_entities_and_empty_text_is_left_out() {
        let mut event = event(EventKind::Aborted);
        (event.data.cluster, event.data.message) = ("😀".repeat(5000), "&".repeat(5000));
        let text = post(&event)["text"].as_str().unwrap().to_owned();
        assert!(text.ends_with("&amp;…") && text.encode_utf16().count() <= 4000);

        (event.data.cause, event.data.message) = Default::default();
        assert_eq!(post(&event)["blocks"][1]["type"], "context");
    }

    #[test]
    fn answers_fall_into_their_classes() {
        let cases = [
            (200, r#"{"ok":true,"ts":"1.2"}"#, "Ok"),
            (200, r#"{"ok":false,"error":"ratelimited"}"#, "Transient"),
            (200, r#"{"ok":false,"error":"internal_error"}"#, "Transient"),
            (429, r#"{"ok":false,"error":"anything"}"#, "Transient"),
            (502, "<html>", "Transient"),
            (200, "<html>", "check apiURL"),
            (
                200,
                r#"{"ok":false,"error":"invalid_auth"}"#,
                "Transient { cause: \"Slack answered invalid_auth; put a",
            ),
            (200, r#"{"ok":false,"error":"token_revoked"}"#, "Transient"),
            (400, r#"{"ok":false,"error":"not_in_channel"}"#, "not_in_channel; correct the channel"),
            (200, r#"{"ok":false,"error":"bad xoxb-hush"}"#, "Permanent(\"Slack answered with an error;"),
            (404, r#"{"ok":true}"#, "Permanent"),
        ];
        for (status, body, want) in cases {
            let answer = Answer { status: status.try_into().unwrap(), retry_after: None, body: body.into() };
            let verdict = format!("{:?}", judge(&answer));
            assert!(verdict.contains(want), "{status} {body}: {verdict}");
        }
    }
}
