//! The dashboard: its `pages` in Chromium, and its `api` as a program sees it.

mod api;
mod pages;
mod verbs;

use self::verbs::{READ, STEER};
use crate::suite::Scenario;

pub fn all() -> Vec<Scenario> {
    [pages::all(), api::all()].concat()
}
