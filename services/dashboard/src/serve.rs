//! Puts the routes together and serves them.

use std::{convert::Infallible, sync::Arc};

use axum::middleware::from_fn_with_state;
use tokio::net::TcpListener;

use crate::{Dashboard, api, assets, connections, guard};

impl Dashboard {
    pub async fn serve(self, listener: TcpListener) -> Infallible {
        let (most_streams, dashboard) = (self.settings.most_streams, Arc::new(self));
        let routes = api::routes().merge(assets::routes());
        let routes = routes.layer(from_fn_with_state(dashboard.clone(), guard::guard)).with_state(dashboard);
        connections::serve(listener, routes, most_streams).await
    }
}
