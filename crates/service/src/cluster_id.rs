//! An id that distinguishes clusters that share a NATS and have the same `--cluster-name`.

use std::time::Duration;

use k8s_openapi::api::core::v1::Namespace;
use sluice_bus::{Throttle, retry_delay};
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

const TIMEOUT: Duration = Duration::from_secs(5);

/// The UID of the namespace `kube-system`, which lasts as long as the cluster. `None` if we may not read it. Retries
/// until the API server answers.
pub async fn cluster_id(client: &kube::Client) -> Option<String> {
    let (namespaces, complaints) = (kube::Api::<Namespace>::all(client.clone()), Throttle::default());
    let mut failures = 0;
    loop {
        let cause = match timeout(TIMEOUT, namespaces.get("kube-system")).await {
            Ok(Ok(namespace)) => return namespace.metadata.uid,
            Ok(Err(kube::Error::Api(status))) if matches!(status.code, 403 | 404) => {
                info!(
                    "may not read the namespace kube-system, so only --cluster-name tells this cluster from others"
                );
                return None;
            }
            Ok(Err(error)) => error.to_string(),
            Err(elapsed) => elapsed.to_string(),
        };
        if complaints.allows() {
            warn!(cause, "cannot read the namespace kube-system; retrying");
        }
        failures += 1;
        sleep(retry_delay(failures, TIMEOUT)).await;
    }
}
