//! The state of a running notifier.

use crate::{
    cluster::Cluster, http::Http, metrics::Metrics, options::Options, scope::Scope, store::Store,
    warnings::Warnings,
};

/// What the two loops share.
pub struct Notifier {
    pub options: Options,
    pub scope: Scope,
    pub store: Store,
    pub cluster: Cluster,
    pub warnings: Warnings,
    pub http: Http,
    pub metrics: Metrics,
}
