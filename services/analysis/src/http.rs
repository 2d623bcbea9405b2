//! One call to a provider, with its redirects. No error names a URL or a host, as those may come from a Secret.

use std::{error::Error, io, iter, time::Duration};

use reqwest::{
    Certificate, Client, Method, Request, RequestBuilder, Response, StatusCode,
    header::{AUTHORIZATION, CONTENT_TYPE, LOCATION},
    redirect,
};
use sluice_resources::MASK;
use url::Url;

use crate::guard::{Guard, Refusal};

pub const MOST_REPLY_BYTES: usize = 4 << 20;
const MOST_REDIRECTS: usize = 5;

pub struct Http {
    guard: Guard,
    verifying: Client,
    trusting: Client,
}

pub struct Reply {
    pub status: StatusCode,
    pub body: String,
}

impl Http {
    pub fn new(guard: Guard, authorities: &[Certificate]) -> reqwest::Result<Self> {
        let client = || {
            Client::builder()
                .user_agent(concat!("sluice-analysis/", env!("CARGO_PKG_VERSION")))
                .dns_resolver(guard.clone())
                // A proxy would look names up out of the guard's sight.
                .no_proxy()
                .redirect(redirect::Policy::none())
                // A connection that the server closes as it is reused would count against the release.
                .pool_max_idle_per_host(0)
        };
        let verifying = client().tls_certs_merge(authorities.iter().cloned()).build()?;
        let trusting = client().tls_danger_accept_invalid_certs(true).build()?;
        Ok(Self { guard, verifying, trusting })
    }

    pub fn request(&self, method: Method, url: Url, insecure: bool) -> RequestBuilder {
        if insecure { &self.trusting } else { &self.verifying }.request(method, url)
    }

    pub async fn send(&self, request: RequestBuilder) -> Result<Reply, String> {
        let (client, request) = request.build_split();
        let mut request = request.map_err(describe)?;
        let login = request.headers().get(AUTHORIZATION).and_then(|it| it.to_str().ok()).map(String::from);
        for _ in 0..=MOST_REDIRECTS {
            self.guard.check_url(request.url()).map_err(|refusal| refusal.to_string())?;
            let sent = request.try_clone().ok_or("the request cannot be repeated")?;
            let response = client.execute(sent).await.map_err(describe)?;
            match response.headers().get(LOCATION).filter(|_| response.status().is_redirection()) {
                Some(place) => {
                    redirect(&mut request, response.status(), &String::from_utf8_lossy(place.as_bytes()))?
                }
                None => return read(response, login).await,
            }
        }
        Err(format!("the endpoint redirects more than {MOST_REDIRECTS} times; give the final address"))
    }
}

/// The limit is on the whole measurement: logging in, redirects and reading the reply.
pub async fn within<T>(
    seconds: u64,
    field: &str,
    work: impl Future<Output = Result<T, String>>,
) -> Result<T, String> {
    let late = |_| format!("the endpoint did not answer within {seconds}s; raise {field} if it needs longer");
    tokio::time::timeout(Duration::from_secs(seconds), work).await.map_err(late)?
}

pub fn address(field: &str, text: &str) -> Result<Url, String> {
    let url = Url::parse(text).ok().filter(is_http);
    url.ok_or_else(|| format!("{field} is no URL; write one such as http://name.namespace:9090"))
}

fn is_http(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

/// Headers and bodies hold credentials, so they go only to the server that they were written for.
fn redirect(request: &mut Request, status: StatusCode, place: &str) -> Result<(), String> {
    let from = request.url();
    let to = from.join(place).ok().filter(is_http).ok_or("the endpoint redirects to what is no HTTP URL")?;
    let is_upgrade = to.host() == from.host() && to.scheme() == "https" && to.port().is_none();
    let is_same_server = to.origin() == from.origin() || is_upgrade;
    if !matches!(status, StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT) {
        *request.method_mut() = Method::GET;
        *request.body_mut() = None;
        request.headers_mut().remove(CONTENT_TYPE);
    }
    if !is_same_server {
        if request.body().is_some() {
            return Err(
                "the endpoint redirects the request's body to another server; give that address".into()
            );
        }
        request.headers_mut().clear();
    }
    *request.url_mut() = to;
    Ok(())
}

/// `login` is made from a Secret in a way that the planner's masking would not recognise.
async fn read(mut response: Response, login: Option<String>) -> Result<Reply, String> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(describe)? {
        if bytes.len() + chunk.len() > MOST_REPLY_BYTES {
            return Err(format!("the reply is larger than {} MiB; ask for less", MOST_REPLY_BYTES >> 20));
        }
        bytes.extend_from_slice(&chunk);
    }
    let body = String::from_utf8_lossy(&bytes);
    let body = match login.as_deref().and_then(credential) {
        Some(credential) => body.replace(credential, MASK),
        None => body.into_owned(),
    };
    Ok(Reply { status: response.status(), body })
}

/// What follows the scheme, unless that is short enough to occur in a reply by chance.
fn credential(login: &str) -> Option<&str> {
    let (_, bare) = login.split_once(' ')?;
    Some(if bare.len() < 8 { login } else { bare })
}

fn describe(error: reqwest::Error) -> String {
    let causes = || iter::successors(error.source(), |cause| (*cause).source());
    if let Some(refusal) = causes().find_map(|cause| cause.downcast_ref::<Refusal>()) {
        return refusal.to_string();
    }
    let mentions = |word| causes().any(|cause| cause.to_string().contains(word));
    match causes().find_map(|cause| cause.downcast_ref::<io::Error>()).map(io::Error::kind) {
        _ if error.is_builder() => "the URL or a header holds a character that HTTP does not allow".into(),
        _ if mentions("certificate") => {
            "the endpoint's TLS certificate is not trusted, or not for this name; \
            an operator can add its authority with sluice-analysis --provider-ca"
                .into()
        }
        _ if mentions("dns error") => "the endpoint's host name does not resolve".into(),
        Some(io::ErrorKind::InvalidData | io::ErrorKind::Other) if error.is_connect() => {
            "the TLS handshake failed; check that the endpoint speaks https".into()
        }
        Some(kind) => format!("the request failed: {kind}"),
        None => "the connection broke".into(),
    }
}
