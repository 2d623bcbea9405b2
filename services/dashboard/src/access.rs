//! Whose rights a request has.

use std::{fmt, io, sync::Arc, time::Duration};

use axum::{
    extract::FromRequestParts,
    http::{
        HeaderMap, HeaderName, HeaderValue, StatusCode,
        header::{AUTHORIZATION, USER_AGENT},
        request::Parts,
    },
};
use kube::{Config, config::AuthInfo};
use sluice_client::Cluster;
use subtle::ConstantTimeEq;

use crate::{Dashboard, failure::Failure};

const CALL_TIMEOUT: Duration = Duration::from_secs(15);

const AGENT: &str = concat!("sluice-dashboard/", env!("CARGO_PKG_VERSION"));

pub enum Access {
    /// Those of the person who started the program, for a request with its token. It must listen on loopback only.
    Own(Cluster, LocalToken),
    /// Those of the token that the request brings.
    Token(Box<Tokens>),
}

/// Keeps other users and programs on the machine from borrowing the rights of [`Access::Own`].
#[derive(Clone)]
pub struct LocalToken(String);

impl LocalToken {
    const HEADER: &str = "sluice-token";

    pub fn random() -> io::Result<Self> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
        Ok(Self(format!("{:032x}", u128::from_be_bytes(bytes))))
    }

    fn check(&self, headers: &HeaderMap) -> Result<(), Failure> {
        let is_right =
            headers.get(Self::HEADER).is_some_and(|sent| sent.as_bytes().ct_eq(self.0.as_bytes()).into());
        is_right.then_some(()).ok_or_else(|| {
            let fix =
                "open the whole address that `sluice dashboard` printed; its token is new at each start";
            Failure::new(StatusCode::UNAUTHORIZED, fix)
        })
    }
}

impl fmt::Display for LocalToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

pub struct Tokens {
    /// Says where the API server is, and holds no credential.
    config: Config,
    proxy_header: Option<HeaderName>,
}

impl Access {
    /// Drops whatever credentials `config` holds.
    pub fn by_token(mut config: Config, proxy_header: Option<HeaderName>) -> Self {
        config.auth_info = AuthInfo::default();
        // A write that is repeated may promote twice.
        config.default_retry = false;
        config.headers.push((USER_AGENT, HeaderValue::from_static(AGENT)));
        Self::Token(Box::new(Tokens { config, proxy_header }))
    }
}

impl Tokens {
    /// A client for this one request, so that nothing is shared between users.
    fn cluster(&self, headers: &HeaderMap) -> Result<Cluster, Failure> {
        let token = token(headers, self.proxy_header.as_ref()).ok_or_else(|| {
            Failure::new(StatusCode::UNAUTHORIZED, "send a Kubernetes token, as Authorization: Bearer TOKEN")
        })?;
        let mut config = self.config.clone();
        config.auth_info.token = Some(token.to_owned().into());
        let client = config.try_into().map_err(|error| {
            Failure::new(StatusCode::BAD_GATEWAY, format!("cannot use the cluster's configuration: {error}"))
        })?;
        Ok(Cluster::new(client, CALL_TIMEOUT))
    }
}

fn token<'a>(headers: &'a HeaderMap, proxy_header: Option<&HeaderName>) -> Option<&'a str> {
    let text = |name: &HeaderName| headers.get(name)?.to_str().ok();
    let bearer = |text: &'a str| {
        let (scheme, token) = text.split_once(' ')?;
        scheme.eq_ignore_ascii_case("Bearer").then_some(token.trim())
    };
    let passed_on = proxy_header.and_then(text).map(|text| bearer(text).unwrap_or(text));
    // The API server would take an empty token, or one with a space, for an anonymous user.
    let is_token = |token: &&str| !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
    passed_on.or_else(|| bearer(text(&AUTHORIZATION)?)).filter(is_token)
}

/// The cluster, as the request's user may see it. A handler has no other way to it.
pub struct AsUser(pub Cluster);

impl FromRequestParts<Arc<Dashboard>> for AsUser {
    type Rejection = Failure;

    async fn from_request_parts(request: &mut Parts, dashboard: &Arc<Dashboard>) -> Result<Self, Failure> {
        match &dashboard.settings.access {
            Access::Own(cluster, token) => token.check(&request.headers).map(|()| Self(cluster.clone())),
            Access::Token(tokens) => tokens.cluster(&request.headers).map(Self),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_comes_from_the_proxy_or_else_from_the_user() {
        let proxy = HeaderName::from_static("x-token");
        let cases = [
            (vec![("authorization", "Bearer mine")], Some("mine")),
            (vec![("authorization", "bearer  mine")], Some("mine")),
            (vec![("authorization", "Bearer mine"), ("x-token", "passed")], Some("passed")),
            (vec![("x-token", "Bearer passed")], Some("passed")),
            (vec![("authorization", "Basic bWU6bWU=")], None),
            (vec![("authorization", "Bearer ")], None),
            (vec![("authorization", "Bearer two words")], None),
            (vec![("x-other", "passed")], None),
        ];
        for (sent, want) in cases {
            let pairs = sent.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
            assert_eq!(token(&HeaderMap::from_iter(pairs), Some(&proxy)), want, "{sent:?}");
        }
    }
}
