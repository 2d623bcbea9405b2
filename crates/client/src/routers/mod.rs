//! The list of routers.

mod istio;

use crate::{RouteView, view::routes::Reader};

/// Every router's routes that lead to the Rollout's pods.
pub fn routes(reader: &Reader<'_>) -> Vec<RouteView> {
    istio::routes(reader)
}
