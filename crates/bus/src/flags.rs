//! The flags by which a service or the command finds NATS and logs in.

use std::path::PathBuf;

use crate::{LoginFile, Security, Servers, UrlError};

// No `Debug`, as the URL may hold a password.
#[derive(Clone, clap::Args)]
pub struct NatsFlags {
    /// NATS server, or a cluster's nodes separated by commas: nats://[user:password@]host[:port], or tls://...
    #[arg(long, env = "SLUICE_NATS_URL", value_name = "URLS", hide_env_values = true)]
    #[arg(default_value = "nats://127.0.0.1:4222")]
    nats_url: String,

    /// NATS credentials file, with a user JWT and its seed
    #[arg(long, env = "SLUICE_NATS_CREDS", value_name = "FILE", group = "nats_login")]
    nats_creds: Option<PathBuf>,

    /// File with the seed of a NATS user's NKey
    #[arg(long, env = "SLUICE_NATS_NKEY", value_name = "FILE", group = "nats_login")]
    nats_nkey: Option<PathBuf>,

    /// NATS user, whose password is in --nats-password-file
    #[arg(long, env = "SLUICE_NATS_USER", value_name = "NAME")]
    #[arg(group = "nats_login", requires = "nats_password_file")]
    nats_user: Option<String>,

    /// File with the password of --nats-user
    #[arg(long, env = "SLUICE_NATS_PASSWORD_FILE", value_name = "FILE", requires = "nats_user")]
    nats_password_file: Option<PathBuf>,

    /// Require TLS to NATS, and trust the authorities in this PEM file
    #[arg(long, env = "SLUICE_NATS_TLS_CA", value_name = "FILE")]
    nats_tls_ca: Option<PathBuf>,

    /// Require TLS to NATS, and present this PEM certificate
    #[arg(long, env = "SLUICE_NATS_TLS_CERT", value_name = "FILE", requires = "nats_tls_key")]
    nats_tls_cert: Option<PathBuf>,

    /// The PEM key of --nats-tls-cert
    #[arg(long, env = "SLUICE_NATS_TLS_KEY", value_name = "FILE", requires = "nats_tls_cert")]
    nats_tls_key: Option<PathBuf>,
}

impl NatsFlags {
    pub fn servers(&self) -> Result<Servers, UrlError> {
        self.nats_url.parse()
    }

    /// The user name, from `--nats-user` or else from the URL.
    pub fn user(&self) -> Option<String> {
        self.nats_user.clone().or_else(|| self.servers().ok()?.auth().username)
    }

    pub fn security(&self) -> Security {
        let password = self.nats_user.clone().zip(self.nats_password_file.clone());
        let logins = [
            self.nats_creds.clone().map(LoginFile::Credentials),
            self.nats_nkey.clone().map(LoginFile::NKey),
            password.map(|(user, file)| LoginFile::Password { user, file }),
        ];
        Security {
            login: logins.into_iter().flatten().next(),
            ca: self.nats_tls_ca.clone(),
            identity: self.nats_tls_cert.clone().zip(self.nats_tls_key.clone()),
        }
    }
}
