//! A virtual environment with the example subscriber's pinned packages, and those that check it.

use std::{fs, path::PathBuf, process::Command};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use super::cache_folder;
use crate::cluster::run_to_end;

const SUBSCRIBER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/subscriber");

const PINS: [&str; 2] = [
    include_str!("../../../examples/subscriber/requirements.txt"),
    include_str!("../../../examples/subscriber/requirements-test.txt"),
];

/// The environment's `python`, in the subscriber's folder.
pub fn python() -> Result<Command> {
    let folder =
        environment().context("install Python 3.11 or newer with its venv module, as python3 on PATH")?;
    let mut command = Command::new(folder.join("bin/python"));
    command.current_dir(SUBSCRIBER);
    Ok(command)
}

fn environment() -> Result<PathBuf> {
    let pins = PINS.concat();
    let folder = cache_folder()?.join(format!("python-{:.12x}", Sha256::digest(&pins)));
    fs::create_dir_all(&folder)?;
    let turn = fs::File::create(folder.join(".lock"))?;
    turn.lock()?;
    // Written last, so that an interrupted installation is done again.
    let installed = folder.join("installed.txt");
    if !installed.exists() {
        eprintln!("Installing Python packages into {}", folder.display());
        run_to_end(Command::new("python3").args(["-m", "venv"]).arg(&folder))?;
        let packages = pins.lines().filter(|line| !line.starts_with('#'));
        run_to_end(Command::new(folder.join("bin/python")).args(["-m", "pip", "install"]).args(packages))?;
        fs::write(installed, pins)?;
    }
    Ok(folder)
}
