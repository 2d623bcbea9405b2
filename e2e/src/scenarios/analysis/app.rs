//! Plays the application's pods, which count their requests for Prometheus.
//!
//! Between two scrapes each revision gets the share of the load that the VirtualService gives it.

use std::{
    collections::BTreeMap,
    net::{Ipv4Addr, SocketAddr},
    sync::{Arc, Mutex},
};

use anyhow::Result;
use axum::{Router, routing::get};
use sluice_resources::keys;
use tokio::net::TcpListener;

use super::text;
use crate::{
    background::{Task, block_on, lock},
    history::View,
    scene::Scene,
};

pub struct App {
    pub address: SocketAddr,
    state: Arc<Mutex<State>>,
    _server: Task,
}

#[derive(Default)]
struct State {
    /// Requests from one scrape to the next.
    load: i64,
    /// A revision, and the percentage of its requests that fail.
    sick: Option<(&'static str, i64)>,
    /// By pod template hash and status code.
    requests: BTreeMap<(String, u16), i64>,
}

impl App {
    pub fn start(scene: &Scene, load: i64) -> Result<Self> {
        let listener = block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
        let (address, state) =
            (listener.local_addr()?, Arc::new(Mutex::new(State { load, ..State::default() })));
        let (scene, shared) = (scene.clone(), state.clone());
        let page = async move || {
            let view = tokio::task::block_in_place(|| scene.view());
            view.map(|view| lock(&shared).scrape(&view)).map_err(|_| http::StatusCode::INTERNAL_SERVER_ERROR)
        };
        let server = Task::spawn(async {
            if let Err(error) = axum::serve(listener, Router::new().route("/metrics", get(page))).await {
                eprintln!("The application stopped: {error}");
            }
        });
        Ok(Self { address, state, _server: server })
    }

    /// From now on a further 5% of the revision's requests fail with every scrape.
    pub fn sicken(&self, tag: &'static str) {
        lock(&self.state).sick = Some((tag, 0));
    }

    pub fn heal(&self) {
        lock(&self.state).sick = None;
    }
}

impl State {
    fn scrape(&mut self, now: &View) -> String {
        if let Some((_, percent)) = &mut self.sick {
            *percent = (*percent + 5).min(100);
        }
        for (tag, weight) in now.targets().into_iter().zip(now.weights()) {
            let Some(tag) = tag else { continue };
            let hash = text(&now.replica_set(tag)["metadata"]["labels"][keys::POD_HASH]);
            let all = self.load * weight / 100;
            let failed =
                self.sick.filter(|(sick, _)| *sick == tag).map_or(0, |(_, percent)| all * percent / 100);
            *self.requests.entry((hash.to_owned(), 200)).or_default() += all - failed;
            if failed > 0 {
                *self.requests.entry((hash.to_owned(), 500)).or_default() += failed;
            }
        }
        let lines = self.requests.iter().map(|((hash, code), count)| {
            format!("http_requests_total{{app=\"web\",rollouts_pod_template_hash=\"{hash}\",code=\"{code}\"}} {count}\n")
        });
        lines.collect()
    }
}
