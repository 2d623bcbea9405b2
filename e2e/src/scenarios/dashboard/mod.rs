//! The dashboard: its `pages` in Chromium, and its `api` as a program sees it.

mod api;
mod pages;

use crate::suite::Scenario;

pub fn all() -> Vec<Scenario> {
    [pages::all(), api::all()].concat()
}

const READ: &[&str] = &["get", "list", "watch"];
const STEER: &[&str] = &["get", "list", "watch", "patch"];
