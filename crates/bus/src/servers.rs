//! The value of `--nats-url`.

use std::{fmt, str::FromStr};

use async_nats::{Auth, ServerAddr};
use percent_encoding::percent_decode_str;

/// The nodes of one NATS cluster. A login in their URLs is stored separately, so that printing an address cannot leak
/// it.
pub struct Servers {
    pub(crate) addresses: Vec<ServerAddr>,
    login: Option<Login>,
}

#[derive(PartialEq)]
enum Login {
    Token(String),
    Password { user: String, password: String },
}

/// Identifies a URL by its position in the list, because its text may contain a password.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum UrlError {
    #[error(
        "URL {0} is not of the form nats://[user:password@]host[:port] or tls://...; \
         separate URLs with commas, and percent-encode punctuation in a password"
    )]
    Malformed(usize),
    #[error("URL {0} has another login than an earlier one; give all nodes the same")]
    MixedLogins(usize),
}

impl Servers {
    pub(crate) fn auth(&self) -> Auth {
        let mut auth = Auth::new();
        match &self.login {
            None => {}
            Some(Login::Token(token)) => auth.token = Some(token.clone()),
            Some(Login::Password { user, password }) => {
                (auth.username, auth.password) = (Some(user.clone()), Some(password.clone()));
            }
        }
        auth
    }
}

impl FromStr for Servers {
    type Err = UrlError;

    fn from_str(urls: &str) -> Result<Self, UrlError> {
        let mut servers = Self { addresses: Vec::new(), login: None };
        for (url, place) in urls.split(',').zip(1..) {
            let (address, login) = split_login(url.trim()).ok_or(UrlError::Malformed(place))?;
            if login.is_some() && servers.login.is_some() && login != servers.login {
                return Err(UrlError::MixedLogins(place));
            }
            servers.addresses.push(address);
            servers.login = servers.login.or(login);
        }
        Ok(servers)
    }
}

fn split_login(url: &str) -> Option<(ServerAddr, Option<Login>)> {
    let address: ServerAddr = url.parse().ok().filter(|it: &ServerAddr| !it.is_websocket())?;
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let login = address.username().map(|user| match address.password() {
        Some(password) => Login::Password { user: decode(user), password: decode(password) },
        None => Login::Token(decode(user)),
    });
    let mut url = address.into_inner();
    // Anything after the port is most likely the rest of a password that was not encoded.
    let ends_at_port = matches!(url.path(), "" | "/") && url.query().is_none() && url.fragment().is_none();
    url.set_password(None).and(url.set_username("")).ok().filter(|()| ends_at_port)?;
    Some((ServerAddr::from_url(url).ok()?, login))
}

impl fmt::Display for Servers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.addresses.iter().map(ServerAddr::as_url_str).collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_is_used_but_never_shown() {
        let servers: Servers = "nats://ann:p%40ss@a:4222, tls://b,c:1".parse().unwrap();
        assert_eq!(servers.to_string(), "nats://a:4222,tls://b,nats://c:1");
        assert!(servers.login == Some(Login::Password { user: "ann".into(), password: "p@ss".into() }));

        let servers: Servers = "nats://secret@a".parse().unwrap();
        assert_eq!(servers.to_string(), "nats://a");
        assert!(servers.login == Some(Login::Token("secret".into())));
    }

    #[test]
    fn a_bad_url_is_named_by_its_place() {
        let cases = [
            ("", UrlError::Malformed(1)),
            ("nats://a,", UrlError::Malformed(2)),
            ("http://a", UrlError::Malformed(1)),
            ("ws://a", UrlError::Malformed(1)),
            ("nats://a:port", UrlError::Malformed(1)),
            ("nats://ann:12/34@a", UrlError::Malformed(1)),
            ("nats://x@a,nats://y@b", UrlError::MixedLogins(2)),
        ];
        for (urls, want) in cases {
            assert_eq!(urls.parse::<Servers>().err(), Some(want), "{urls}");
        }
    }
}
