//! The JSON body that webhooks get.

use serde_json::{Value, json};
use sluice_protocol::events::EventKind;

use crate::{message::Message, slack, store::Job};

pub fn body(kind: EventKind, job: &Job, message: &Message) -> Value {
    // Chat tools' incoming webhooks show `text`, and read it as Slack does.
    let link = message.trace_url.as_ref().map(|url| format!("\n{url}")).unwrap_or_default();
    json!({
        "trigger": kind.trigger(),
        "recipient": job.destination.recipient,
        "title": message.title,
        "text": slack::summary(message) + &link,
        "mrkdwn": false,
        "traceUrl": message.trace_url,
        "event": job.event,
    })
}
