//! The CustomResourceDefinitions of templates and runs.

use serde_json::{Value, json};

use crate::crd_schema::{
    boolean, definition, free_form, int, int_or_string, list, map, object, pod_metadata, string, time,
};

pub(crate) fn analysis_crds() -> [Value; 3] {
    let includes = list(object([("templateName", string()), ("clusterScope", boolean())]));
    let template = resource(spec([("templates", includes)]));
    let mut cluster_template = definition("ClusterAnalysisTemplate", "cat", template.clone());
    cluster_template["spec"]["scope"] = json!("Cluster");

    let ttl = object([("secondsAfterCompletion secondsAfterSuccess secondsAfterFailure", int())]);
    let mut run = resource(requiring("metrics", spec([("terminate", boolean()), ("ttlStrategy", ttl)])));
    // Argo's clients write a run's status on the run itself, so it is no subresource.
    run["properties"]["status"] = status();
    let mut run = definition("AnalysisRun", "ar", run);
    run["spec"]["versions"][0]["additionalPrinterColumns"] = json!([
        {"name": "Status", "type": "string", "jsonPath": ".status.phase"},
        {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
        {"name": "Message", "type": "string", "jsonPath": ".status.message", "priority": 1},
    ]);
    [run, definition("AnalysisTemplate", "at", template), cluster_template]
}

fn resource(spec: Value) -> Value {
    let fields = [("apiVersion kind", string()), ("metadata", json!({"type": "object"})), ("spec", spec)];
    requiring("spec", object(fields))
}

fn spec<const N: usize>(own_fields: [(&str, Value); N]) -> Value {
    let source = object([
        ("secretKeyRef", requiring("name key", object([("name key", string())]))),
        ("fieldRef", requiring("fieldPath", object([("fieldPath", string())]))),
    ]);
    let retention = object([("metricName", string()), ("limit", int())]);
    let mut spec = object([
        ("metrics", list(metric())),
        ("args", list(requiring("name", object([("name value", string()), ("valueFrom", source)])))),
        ("dryRun", list(requiring("metricName", object([("metricName", string())])))),
        ("measurementRetention", list(requiring("metricName limit", retention))),
    ]);
    for (name, schema) in own_fields {
        spec["properties"][name] = schema;
    }
    spec
}

fn metric() -> Value {
    let metric = object([
        ("name interval initialDelay successCondition failureCondition", string()),
        (
            "count failureLimit inconclusiveLimit consecutiveErrorLimit consecutiveSuccessLimit",
            int_or_string(),
        ),
        ("provider", provider()),
    ]);
    requiring("name provider", metric)
}

fn provider() -> Value {
    let seconds = || json!({"type": "integer", "format": "int64"});
    let headers = list(requiring("key value", object([("key value", string())])));
    let authentication = object([
        ("basicAuth", object([("username password", string())])),
        ("oauth2", object([("tokenUrl clientId clientSecret", string()), ("scopes", list(string()))])),
        ("sigv4", free_form()),
    ]);
    let prometheus = object([
        ("address query", string()),
        ("timeout", seconds()),
        ("insecure", boolean()),
        ("headers", headers.clone()),
        ("rangeQuery", object([("start end step", string())])),
        ("authentication", authentication.clone()),
    ]);
    let web = object([
        ("url method body jsonPath", string()),
        ("jsonBody", json!({"x-kubernetes-preserve-unknown-fields": true})),
        ("timeoutSeconds", seconds()),
        ("insecure", boolean()),
        ("headers", headers),
        ("authentication", authentication),
    ]);
    object([
        ("prometheus", prometheus),
        ("web", requiring("url", web)),
        ("job", requiring("spec", object([("metadata", pod_metadata()), ("spec", free_form())]))),
        ("cloudWatch datadog graphite influxdb kayenta newRelic plugin skywalking wavefront", free_form()),
    ])
}

fn status() -> Value {
    let measurement = object([
        ("phase message value", string()),
        ("startedAt finishedAt resumeAt", time()),
        ("metadata", map(string())),
    ]);
    let result = object([
        ("name phase message", string()),
        ("count successful failed inconclusive error consecutiveError consecutiveSuccess", int()),
        ("dryRun", boolean()),
        ("metadata", map(string())),
        ("measurements", list(measurement)),
    ]);
    object([
        ("phase message", string()),
        ("startedAt completedAt", time()),
        ("runSummary dryRunSummary", object([("count successful failed inconclusive error", int())])),
        ("metricResults", list(result)),
    ])
}

fn requiring(names: &str, mut schema: Value) -> Value {
    schema["required"] = names.split(' ').collect();
    schema
}
