//! What Istio adds to an API server: CRDs that accept nearly anything, and a webhook that does not.

use std::{
    fs,
    net::{Ipv4Addr, TcpListener},
};

use anyhow::Result;
use axum::{Json, Router, routing::post};
use axum_server::tls_rustls::RustlsConfig;
use k8s_openapi::ByteString;
use serde::Deserialize;
use serde_json::{Value, json};
use sluice_resources::Kind;

use super::ControlPlane;
use crate::{
    background::{Task, block_on},
    wait,
};

const GROUP: &str = "networking.istio.io";

pub fn crds() -> Vec<Value> {
    vec![crd("VirtualService", "vs"), crd("DestinationRule", "dr")]
}

pub(crate) fn crd(kind: &str, short_name: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    // Typed, so that a server-side apply merges as it does under Istio's own CRDs.
    let schema = json!({"type": "object", "properties": {"spec": anything, "status": anything}});
    let versions = ["v1", "v1beta1", "v1alpha3"].map(|version| {
        json!({
            "name": version,
            "served": true,
            "storage": version == "v1",
            "schema": {"openAPIV3Schema": schema},
            "subresources": {"status": {}},
        })
    });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{GROUP}")},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural, "shortNames": [short_name]},
            "versions": versions,
        },
    })
}

/// Serves Istio's admission rules in front of the API server, until the task is dropped.
pub(super) fn serve_webhook(plane: &ControlPlane) -> Result<Task> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    listener.set_nonblocking(true)?;
    register_webhook(plane, &format!("https://{}/validate", listener.local_addr()?))?;
    let server = block_on(async {
        let tls = RustlsConfig::from_pem_file(&plane.certificate.file, &plane.certificate.key_file).await?;
        axum_server::from_tcp_rustls(listener, tls)
    })?;
    Ok(Task::spawn(async {
        let routes = Router::new().route("/validate", post(review));
        if let Err(error) = server.serve(routes.into_make_service()).await {
            eprintln!("The webhook stopped: {error}");
        }
    }))
}

async fn review(Json(review): Json<Value>) -> Json<Value> {
    let request = &review["request"];
    let verdict = Kind::deserialize(&request["kind"]["kind"])
        .map_err(|error| error.to_string())
        .and_then(|kind| sluice_rules::admission::check(kind, &request["object"]));
    let mut response = json!({"uid": request["uid"], "allowed": verdict.is_ok()});
    if let Err(fault) = verdict {
        response["status"] = json!({"message": format!("configuration is invalid: {fault}")});
    }
    Json(json!({"apiVersion": review["apiVersion"], "kind": "AdmissionReview", "response": response}))
}

/// Puts the webhook at `url`, which must serve the cluster's certificate, in front of Istio's objects.
pub fn register_webhook(plane: &ControlPlane, url: &str) -> Result<()> {
    let authority = ByteString(fs::read(&plane.certificate.file)?);
    plane.api.apply(&json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "istio-validator"},
        "webhooks": [{
            "name": "validation.istio.io",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": "Fail",
            "timeoutSeconds": 30,
            "clientConfig": {"url": url, "caBundle": authority},
            "rules": [{
                "operations": ["CREATE", "UPDATE"],
                "apiGroups": [GROUP],
                "apiVersions": ["*"],
                "resources": ["virtualservices", "destinationrules"],
            }],
        }],
    }))?;
    Ok(())
}

/// The API server takes a moment to heed a new webhook, and a run without one would prove little.
pub fn wait_for_webhook(plane: &ControlPlane) -> Result<()> {
    let nowhere = |host| json!({"destination": {"host": host}, "weight": 0});
    let bad = json!({
        "apiVersion": format!("{GROUP}/v1beta1"),
        "kind": "VirtualService",
        "metadata": {"name": "bad", "namespace": "default"},
        "spec": {"hosts": ["web"], "http": [{"route": [nowhere("a"), nowhere("b")]}]},
    });
    wait::until("the webhook to refuse a total weight of 0", || {
        Ok(plane
            .api
            .try_out(&bad)
            .is_err_and(|error| format!("{error:#}").contains("destination weight = 0")))
    })
}
