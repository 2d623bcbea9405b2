//! The headers and the login that each request of one measurement carries.

use reqwest::{
    Method, RequestBuilder,
    header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
};
use serde_json::Value;
use sluice_resources::{Authentication, BasicAuth, HttpHeader, OAuth2};
use url::{Url, form_urlencoded};

use crate::{exchange::Exchange, http};

pub const FORM: &str = "application/x-www-form-urlencoded";

const MOST_HEADERS: usize = 100;

/// It lasts for one measurement, so no credential outlives that.
pub struct Session<'a> {
    pub exchange: Exchange<'a>,
    headers: HeaderMap,
    login: Login<'a>,
}

enum Login<'a> {
    None,
    Basic(&'a BasicAuth),
    Bearer(String),
}

impl<'a> Session<'a> {
    pub async fn open(
        mut exchange: Exchange<'a>,
        written: &[HttpHeader],
        authentication: &'a Authentication,
        trace: &str,
    ) -> Result<Self, String> {
        if written.len() > MOST_HEADERS {
            return Err(format!("there are more than {MOST_HEADERS} headers; remove some"));
        }
        let mut headers = HeaderMap::new();
        headers.extend(trace.parse().ok().map(|trace| (HeaderName::from_static("traceparent"), trace)));
        for (index, HttpHeader { key, value }) in written.iter().enumerate() {
            let header = HeaderName::try_from(key.trim()).ok().zip(HeaderValue::try_from(value.trim()).ok());
            let invalid = || {
                format!("headers[{index}] holds a line break or another character that HTTP does not allow")
            };
            let (key, value) = header.ok_or_else(invalid)?;
            headers.insert(key, value);
        }
        let login = match (authentication.basic_auth(), authentication.oauth2()) {
            (Some(basic), _) => Login::Basic(basic),
            (_, Some(oauth2)) => {
                let token = token(&mut exchange, oauth2).await;
                Login::Bearer(token.map_err(|cause| format!("cannot get an OAuth2 token: {cause}"))?)
            }
            (None, None) => Login::None,
        };
        if !matches!(login, Login::None) {
            headers.remove(AUTHORIZATION);
        }
        Ok(Self { exchange, headers, login })
    }

    /// `content_type` replaces any that the metric's headers give.
    pub fn request(&self, method: Method, url: Url, content_type: Option<&'static str>) -> RequestBuilder {
        let mut headers = self.headers.clone();
        if let Some(content_type) = content_type {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        }
        let request = self.exchange.request(method, url).headers(headers);
        match &self.login {
            Login::None => request,
            Login::Basic(it) => request.basic_auth(&it.username, Some(&it.password)),
            Login::Bearer(token) => request.bearer_auth(token),
        }
    }
}

/// The client-credentials grant (RFC 6749, 4.4).
async fn token(exchange: &mut Exchange<'_>, oauth2: &OAuth2) -> Result<String, String> {
    let url = http::address("tokenUrl", &oauth2.token_url)?;
    let scope = oauth2.scopes.join(" ");
    let ask = |credentials: &[(&str, &str)]| {
        let grant = [("grant_type", "client_credentials"), ("scope", &scope)];
        let fields = grant.iter().chain(credentials).filter(|(_, value)| !value.is_empty());
        let request = exchange.request(Method::POST, url.clone());
        request.header(CONTENT_TYPE, FORM).header(ACCEPT, "application/json").body(form(fields.copied()))
    };
    let (id, secret) = (oauth2.client_id.as_str(), oauth2.client_secret.as_str());
    let encoded = |text: &str| String::from_iter(form_urlencoded::byte_serialize(text.as_bytes()));
    let in_header = ask(&[]).basic_auth(encoded(id), Some(encoded(secret)));
    let in_body = ask(&[("client_id", id), ("client_secret", secret)]);
    let mut reply = exchange.send(in_header).await?;
    // The standard allows both ways, and some servers take only this one.
    if reply.status.is_client_error() {
        reply = exchange.send(in_body).await?;
    }
    if !reply.status.is_success() {
        return Err(format!("tokenUrl answered {}; check clientId, clientSecret and scopes", reply.status));
    }
    let answer: Value = serde_json::from_str(&reply.body).unwrap_or_default();
    let token = answer["access_token"].as_str().filter(|token| !token.is_empty());
    Ok(token.ok_or("the answer of tokenUrl holds no access_token")?.to_owned())
}

pub fn form<'a>(fields: impl IntoIterator<Item = (&'a str, impl AsRef<str>)>) -> String {
    form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish()
}
