//! The last release's chart and programs, from git history.

use std::{env, fs, path::PathBuf, process::Command};

use anyhow::{Result, ensure};

use crate::{chart, cluster::run_to_end};

const COMMIT: &str = "edb4562";

/// Names a folder that has that commit's programs already.
const BINARIES: &str = "SLUICE_RELEASED_BINARIES";

fn source() -> PathBuf {
    chart::path("../target").join(COMMIT)
}

pub fn chart() -> PathBuf {
    source().join("deploy/chart")
}

fn binaries() -> PathBuf {
    env::var_os(BINARIES).map_or_else(|| source().join("target/debug"), PathBuf::from)
}

/// It may fetch crates, so it must run outside the sandbox.
pub fn prepare() -> Result<()> {
    let mut git = Command::new("git");
    let archive = git.current_dir(chart::path("..")).args(["archive", COMMIT]).output()?;
    ensure!(
        archive.status.success(),
        "cannot read commit {COMMIT}; in a shallow clone, run `git fetch --unshallow`: {}",
        String::from_utf8_lossy(&archive.stderr)
    );
    fs::create_dir_all(source())?;
    tar::Archive::new(archive.stdout.as_slice()).unpack(source())?;
    if env::var_os(BINARIES).is_none() {
        println!("Building commit {COMMIT}. To skip that, name a folder with its programs in {BINARIES}.");
        let mut cargo = Command::new("cargo");
        cargo.args(["build", "--locked", "--workspace", "--exclude=sluice-e2e", "--target-dir=target"]);
        run_to_end(cargo.current_dir(source()))?;
    }
    program("sluice").map(drop)
}

pub fn program(name: &str) -> Result<PathBuf> {
    let path = binaries().join(name);
    ensure!(path.exists(), "{} is missing; check {BINARIES}", path.display());
    Ok(path)
}
