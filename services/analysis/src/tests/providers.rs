//! Requests, logins, redirects and replies.

use super::*;

#[tokio::test]
async fn a_web_metric_sends_what_it_says_and_reads_json_or_text() {
    let server = Server::start(|seen| match seen.line.as_str() {
        "GET /text" => (StatusCode::OK, "fine"),
        "GET /marked" => (StatusCode::OK, "\u{feff}{\"ok\": 1}"),
        "GET /down" => (StatusCode::SERVICE_UNAVAILABLE, "{}"),
        _ => (StatusCode::OK, r#"{"data": {"ok": true}}"#),
    });
    let (http, url) = (allowing(""), &server.url);
    let headers =
        "headers: [{key: X-Team, value: a}, {key: x-team, value: b}, {key: Content-Type, value: text/plain}]";
    let post = format!("method: post, jsonBody: {{v: null}}, jsonPath: '{{$.data.ok}}', {headers}");
    assert_eq!(get(&http, url, &post).await, one_match("true"));
    assert_eq!(get(&http, url, "method: PUT, body: raw").await, one_match(r#"{"data": {"ok": true}}"#));
    let [post, put] = &server.seen()[..] else { panic!("{:?}", server.seen()) };
    assert_eq!([&post.line, &post.body, &put.line, &put.body], ["POST /", r#"{"v":null}"#, "PUT /", "raw"]);
    assert_eq!(
        ["x-team", "content-type", "traceparent"].map(|it| post.header(it)),
        ["b", "application/json", TRACE]
    );

    assert_eq!(get(&http, &format!("{url}/text"), "").await, text("fine"));
    assert_fails(
        get(&http, &format!("{url}/text"), "jsonPath: '{.ok}'").await,
        "no data: the reply is not JSON",
    );
    assert_eq!(get(&http, &format!("{url}/marked"), "jsonPath: '{.ok}'").await, one_match("1"));
    assert_fails(get(&http, &format!("{url}/down"), "").await, "received non 2xx response code: 503");
    assert_fails(get(&http, url, "jsonPath: '{$.gone}'").await, "no data");
    assert_fails(
        get(&http, url, r#"headers: [{key: a, value: "b\r\nc: d"}]"#).await,
        "headers[0] holds a line break",
    );
    let many = format!("headers: [{}]", "{key: a, value: b},".repeat(101));
    assert_fails(get(&http, url, &many).await, "more than 100 headers");
    assert_fails(get(&http, &server.address.to_string(), "").await, "url is no URL");
}

#[tokio::test]
async fn a_reply_is_bounded_in_size_and_time() {
    let http = allowing("");
    let server = Server::start(|seen| "x".repeat(MOST_REPLY_BYTES + usize::from(seen.line == "GET /over")));
    assert!(get(&http, &server.url, "").await.is_ok());
    assert_fails(get(&http, &format!("{}/over", server.url), "").await, "larger than 4 MiB");

    let list = Server::start(|_| json!({"all": vec![0; 100_000], "sum": 0}).to_string());
    assert_fails(get(&http, &list.url, "").await, "more than 100000 values");
    assert!(get(&http, &list.url, "jsonPath: '{.sum}'").await.is_ok());

    let mute = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let url = format!("http://{}", mute.local_addr().unwrap());
    let both = async { tokio::join!(get(&http, &url, "timeoutSeconds: 1"), query(&url, "timeout: 1", None)) };
    let (web, prometheus) = tokio::time::timeout(Duration::from_secs(60), both).await.unwrap();
    assert_fails(web, "within 1s; raise timeoutSeconds");
    assert_fails(prometheus, "within 1s; raise timeout ");
}

#[tokio::test]
async fn credentials_follow_a_redirect_only_on_the_same_server() {
    let other = Server::start(|_| "other");
    let away = other.url.clone();
    let server = Server::start(move |seen| match seen.line.split_once(' ').unwrap().1 {
        "/near" => Redirect::temporary("/here").into_response(),
        "/away" => Redirect::temporary(&away).into_response(),
        "/round" => Redirect::to("/round").into_response(),
        _ => "here".into_response(),
    });
    let (http, url) = (allowing(""), &server.url);
    let secret = "headers: [{key: X-Key, value: k}], authentication: {basicAuth: {username: u, password: p}}";
    let post = format!("method: POST, body: b, {secret}");

    assert_eq!(get(&http, &format!("{url}/near"), &post).await, redirected("here"));
    let near = &server.seen()[1];
    assert_eq!([&near.line, &near.body, near.header("x-key")], ["POST /here", "b", "k"]);
    assert_eq!(near.header("authorization"), "Basic dTpw");

    assert_fails(get(&http, &format!("{url}/away"), &post).await, "body to another server");
    assert_eq!(get(&http, &format!("{url}/away"), secret).await, redirected("other"));
    let [far] = &other.seen()[..] else { panic!("{:?}", other.seen()) };
    assert_eq!([far.header("x-key"), far.header("authorization")], ["", ""]);
    assert_fails(get(&http, &format!("{url}/round"), "").await, "more than 5 times");
}

/// The guard's own tests show which addresses it refuses. This shows that every way out passes it.
#[tokio::test]
async fn the_guard_judges_urls_names_redirects_and_token_urls() {
    let closed = Server::start(|_| "closed");
    let (by_address, by_name) = (closed.url.clone(), format!("http://localhost:{}", closed.address.port()));
    let open = Server::start(move |_| Redirect::to(&by_address));
    let open_url = format!("http://localhost:{}", open.address.port());
    let oauth2 =
        format!("authentication: {{oauth2: {{tokenUrl: '{}', clientId: a, clientSecret: b}}}}", closed.url);

    let http = allowing("localhost");
    assert_fails(get(&http, &closed.url, "").await, "not in sluice-analysis --allow-hosts");
    assert_fails(get(&http, &open_url, &oauth2).await, "OAuth2 token: the host is not in");
    assert_fails(get(&http, &open_url, "").await, "--allow-hosts");
    assert_fails(get(&allowing("127.0.0.2"), &by_name, "").await, "--allow-hosts");
    assert_eq!((open.seen().len(), closed.seen().len()), (1, 0));

    assert_eq!(get(&allowing("127.0.0.0/8"), &open_url, "").await, redirected("closed"));
}

#[tokio::test]
async fn tls_is_verified_unless_the_metric_says_insecure() {
    rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let tls = RustlsConfig::from_pem(made.cert.pem().into(), made.signing_key.serialize_pem().into());
    let server = Server::start_with(Some(tls.await.unwrap()), |_| "fine");
    let http = allowing("");
    assert_fails(get(&http, &server.url, "").await, "certificate is not trusted");
    assert_eq!(get(&http, &server.url, "insecure: true").await, text("fine"));

    let authority = Certificate::from_pem(made.cert.pem().as_bytes()).unwrap();
    assert_eq!(
        get(&Http::new(Default::default(), &[authority], &Proxies::default()).unwrap(), &server.url, "")
            .await,
        text("fine")
    );

    let plain = Server::start(|_| "plain");
    assert_fails(get(&http, &format!("https://{}", plain.address), "").await, "TLS handshake failed");
}

#[tokio::test]
async fn oauth2_credentials_go_in_the_header_or_else_in_the_body() {
    let server = Server::start(|seen| {
        let is_known = match seen.line.as_str() {
            // The id is `a b` and the secret `c&d`, each escaped.
            "POST /header" => seen.header("authorization") == "Basic YStiOmMlMjZk",
            "POST /body" => seen.body.ends_with("&client_id=a+b&client_secret=c%26d"),
            "POST /never" => false,
            _ => return format!("you are {}", seen.header("authorization")).into_response(),
        };
        if is_known {
            r#"{"access_token": "a-live-token"}"#.into_response()
        } else {
            StatusCode::UNAUTHORIZED.into_response()
        }
    });
    let (http, url) = (allowing(""), &server.url);
    let login = |path| {
        format!(
            "authentication: {{oauth2: {{tokenUrl: '{url}/{path}', clientId: a b, clientSecret: c&d, scopes: [r, w]}}}}"
        )
    };
    for path in ["header", "body"] {
        assert_eq!(get(&http, url, &login(path)).await, text("you are Bearer *****"), "{path}");
        assert_eq!(server.seen().pop().unwrap().header("authorization"), "Bearer a-live-token");
    }
    assert_eq!(server.seen()[0].body, "grant_type=client_credentials&scope=r+w");
    assert_fails(get(&http, url, &login("never")).await, "tokenUrl answered 401");
}

#[tokio::test]
async fn prometheus_is_asked_below_its_prefix_by_post_and_else_by_get() {
    let server = Server::start(|seen| {
        match seen.line.as_str() {
        "POST /old/api/v1/query" => StatusCode::METHOD_NOT_ALLOWED.into_response(),
        "POST /older/api/v1/query" => StatusCode::NOT_IMPLEMENTED.into_response(),
        _ => r#"{"status": "success", "warnings": ["PromQL info: a"], "data": {"resultType": "scalar", "result": [1, "0.5"]}}"#
            .into_response(),
    }
    });
    let [start, end] = [60_000, 120_500].map(|it| Timestamp::from_millisecond(it).unwrap());
    let range = TimeRange { start, end, step: SignedDuration::from_secs(15) };
    let want = Ok(Answer::Reading(Reading::Scalar(0.5), vec!["PromQL info: a".to_owned()]));
    let tenant = "headers: [{key: X-Scope-OrgID, value: shop}]";
    assert_eq!(query(&format!("{}/new/", server.url), tenant, Some(range)).await, want);
    assert_eq!(query(&format!("{}/old", server.url), "", None).await, want);
    assert_eq!(query(&format!("{}/older", server.url), "", None).await, want);

    let [ranged, _, fallback, _, second] = &server.seen()[..] else { panic!("{:?}", server.seen()) };
    assert_eq!([&ranged.line, ranged.header("x-scope-orgid")], ["POST /new/api/v1/query_range", "shop"]);
    assert_eq!(ranged.body, "query=a%2Bb%26c&start=60.000&end=120.500&step=15");
    assert_eq!(fallback.line, "GET /old/api/v1/query?query=a%2Bb%26c");
    assert_eq!(second.line, "GET /older/api/v1/query?query=a%2Bb%26c");
}

#[tokio::test]
async fn what_is_no_list_of_numbers_is_an_error() {
    let data = |kind: &str, result: &str| {
        format!(r#"{{"status": "success", "data": {{"resultType": "{kind}", "result": {result}}}}}"#)
    };
    for (body, want) in [
        ("<html>Sign in</html>".to_owned(), "not that of Prometheus"),
        (r#"{"status": "success"}"#.to_owned(), "not that of Prometheus"),
        (data("vector", r#"[{"value": [1, "many"]}]"#), "not that of Prometheus"),
        (data("vector", r#"[{"histogram": [1, {"count": "2"}]}]"#), "native histogram"),
        (
            data("matrix", &json!([{"values": vec![(1, "1"); 100_001]}]).to_string()),
            "more than 100000 values",
        ),
        (data("string", r#"[1, "a"]"#), "Prometheus metric type not supported"),
    ] {
        assert_fails(query(&Server::start(move |_| body.clone()).url, "", None).await, want);
    }
    assert_fails(query("", "", None).await, "address is not configured");
}
