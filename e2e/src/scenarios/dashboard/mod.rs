//! The dashboard: its `pages` in Chromium, what they show of `trouble` and of the `record`, and its `api` as a
//! program sees it.

mod api;
mod browsing;
mod pages;
mod record;
mod trouble;

use crate::suite::Scenario;

pub fn all() -> Vec<Scenario> {
    [pages::all(), trouble::all(), record::all(), api::all()].concat()
}
