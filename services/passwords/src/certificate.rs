//! Keeps the certificate of one NATS node current. NATS reads it only at its start and on SIGHUP, which drops
//! no connection.

use std::{
    fs,
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use crate::authority;

/// The certificate and its key share a file, so that NATS never reads one without the other.
const NODE: &str = "node.pem";

const POLL: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Options {
    /// A mounted Secret with ca.crt, and either tls.crt and tls.key or, with --host, ca.key
    #[arg(long, value_name = "FOLDER")]
    secret: PathBuf,

    /// Issue a certificate for this name or address, in place of copying the Secret's; may be repeated
    #[arg(long = "host", value_name = "HOST")]
    hosts: Vec<String>,

    /// Where to write node.pem and ca.crt
    #[arg(long, value_name = "FOLDER")]
    out: PathBuf,

    /// Keep running, and have the nats-server with this pid_file load each new certificate
    #[arg(long, value_name = "FILE")]
    pid_file: Option<PathBuf>,

    /// Write a new one at this age, as well as when the Secret changes
    #[arg(long, value_name = "DURATION", default_value = "7d", value_parser = interval)]
    renew_every: Duration,
}

fn interval(text: &str) -> Result<Duration, &'static str> {
    let allowed = Duration::from_secs(1)..=authority::LIFETIME / 3;
    let interval = humantime::parse_duration(text).ok().filter(|interval| allowed.contains(interval));
    interval.ok_or("give a duration from 1s to 30d, with its unit")
}

impl Options {
    pub fn run(&self) -> Result<()> {
        let Some(pid_file) = &self.pid_file else { return self.write() };
        // Never exit on an error. That would make the node's pod unready, although its current certificate still works.
        let (mut is_unfinished, mut last_complaint) = (false, String::new());
        loop {
            if is_unfinished || self.is_due() {
                let outcome = self.write().and_then(|()| reload(pid_file));
                is_unfinished = outcome.is_err();
                let complaint = outcome.err().map(|error| format!("{error:#}")).unwrap_or_default();
                if !is_unfinished {
                    println!("Renewed the certificate, and told NATS to load it.");
                } else if complaint != last_complaint {
                    eprintln!("Cannot renew the certificate, and will keep trying: {complaint}");
                }
                last_complaint = complaint;
            }
            thread::sleep(POLL);
        }
    }

    /// Uses the files' modification times, so that restarting this program neither repeats nor delays a renewal.
    fn is_due(&self) -> bool {
        let modified = |file: PathBuf| fs::metadata(file).and_then(|it| it.modified()).ok();
        let Some(written) = modified(self.out.join(NODE)) else { return true };
        let sources = [authority::CERTIFICATE, authority::KEY, "tls.crt", "tls.key"];
        sources.iter().any(|name| modified(self.secret.join(name)) > Some(written))
            || !written.elapsed().is_ok_and(|age| age < self.renew_every)
    }

    fn write(&self) -> Result<()> {
        let source = |name| read(&self.secret.join(name));
        let node = if self.hosts.is_empty() {
            [source("tls.crt")?, source("tls.key")?].join("\n")
        } else {
            authority::issue(&source(authority::KEY)?, &self.hosts).context("issuing a certificate")?
        };
        for (name, text) in [(authority::CERTIFICATE, source(authority::CERTIFICATE)?), (NODE, node)] {
            let file = self.out.join(name);
            replace(&file, &text).with_context(|| format!("writing {}", file.display()))?;
        }
        Ok(())
    }
}

fn read(file: &Path) -> Result<String> {
    fs::read_to_string(file).with_context(|| format!("reading {}", file.display()))
}

fn replace(file: &Path, text: &str) -> std::io::Result<()> {
    let draft = file.with_extension("new");
    let mut options = fs::File::options();
    options.write(true).create(true).truncate(true).mode(0o600).open(&draft)?.write_all(text.as_bytes())?;
    fs::rename(draft, file)
}

fn reload(pid_file: &Path) -> Result<()> {
    // An id of 0 or less would signal a whole group of processes.
    let pid = read(pid_file)?.trim().parse().unwrap_or(0);
    ensure!(pid > 0, "{} holds no process id", pid_file.display());
    kill(Pid::from_raw(pid), Signal::SIGHUP).context("signalling NATS")
}
