//! Istio's webhook.

use serde_json::{Value, json};
use sluice_resources::Kind;
use sluice_rules::admission::check;

use crate::history::{primary, to};

fn with_route(patch: Value) -> Result<(), String> {
    let mut route = primary(100, 0);
    json_patch::merge(&mut route, &patch);
    check(Kind::VirtualService, &json!({"spec": {"hosts": ["*.example.test"], "http": [route]}}))
}

fn header(name: &str, matcher: Value) -> Value {
    json!({"match": [{"headers": {name: matcher}}]})
}

#[test]
fn bad_routes_are_refused_in_istios_words() {
    let cases = [
        (primary(0, 0), "configuration is invalid: total destination weight = 0"),
        (primary(5, -5), "2 errors occurred:\n\t* weight -5 < 0"),
        (json!({"route": null}), "HTTP route, redirect or direct_response is required"),
        (json!({"redirect": {"uri": "/"}}), "HTTP route cannot contain both route and redirect"),
        (json!({"delegate": {"name": "x"}}), "root HTTP route primary must not specify route"),
        (json!({"route": [{"weight": 1}]}), "destination is required"),
        (json!({"route": [to("a_b", 1)]}), "subset name is invalid: a_b"),
        (json!({"mirror": {"host": "*"}}), "invalid destination host *"),
        (json!({"mirror": {"host": "a..b"}}), r#"domain name "a..b" invalid (label "" invalid)"#),
        (json!({"mirror": {"host": "a", "port": {}}}), "port number 0 must be in the range 1..65535"),
        (json!({"mirrorPercentage": {"value": 101}}), "max value of 100 (it has 101.000000)"),
        (json!({"mirrors": [{}]}), "destination is required for mirrors"),
        (header("a b", json!({})), "header name a b is not a valid header name"),
        (header("a", json!({"prefix": ""})), r#""headers": prefix string match should not be empty"#),
        (header("a", json!({"regex": "*"})), "missing argument to repetition operator: `*`"),
        (header("a", json!({"regex": "(?=a)"})), "invalid or unsupported Perl syntax: `(?=`"),
        (header("a", json!({"regex": "a".repeat(1025)})), "regex is too large"),
    ];
    for (patch, text) in cases {
        let refusal = with_route(patch).expect_err(text);
        assert!(refusal.contains(text), "{refusal}");
    }
}

#[test]
fn odd_routes_that_istio_takes_pass() {
    let cases = [
        primary(7, 300),
        json!({"route": [to("stable", 0)]}),
        json!({"match": [{}, {"uri": {"prefix": ""}}, {"uri": {"regex": "/users/{id}"}}]}),
        header("User-Agent", json!({"exact": ""})),
        header(":path", json!({})),
    ];
    for patch in cases {
        assert_eq!(with_route(patch.clone()), Ok(()), "{patch}");
    }
}

#[test]
fn subsets_and_sni_hosts_are_checked() {
    let rule = |subsets| (Kind::DestinationRule, json!({"host": "web", "subsets": subsets}));
    let tls = json!([{"match": [{"sniHosts": ["b.test"]}], "route": [to("stable", 100)]}]);
    let cases = [
        (rule(json!([{"name": "a"}, {"name": "a"}])), "duplicate subset names: a"),
        (rule(json!([{"name": "a", "labels": {"k": "-"}}])), r#"invalid tag value: "-""#),
        ((Kind::VirtualService, json!({"hosts": ["a.test"], "tls": tls})), "virtual service hosts: [a.test]"),
        ((Kind::VirtualService, json!({"tls": tls})), "delegate virtual service must have no tls route"),
        ((Kind::VirtualService, json!({"hosts": ["a"]})), "http, tcp or tls must be provided"),
    ];
    for ((kind, spec), text) in cases {
        let refusal = check(kind, &json!({"spec": spec})).expect_err(text);
        assert!(refusal.contains(text), "{refusal}");
    }
}
