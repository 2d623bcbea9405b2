//! Requests through a proxy. Every address here is on loopback; the guard's own tests cover metadata addresses.

use super::*;

fn through(proxy: &Server, none_for: &str, allowed: &str) -> Http {
    let address = format!("http://user:word@localhost:{}", proxy.address.port());
    let proxies = Proxies { http: address.clone(), https: address, none_for: none_for.to_owned() };
    Http::new(allowed.parse().unwrap(), &[], &proxies).unwrap()
}

#[tokio::test]
async fn requests_go_through_the_proxy_unless_their_host_is_exempt() {
    let proxy = Server::start(|seen| {
        if seen.line.starts_with("CONNECT") {
            StatusCode::FORBIDDEN.into_response()
        } else {
            "proxy".into_response()
        }
    });
    let server = Server::start(|_| "direct");
    // The allow-list need not name the proxy.
    let http = through(&proxy, "other.test", "127.0.0.1");
    assert_eq!(get(&http, &server.url, "").await, text("proxy"));
    assert_fails(
        get(&http, &format!("https://{}", server.address), "").await,
        "through the proxy, no tunnel",
    );
    assert_eq!(get(&through(&proxy, "other.test, 127.0.0.0/8", ""), &server.url, "").await, text("direct"));

    let [plain, tunnel] = &proxy.seen()[..] else { panic!("{:?}", proxy.seen()) };
    assert_eq!(
        [&plain.line, &tunnel.line],
        [&format!("GET {}/", server.url), &format!("CONNECT {}", server.address)]
    );
    assert_eq!([plain, tunnel].map(|it| it.header("proxy-authorization")), ["Basic dXNlcjp3b3Jk"; 2]);
    let [direct] = &server.seen()[..] else { panic!("{:?}", server.seen()) };
    assert_eq!(direct.header("proxy-authorization"), "");
}

#[tokio::test]
async fn the_proxy_is_not_asked_for_what_the_guard_refuses() {
    let closed = Server::start(|_| "closed");
    let by_name = format!("http://localhost:{}", closed.address.port());
    let target = by_name.clone();
    let proxy = Server::start(move |_| Redirect::to(&target));

    // Only a look-up shows that the name lies outside this list.
    let http = through(&proxy, "", "127.0.0.2");
    for url in [&closed.url, &by_name, &by_name.replace("http:", "https:")] {
        assert_fails(get(&http, url, "").await, "--allow-hosts");
    }
    assert!(proxy.seen().is_empty());

    assert_fails(
        get(&http, &format!("http://127.0.0.2:{}", closed.address.port()), "").await,
        "--allow-hosts",
    );
    assert_eq!((proxy.seen().len(), closed.seen().len()), (1, 0));
}

#[test]
fn a_bad_proxy_is_named_without_its_password() {
    let proxies = Proxies { https: "socks5://user:word@localhost".to_owned(), ..Proxies::default() };
    let error = format!("{:#}", proxies.all().unwrap_err());
    assert!(error.starts_with("HTTPS_PROXY is no HTTP proxy") && !error.contains("word"), "{error}");
    assert_eq!(Proxies { http: "localhost:3128".to_owned(), ..Proxies::default() }.all().unwrap().len(), 1);
}
