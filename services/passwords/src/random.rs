//! Generates a password.

use anyhow::{Context, Result};

/// 128 random bits, in characters that need no escape in a URL or in NATS's configuration.
pub fn password() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(anyhow::Error::msg).context("drawing random bytes")?;
    Ok(format!("{:032x}", u128::from_be_bytes(bytes)))
}
