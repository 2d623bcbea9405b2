//! The routes under `/api`. `web/types.d.ts` describes what they send.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{
        DefaultBodyLimit, Path, Query, State,
        rejection::{JsonRejection, QueryRejection},
    },
    http::StatusCode,
    response::Response,
    routing::{get, post},
};
use serde::Deserialize;
use serde_json::{Value, json};
use sluice_client::{Act, Diff, Done, Resource};
use sluice_resources::Key;
use tracing::info;

use crate::{Dashboard, access::AsUser, failure::Failure, fleet, release};

const MOST_BODY_BYTES: usize = 4096;

type Shared = State<Arc<Dashboard>>;

pub fn routes() -> Router<Arc<Dashboard>> {
    Router::new()
        .route("/api/session", get(session))
        .route("/api/rollouts", get(follow_fleet))
        .route("/api/rollouts/{namespace}/{name}", get(follow_release))
        .route("/api/rollouts/{namespace}/{name}/diff", get(diff))
        .route("/api/rollouts/{namespace}/{name}/acts", post(act))
        .layer(DefaultBodyLimit::max(MOST_BODY_BYTES))
}

async fn session(State(dashboard): Shared, AsUser(cluster): AsUser) -> Result<Json<Value>, Failure> {
    let (user, settings) = (cluster.user().await?, &dashboard.settings);
    let namespaces = cluster.own_namespaces(&user).await;
    // The configured namespace is of no use to a user who may not list Rollouts there.
    let namespace = match (settings.namespace.as_deref(), &namespaces) {
        (Some(name), Some(_)) if cluster.try_listing(Resource::ROLLOUT, Some(name)).await.is_err() => None,
        (name, _) => name,
    };
    let name = &settings.cluster_name;
    Ok(Json(json!({"user": user, "cluster": name, "namespace": namespace, "namespaces": namespaces})))
}

#[derive(Deserialize)]
struct Scope {
    namespace: Option<String>,
}

// Rights are checked before a stream opens, so a refusal gets its own HTTP status and takes up no stream.
async fn follow_fleet(
    State(dashboard): Shared,
    AsUser(cluster): AsUser,
    Query(scope): Query<Scope>,
) -> Result<Response, Failure> {
    let namespace = scope.namespace.filter(|name| !name.is_empty());
    namespace.as_deref().map(checked).transpose()?;
    cluster.try_listing(Resource::ROLLOUT, namespace.as_deref()).await?;
    dashboard.streams.open(|page| fleet::follow(cluster, namespace, page))
}

async fn follow_release(
    State(dashboard): Shared,
    AsUser(cluster): AsUser,
    Path((namespace, name)): Path<(String, String)>,
) -> Result<Response, Failure> {
    let (key, traces) = (Key::new(checked(&namespace)?, &name), dashboard.settings.trace_url.clone());
    cluster.get(Resource::ROLLOUT, &key).await?;
    dashboard.streams.open(|page| release::follow(cluster, key, traces, page))
}

#[derive(Deserialize)]
struct Revisions {
    from: Option<u64>,
    to: Option<u64>,
}

async fn diff(
    AsUser(cluster): AsUser,
    Path((namespace, name)): Path<(String, String)>,
    revisions: Result<Query<Revisions>, QueryRejection>,
) -> Result<Json<Diff>, Failure> {
    let Query(Revisions { from, to }) = revisions.map_err(|it| Failure::new(it.status(), it.body_text()))?;
    Ok(Json(cluster.diff(&Key::new(checked(&namespace)?, &name), from, to).await?))
}

#[derive(Deserialize)]
struct ActBody {
    #[serde(flatten)]
    act: Act,
    reason: Option<String>,
}

/// It takes JSON only, which no browser sends to another site without asking that site first.
async fn act(
    State(dashboard): Shared,
    AsUser(cluster): AsUser,
    Path((namespace, name)): Path<(String, String)>,
    body: Result<Json<ActBody>, JsonRejection>,
) -> Result<Json<Done>, Failure> {
    let (key, Json(ActBody { act, reason })) = (Key::new(checked(&namespace)?, &name), body?);
    // An act may take two writes, and must not stop between them because its page was closed.
    let work = tokio::spawn(async move {
        let result = cluster.carry_out(&key, &act, reason.as_deref()).await.map_err(Failure::from);
        let (act, outcome) = (name_of(&act), outcome_of(&result));
        dashboard.metrics.acts.with_label_values(&[act, outcome]).inc();
        info!(rollout = key.to_string(), act, outcome, "a user asked for an act");
        result
    });
    work.await.map_err(|error| Failure::new(StatusCode::INTERNAL_SERVER_ERROR, error))?.map(Json)
}

/// The API server's answer to a namespace such as `shop/web` would read as a missing CRD.
fn checked(namespace: &str) -> Result<&str, Failure> {
    let is_name = namespace.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    is_name.then_some(namespace).ok_or_else(|| {
        let message = format!("no namespace can have the name {namespace:?}; names are of a-z, 0-9 and '-'");
        Failure::new(StatusCode::BAD_REQUEST, message)
    })
}

fn name_of(act: &Act) -> &'static str {
    match act {
        Act::Promote { full: false, .. } => "promote",
        Act::Promote { full: true, .. } => "promote_full",
        Act::Abort => "abort",
        Act::Retry { .. } => "retry",
        Act::Undo { .. } => "undo",
    }
}

fn outcome_of(result: &Result<Done, Failure>) -> &'static str {
    match result {
        Ok(Done { changed: true, .. }) => "done",
        Ok(_) => "unchanged",
        Err(failure) if failure.status.is_client_error() => "refused",
        Err(_) => "failed",
    }
}
