//! Keeps other sites from using a visitor's browser against us, and the page from loading anything foreign.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, StatusCode, header::WWW_AUTHENTICATE, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};

use crate::{Access, Dashboard, failure::Failure};

/// Until the answer begins. It ends a request whose body never comes.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);

/// With Trusted Types and no policy for them, the browser refuses every way to turn text into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const HEADERS: [(&str, &str); 5] = [
    ("content-security-policy", POLICY),
    // No proxy may keep one user's answer for another.
    ("cache-control", "no-store"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

pub async fn guard(State(dashboard): State<Arc<Dashboard>>, request: Request, next: Next) -> Response {
    let is_local = matches!(dashboard.settings.access, Access::Own(..));
    let is_api = request.uri().path().starts_with("/api/");
    let mut response = match refusal(request.headers(), is_local, is_api) {
        Some(reason) => Failure::new(StatusCode::FORBIDDEN, reason).into_response(),
        None => tokio::time::timeout(REQUEST_TIMEOUT, next.run(request)).await.unwrap_or_else(|_| {
            Failure::new(StatusCode::GATEWAY_TIMEOUT, "the request took too long").into_response()
        }),
    };
    // The page asks for a token only where one would help.
    if response.status() == StatusCode::UNAUTHORIZED && !is_local {
        response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn refusal(headers: &HeaderMap, is_local: bool, is_api: bool) -> Option<&'static str> {
    let header = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let host = header("host").unwrap_or_default();
    // A site can point a name of its own at 127.0.0.1, and is then its own origin.
    if is_local && !is_loopback(host) {
        return Some("this dashboard answers only to localhost and 127.0.0.1");
    }
    let is_our_origin =
        header("origin").is_none_or(|origin| origin.split_once("://").is_some_and(|(_, from)| from == host));
    let is_ours = match header("sec-fetch-site") {
        // A proxy may have rewritten Host, and the browser knows better.
        Some("same-origin" | "none") => is_our_origin || !is_local,
        Some(_) => false,
        None => is_our_origin,
    };
    (is_api && !is_ours).then_some("the request comes from another site; a proxy must pass Host on unchanged")
}

fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|it| matches!(it.host(), "localhost" | "127.0.0.1" | "[::1]"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_admitted(sent: &str, is_local: bool, is_api: bool) -> bool {
        let names = ["host", "origin", "sec-fetch-site"].into_iter();
        let given = names.zip(sent.split(' ')).filter(|(_, value)| *value != "-");
        let headers = given.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        refusal(&headers, is_local, is_api).is_none()
    }

    #[test]
    fn only_our_own_page_and_programs_reach_the_api() {
        // Host, Origin and Sec-Fetch-Site; then whether they pass locally, and in a cluster.
        let cases = [
            ("127.0.0.1:3100 - -", true, true),
            ("localhost:9000 http://localhost:9000 same-origin", true, true),
            ("[::1]:3100 - none", true, true),
            ("localhost:3100 http://localhost:8080 same-site", false, false),
            ("localhost:3100 http://localhost:8080 -", false, false),
            ("localhost:3100 null -", false, false),
            ("localhost:3100 - cross-site", false, false),
            ("site.example:3100 http://site.example:3100 -", false, true),
            ("localhost.site.example - -", false, true),
            ("localhost:3100 https://proxy.example same-origin", false, true),
            ("- - -", false, true),
        ];
        for (sent, locally, in_a_cluster) in cases {
            assert_eq!(
                [true, false].map(|it| is_admitted(sent, it, true)),
                [locally, in_a_cluster],
                "{sent}"
            );
        }
    }

    #[test]
    fn another_site_may_link_to_the_page() {
        assert!(is_admitted("localhost:3100 - cross-site", true, false));
        assert!(!is_admitted("site.example:3100 - none", true, false));
    }
}
