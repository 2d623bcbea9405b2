//! Stands in for Slack's `chat.postMessage`, as Slack documents it, and for any number of webhooks.

use std::{
    collections::HashMap,
    net::Ipv4Addr,
    sync::{Arc, Mutex},
    time::Instant,
};

use anyhow::Result;
use axum::{
    Json, Router,
    extract::{Path, State},
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::post,
};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::background::{Task, block_on, lock};

pub const TOKEN: &str = "xoxb-hush";

/// How a channel or a webhook answers.
#[derive(Clone, Copy, Default)]
pub enum Mood {
    #[default]
    Willing,
    Silent,
    Status(u16),
    /// 429 with this `Retry-After`, once.
    Limited(u64),
    SlackError(&'static str),
    /// To the webhook `elsewhere`.
    Redirecting,
}

#[derive(Clone)]
pub struct Call {
    pub at: Instant,
    pub headers: HeaderMap,
    pub body: Value,
    pub was_accepted: bool,
}

#[derive(Default)]
struct Place {
    mood: Mood,
    calls: Vec<Call>,
}

/// By the name of the channel or the webhook.
type Places = Arc<Mutex<HashMap<String, Place>>>;

pub struct Endpoints {
    /// Slack is under `/api/`, and webhooks under `/hooks/<key>/<name>`.
    pub url: String,
    places: Places,
    _server: Task,
}

impl Endpoints {
    pub fn start() -> Result<Self> {
        let listener = block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
        let (url, places) = (format!("http://{}", listener.local_addr()?), Places::default());
        let routes = Router::new()
            .route("/api/chat.postMessage", post(post_message))
            .route("/hooks/{key}/{name}", post(hook))
            .with_state(places.clone());
        let server = Task::spawn(async { axum::serve(listener, routes).await.unwrap_or_default() });
        Ok(Self { url, places, _server: server })
    }

    pub fn set(&self, place: &str, mood: Mood) {
        lock(&self.places).entry(place.to_owned()).or_default().mood = mood;
    }

    pub fn calls(&self, place: &str) -> Vec<Call> {
        lock(&self.places).get(place).map(|place| place.calls.clone()).unwrap_or_default()
    }
}

async fn post_message(State(places): State<Places>, headers: HeaderMap, Json(body): Json<Value>) -> Response {
    let channel = body["channel"].as_str().unwrap_or_default().trim_start_matches('#').to_owned();
    let blocks = body["blocks"].as_array().map_or(&[][..], Vec::as_slice);
    slack_error(match headers.get("authorization") {
        None => "not_authed",
        Some(given) if *given != format!("Bearer {TOKEN}") => "invalid_auth",
        _ if channel.is_empty() => "channel_not_found",
        _ if blocks.is_empty() && !body["text"].is_string() => "no_text",
        _ if blocks.len() > 50 || !blocks.iter().all(is_block) => "invalid_blocks",
        _ => return answer(&places, channel, headers, body).await,
    })
}

fn is_block(block: &Value) -> bool {
    let is_text = |object: &Value| {
        let length = object["text"].as_str().map_or(0, |text| text.chars().count());
        let foreign = if object["type"] == "mrkdwn" { "emoji" } else { "verbatim" };
        (object["type"] == "mrkdwn" || object["type"] == "plain_text")
            && (1..=3000).contains(&length)
            && object[foreign].is_null()
    };
    match block["elements"].as_array() {
        Some(texts) => {
            block["type"] == "context" && (1..=10).contains(&texts.len()) && texts.iter().all(is_text)
        }
        None => block["type"] == "section" && is_text(&block["text"]),
    }
}

async fn hook(
    State(places): State<Places>,
    Path((_, name)): Path<(String, String)>,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Response {
    answer(&places, name, headers, body).await
}

async fn answer(places: &Places, name: String, headers: HeaderMap, body: Value) -> Response {
    let mood = {
        let mut places = lock(places);
        let place = places.entry(name).or_default();
        let mood = place.mood;
        place.calls.push(Call {
            at: Instant::now(),
            headers,
            body,
            was_accepted: matches!(mood, Mood::Willing),
        });
        if matches!(mood, Mood::Limited(_)) {
            place.mood = Mood::Willing;
        }
        mood
    };
    match mood {
        Mood::Willing => Json(json!({"ok": true, "channel": "C1", "ts": "1.000001"})).into_response(),
        Mood::Silent => std::future::pending().await,
        Mood::Status(code) => StatusCode::from_u16(code).unwrap_or_default().into_response(),
        Mood::Limited(seconds) => {
            let header = [("retry-after", seconds.to_string())];
            (StatusCode::TOO_MANY_REQUESTS, header, slack_error("ratelimited")).into_response()
        }
        Mood::SlackError(error) => slack_error(error),
        Mood::Redirecting => {
            (StatusCode::TEMPORARY_REDIRECT, [("location", "/hooks/any/elsewhere")]).into_response()
        }
    }
}

fn slack_error(error: &str) -> Response {
    Json(json!({"ok": false, "error": error})).into_response()
}
