//! What the dashboard's scenarios share.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, Result};
use axum::Router;
use serde_json::json;
use tokio::net::TcpListener;

use crate::{
    background::{Task, block_on},
    browser::Browser,
    scene::Scene,
};

pub const READ: &[&str] = &["get", "list", "watch"];
pub const STEER: &[&str] = &["get", "list", "watch", "patch"];

pub fn browse(s: &Scene, url: &str) -> Result<Browser> {
    let browser = Browser::start(&s.cluster.plane.run, s.namespace())?;
    browser.open(url)?;
    Ok(browser)
}

/// Presses an act's button, and confirms a question that holds `effect`.
pub fn confirm(browser: &Browser, offer: &str, effect: &str) -> Result<()> {
    browser.click(&format!("[data-offer={offer}]"))?;
    browser.shows("dialog", &[effect])?;
    browser.click("#confirm")
}

pub fn fits_a_phone(browser: &Browser) -> Result<()> {
    browser.resize(360, 740)?;
    let excess = "const page = document.documentElement; return page.scrollWidth - page.clientWidth";
    assert!(browser.evaluate(excess, json!([]))?.as_i64().context("no width")? <= 0);
    browser.resize(1280, 1000)
}

/// Serves on loopback for as long as the task lasts.
pub fn serve(routes: Router) -> Result<(SocketAddr, Task)> {
    let listener = block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
    Ok((listener.local_addr()?, Task::spawn(async { drop(axum::serve(listener, routes).await) })))
}
