//! Reading Secrets from an API server that is in trouble.

use sluice_resources::SecretKeyRef;

use super::*;
use crate::cluster::Cluster;

/// The server answers once with `code`, and then with the Secret.
async fn read_after(code: u16) -> Result<Vec<String>, String> {
    rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
    let trouble = Arc::new(Mutex::new(Some(code)));
    let server = Server::start(move |_| match trouble.lock().unwrap().take() {
        Some(code) => {
            let status = json!({"kind": "Status", "status": "Failure", "code": code, "message": "not now"});
            (StatusCode::from_u16(code).unwrap(), status.to_string())
        }
        None => (StatusCode::OK, json!({"metadata": {}, "data": {"k": "b3Blbg=="}}).to_string()),
    });
    let mut config = kube::Config::new(server.url.parse().unwrap());
    config.default_retry = false;
    let wanted = [SecretKeyRef { name: "login".to_owned(), key: "k".to_owned() }];
    Cluster(config.try_into().unwrap()).secrets("shop", &wanted).await
}

#[tokio::test]
async fn a_busy_api_server_is_waited_for_but_a_refusal_is_an_error() {
    let (busy, broken, refused) = tokio::join!(read_after(429), read_after(503), read_after(403));
    assert_eq!([busy, broken], [Ok(vec!["open".to_owned()]), Ok(vec!["open".to_owned()])]);
    assert_fails(refused, "Secret shop/login cannot be read: not now");
}
