//! What all processes of one cluster share: a folder, and an end.

use std::{
    collections::BTreeSet,
    fs,
    io::Write,
    net::{Ipv4Addr, SocketAddr, TcpListener},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::Mutex,
};

use anyhow::{Context, Result};

use crate::background::lock;

/// Waits for the end of its input, which comes however we exit, even by SIGKILL. Then it removes the
/// folder, unless it was told to keep it, and kills its own process group.
const JANITOR: &str = r#"
trap '' HUP
while read -r _; do keep=yes; done
[ -n "$keep" ] || rm -rf -- "$0"
kill -KILL 0
"#;

pub struct Run {
    folder: PathBuf,
    /// Leads the process group that every process of the run joins.
    janitor: Child,
}

impl Run {
    pub fn start() -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("sluice-").tempdir()?.keep();
        let janitor = Command::new("sh")
            .args(["-c", JANITOR])
            .arg(&folder)
            .env_remove("keep")
            .process_group(0)
            .stdin(Stdio::piped())
            .spawn()
            .context("starting sh")?;
        Ok(Self { folder, janitor })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.path(name);
        fs::write(&path, contents).with_context(|| format!("writing {}", path.display()))?;
        Ok(path)
    }

    /// Lets the folder, with every process's log, outlast the run.
    pub fn keep(&self) -> &Path {
        if let Some(mut janitor) = self.janitor.stdin.as_ref() {
            // A janitor that cannot be told is dead, and removes nothing either.
            let _ = janitor.write_all(b"keep\n");
        }
        &self.folder
    }

    /// Keeps the logs, and names them in the error.
    pub fn blame(&self, error: anyhow::Error) -> anyhow::Error {
        anyhow::anyhow!("{error:#}\n\nThe logs are in {}", self.keep().display())
    }

    pub(super) fn process_group(&self) -> i32 {
        self.janitor.id().cast_signed()
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The logs are in {}", self.keep().display());
        }
        // Closes the janitor's input first.
        let _ = self.janitor.wait();
    }
}

/// A free loopback port. It lies below the kernel's ephemeral range, so no outgoing connection takes it
/// while its process is down.
pub fn free_address() -> Result<SocketAddr> {
    static GIVEN_OUT: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    (0..1000)
        .map(|_| SocketAddr::from((Ipv4Addr::LOCALHOST, fastrand::u16(10_000..32_000))))
        .find(|address| lock(&GIVEN_OUT).insert(address.port()) && TcpListener::bind(address).is_ok())
        .context("found no free port on loopback")
}
