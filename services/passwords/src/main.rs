//! `sluice-passwords`: draws the bus's passwords where they are used, so that no manifest holds one.

mod folder;
mod secret;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Parser;

/// Gives each NATS user a random password, unless it has one.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Keep them in a Secret, in the pod's or the kubeconfig's namespace
    Secret {
        name: String,
        /// The keys that it must have
        #[arg(required = true)]
        users: Vec<String>,
    },
    /// Keep them in a folder, as a file for each user, and write users.conf there for nats-server
    Folder {
        folder: PathBuf,
        /// Sluice's nats-users.conf
        #[arg(long, value_name = "FILE")]
        users: PathBuf,
        /// The services' --instance-id
        #[arg(long, env = "SLUICE_INSTANCE_ID", value_name = "ID", default_value = "", value_parser = instance)]
        instance_id: String,
    },
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::Secret { name, users } => secret::fill(&name, users),
        Command::Folder { folder, users, instance_id } => folder::fill(&folder, &users, &instance_id),
    }
}

/// It is written into subjects.
fn instance(text: &str) -> Result<String, &'static str> {
    let is_valid = text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    is_valid.then(|| text.to_owned()).ok_or("give a label value: letters, digits, '-', '_' and '.'")
}

/// 128 random bits, in characters that need no escape in a URL or in NATS's configuration.
fn password() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(anyhow::Error::msg).context("drawing random bytes")?;
    Ok(format!("{:032x}", u128::from_be_bytes(bytes)))
}
