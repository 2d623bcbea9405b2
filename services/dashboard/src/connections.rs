//! Accepts clients. Unlike `axum::serve`, it bounds their number, their headers and their silence.

use std::{convert::Infallible, time::Duration};

use axum::{Router, serve::Listener};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{net::TcpListener, task::JoinSet};

/// Beyond those of the streams, so that acts get through however many pages are live.
const SPARE_CONNECTIONS: usize = 400;

/// A token that lists many groups has several kilobytes, and a proxy's cookies as many again.
const MOST_HEADER_BYTES: usize = 64 * 1024;

/// It also closes an idle connection.
const HEADER_TIMEOUT: Duration = Duration::from_secs(15);

pub async fn serve(mut listener: TcpListener, routes: Router, most_streams: u16) -> Infallible {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT).max_header_size(MOST_HEADER_BYTES);
    let mut open = JoinSet::new();
    loop {
        let has_room = open.len() < usize::from(most_streams) + SPARE_CONNECTIONS;
        tokio::select! {
            // axum's `accept` outlasts errors, such as a lack of file descriptors.
            (socket, _) = Listener::accept(&mut listener), if has_room => {
                let service = TowerToHyperService::new(routes.clone());
                open.spawn(http.serve_connection(TokioIo::new(socket), service));
            }
            // How a client ends its connection is its own affair.
            Some(_) = open.join_next() => {}
        }
    }
}
