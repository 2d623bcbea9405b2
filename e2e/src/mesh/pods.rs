//! The application in every simulated pod: it answers any request with its name and revision, as `web:v2`.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr, TcpListener},
};

use axum::Router;
use axum_server::Handle;
use k8s_openapi::api::core::v1::Pod;

use crate::node::ContainerRuntime;

/// The examples' `targetPort`.
const PORT: u16 = 8080;

pub struct Servers;

/// Dropping it cuts open connections too, as the end of a process does.
struct Server(Handle<SocketAddr>);

impl ContainerRuntime for Servers {
    fn start(&self, pod: &Pod, address: Ipv4Addr) -> Box<dyn Send> {
        let container = pod.spec.as_ref().and_then(|spec| spec.containers.first());
        let revision = container.and_then(|container| {
            Some(format!("{}:{}", container.name, container.image.as_ref()?.rsplit(':').next()?))
        });
        let server = Server(Handle::new());
        if let Err(error) = server.serve(address, revision.unwrap_or_default()) {
            eprintln!("The pod at {address} cannot listen, so its requests will fail: {error}");
        }
        Box::new(server)
    }
}

impl Server {
    /// Listens before it returns, and so before the pod is reported as ready.
    fn serve(&self, address: Ipv4Addr, revision: String) -> io::Result<()> {
        let listener = TcpListener::bind((address, PORT))?;
        listener.set_nonblocking(true)?;
        let application = Router::new().fallback(async move || revision).into_make_service();
        tokio::spawn(axum_server::from_tcp(listener)?.handle(self.0.clone()).serve(application));
        Ok(())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0.shutdown();
    }
}
