//! NATS logins. Their files are read at each connection, so rotating them needs no restart.

use std::{
    fs,
    path::{Path, PathBuf},
};

use async_nats::Auth;
use nkeys::KeyPair;

use crate::ConnectError;

#[derive(Clone, Debug)]
pub enum LoginFile {
    Password {
        user: String,
        file: PathBuf,
    },
    /// A user's NKey seed.
    NKey(PathBuf),
    /// A user JWT and its seed, as `nsc` writes them.
    Credentials(PathBuf),
}

impl LoginFile {
    /// Adds what the file holds now to `auth`. `nonce` is the server's challenge.
    pub(crate) fn complete(&self, mut auth: Auth, nonce: &[u8]) -> Result<Auth, ConnectError> {
        let path = self.path();
        let text = fs::read_to_string(path).map_err(|error| ConnectError::File(path.into(), error))?;
        let text = text.trim_start_matches('\u{feff}').trim();
        let lacks = |what| ConnectError::Content(path.into(), what);
        let key = || seed_in(text).ok_or_else(|| lacks("a user's NKey seed, which starts with SU"));
        let sign = |key: &KeyPair| key.sign(nonce).map_err(|_| lacks("a key that can sign"));
        match self {
            Self::Password { .. } if text.is_empty() => return Err(lacks("a password")),
            Self::Password { user, .. } => {
                (auth.username, auth.password) = (Some(user.clone()), Some(text.to_owned()));
            }
            Self::NKey(_) => {
                let key = key()?;
                (auth.nkey, auth.signature) = (Some(key.public_key()), Some(sign(&key)?));
            }
            Self::Credentials(_) => {
                let jwt = jwt_in(text).ok_or_else(|| lacks("a user JWT"))?;
                (auth.jwt, auth.signature) = (Some(jwt.to_owned()), Some(sign(&key()?)?));
            }
        }
        Ok(auth)
    }

    fn path(&self) -> &Path {
        let (Self::Password { file, .. } | Self::NKey(file) | Self::Credentials(file)) = self;
        file
    }
}

fn seed_in(text: &str) -> Option<KeyPair> {
    text.lines()
        .map(str::trim)
        .filter(|line| line.starts_with("SU"))
        .find_map(|it| KeyPair::from_seed(it).ok())
}

/// A JWT starts with `{"` in base 64.
fn jwt_in(text: &str) -> Option<&str> {
    text.lines().map(str::trim).find(|line| line.starts_with("eyJ"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn log_in(kind: fn(PathBuf) -> LoginFile, text: &str) -> Result<Auth, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, text).unwrap();
        kind(file.path().into()).complete(Auth::new(), b"nonce").map_err(|error| error.to_string())
    }

    fn password(file: PathBuf) -> LoginFile {
        LoginFile::Password { user: "ann".to_owned(), file }
    }

    #[test]
    fn a_file_may_be_saved_by_any_editor() {
        let key = KeyPair::new_user();
        let seed = key.seed().unwrap();
        for save in
            [|text: &str| text.to_owned(), |text: &str| format!("\u{feff}{text}\n").replace('\n', "\r\n")]
        {
            assert_eq!(log_in(password, &save("pw")).unwrap().password.as_deref(), Some("pw"));
            assert_eq!(log_in(LoginFile::NKey, &save(&seed)).unwrap().nkey, Some(key.public_key()));

            let text =
                format!("---BEGIN JWT---\neyJ0.e30.c2ln\n---END---\n\n---BEGIN SEED---\n{seed}\n---END---");
            let auth = log_in(LoginFile::Credentials, &save(&text)).unwrap();
            assert_eq!(auth.jwt.as_deref(), Some("eyJ0.e30.c2ln"));
            key.verify(b"nonce", &auth.signature.unwrap()).unwrap();
        }
    }

    #[test]
    fn a_wrong_file_is_named_for_what_it_lacks_and_never_quoted() {
        let account = KeyPair::new_account().seed().unwrap();
        type Kind = fn(PathBuf) -> LoginFile;
        let cases: [(Kind, &str, &str); 4] = [
            (password, "\n", "a password"),
            (LoginFile::NKey, &account, "a user's NKey seed, which starts with SU"),
            (LoginFile::Credentials, &account, "a user JWT"),
            (LoginFile::Credentials, "eyJ0.e30.c2ln", "a user's NKey seed, which starts with SU"),
        ];
        for (kind, text, lack) in cases {
            let error = log_in(kind, text).err().unwrap();
            assert!(error.ends_with(lack) && !error.contains(&account), "{error}");
        }
    }
}
