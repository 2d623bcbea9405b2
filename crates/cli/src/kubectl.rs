//! kubectl's flags for finding the cluster.

use std::{path::PathBuf, time::Duration};

use anyhow::Context;
use kube::{
    Config,
    config::{KubeConfigOptions, Kubeconfig},
};
use sluice_client::Cluster;
use sluice_resources::Key;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

// No `Debug`, as it may hold a token.
#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct Kubectl {
    /// The namespace [default: the context's]
    #[arg(short, long, global = true)]
    namespace: Option<String>,

    /// The kubeconfig file [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// The kubeconfig's context to use
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,

    /// The kubeconfig's cluster to use
    #[arg(long, global = true, value_name = "NAME", hide_short_help = true)]
    cluster: Option<String>,

    /// The kubeconfig's user to use
    #[arg(long, global = true, value_name = "NAME", hide_short_help = true)]
    user: Option<String>,

    /// The API server's URL
    #[arg(short, long, global = true, value_name = "URL", hide_short_help = true)]
    server: Option<http::Uri>,

    /// A bearer token for the API server
    #[arg(long, global = true, hide_short_help = true)]
    token: Option<String>,

    /// Trust the authorities in this PEM file
    #[arg(long, global = true, value_name = "FILE", hide_short_help = true)]
    certificate_authority: Option<PathBuf>,

    /// Do not check the API server's certificate
    #[arg(long, global = true, hide_short_help = true, value_name = "BOOL")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    insecure_skip_tls_verify: Option<bool>,

    /// Act as this user
    #[arg(long = "as", global = true, value_name = "USER", hide_short_help = true)]
    as_user: Option<String>,

    /// Act as a member of this group
    #[arg(long, global = true, value_name = "GROUP", requires = "as_user", hide_short_help = true)]
    as_group: Vec<String>,

    /// How long one call may take; 0 is for ever
    #[arg(long, global = true, value_name = "DURATION", default_value = "30s", value_parser = duration)]
    #[arg(hide_short_help = true)]
    request_timeout: Duration,
}

/// A cluster, and the namespace that the user means.
pub struct Session {
    pub cluster: Cluster,
    pub namespace: String,
}

impl Session {
    pub fn key(&self, name: &str) -> Key {
        Key::new(&self.namespace, name)
    }
}

impl Kubectl {
    /// Only if `--namespace` is given.
    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref().filter(|name| !name.is_empty())
    }

    /// For a command that needs no cluster, and so no kubeconfig unless one is asked for.
    pub async fn namespace_offline(&self) -> anyhow::Result<String> {
        if let Some(namespace) = self.namespace() {
            return Ok(namespace.to_owned());
        }
        match self.config().await {
            Err(_) if self.context.is_none() && self.kubeconfig.is_none() => Ok("default".to_owned()),
            config => Ok(config?.default_namespace),
        }
    }

    /// Reads the configuration, and makes no call.
    pub async fn connect(&self) -> anyhow::Result<Session> {
        let mut config = self.config().await.context("cannot find the cluster")?;
        self.overrule(&mut config);
        // A write that is repeated may promote twice.
        config.default_retry = false;
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        let agent = concat!("sluice/", env!("CARGO_PKG_VERSION"));
        config.headers.push((http::header::USER_AGENT, http::HeaderValue::from_static(agent)));

        let namespace = self.namespace().unwrap_or(&config.default_namespace).to_owned();
        let client = config.try_into().context("cannot use the cluster's configuration")?;
        let timeout = if self.request_timeout.is_zero() { Duration::MAX } else { self.request_timeout };
        Ok(Session { cluster: Cluster::new(client, timeout).reached_with(self.for_a_shell()), namespace })
    }

    /// What the user calls the cluster, if anything.
    pub fn cluster_name(&self) -> Option<String> {
        let current = || {
            let file = self.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from);
            file.ok()?.current_context
        };
        let server = self.server.as_ref().and_then(|url| url.host()).map(String::from);
        let chosen = [server, self.cluster.clone(), self.context.clone()];
        chosen.into_iter().flatten().find(|name| !name.is_empty()).or_else(current)
    }

    /// The flags that chose the cluster and the user, less any credential.
    fn for_a_shell(&self) -> String {
        let flags = [
            ("kubeconfig", self.kubeconfig.as_ref().map(|path| path.display().to_string())),
            ("context", self.context.clone()),
            ("cluster", self.cluster.clone()),
            ("user", self.user.clone()),
            ("server", self.server.as_ref().map(ToString::to_string)),
            ("as", self.as_user.clone()),
        ];
        let quoted = |value: String| value.replace('\'', r"'\''");
        flags
            .into_iter()
            .filter_map(|(flag, value)| Some(format!(" --{flag}='{}'", quoted(value?))))
            .collect()
    }

    async fn config(&self) -> anyhow::Result<Config> {
        let options = KubeConfigOptions {
            context: self.context.clone().filter(|name| !name.is_empty()),
            cluster: self.cluster.clone(),
            user: self.user.clone(),
        };
        let is_chosen = [&options.context, &options.cluster, &options.user].iter().any(|it| it.is_some());
        let file = match &self.kubeconfig {
            Some(path) => Kubeconfig::read_from(path).map_err(without_source)?,
            None => match Kubeconfig::read() {
                Ok(file) => file,
                Err(kube::config::KubeconfigError::ReadConfig(error, path)) if !is_chosen => {
                    let found = self.server.clone().map(Config::new).or_else(|| Config::incluster().ok());
                    let advice = "set KUBECONFIG, or give --kubeconfig";
                    return found.with_context(|| format!("{}: {error}; {advice}", path.display()));
                }
                Err(error) => return Err(without_source(error)),
            },
        };
        Config::from_custom_kubeconfig(file, &options).await.map_err(without_source)
    }

    fn overrule(&self, config: &mut Config) {
        if let Some(server) = &self.server {
            config.cluster_url = server.clone();
        }
        if let Some(token) = &self.token {
            config.auth_info =
                kube::config::AuthInfo { token: Some(token.clone().into()), ..Default::default() };
        }
        if let Some(path) = &self.certificate_authority {
            (config.root_cert, config.root_cert_file) = (None, Some(path.clone()));
        }
        if let Some(skip) = self.insecure_skip_tls_verify {
            config.accept_invalid_certs = skip;
        }
        if let Some(user) = &self.as_user {
            config.auth_info.impersonate = Some(user.clone());
            config.auth_info.impersonate_groups = Some(self.as_group.clone());
        }
    }
}

/// kube's messages repeat their causes, and after its first line a parser's quotes the file, keys and all.
fn without_source(error: kube::config::KubeconfigError) -> anyhow::Error {
    anyhow::Error::msg(error.to_string().lines().next().unwrap_or_default().to_owned())
}

/// As kubectl reads one: `90s`, `1h30m`, or a number of seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    let seconds = text.parse::<u32>().map(|seconds| Duration::from_secs(seconds.into()));
    seconds
        .or_else(|_| humantime::parse_duration(text))
        .ok()
        .filter(|duration| duration.as_secs() <= u32::MAX.into())
        .ok_or_else(|| "give a duration such as 90s, 5m or 1h30m".to_owned())
}
