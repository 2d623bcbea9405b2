//! Passwords in files, for Compose and for a NATS outside Kubernetes.

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};

use crate::password;

/// `users` is a NATS configuration in which the user `a-b` has the line `password: $A_B_PASSWORD`.
pub fn fill(folder: &Path, users: &Path, instance: &str) -> Result<()> {
    let text = fs::read_to_string(users).with_context(|| format!("reading {}", users.display()))?;
    let names: Vec<_> = text
        .lines()
        .filter_map(|line| line.trim().strip_prefix("password: $")?.strip_suffix("_PASSWORD"))
        .collect();
    ensure!(!names.is_empty(), "{} names no password; give deploy/nats-users.conf", users.display());

    let mut config = text.clone();
    for name in names {
        let file = folder.join(name.to_lowercase().replace('_', "-"));
        let password = keep_or_draw(&file).with_context(|| format!("keeping {}", file.display()))?;
        config = config.replace(&format!("${name}_PASSWORD"), &format!("{password:?}"));
    }
    if !instance.is_empty() {
        config = config.replace("handoff._default.", &format!("handoff.{}.", instance.replace('.', "~")));
    }
    let file = folder.join("users.conf");
    fs::write(&file, config).with_context(|| format!("writing {}", file.display()))
}

fn keep_or_draw(file: &Path) -> Result<String> {
    if !file.try_exists()? {
        fs::write(file, password()?)?;
    }
    // Trim it the same way as the services do.
    let password = fs::read_to_string(file)?.trim_start_matches('\u{feff}').trim().to_owned();
    ensure!(!password.is_empty(), "it is empty; delete it to get a new password");
    Ok(password)
}

#[cfg(test)]
mod tests {
    use super::*;

    const USERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/nats-users.conf");

    #[test]
    fn missing_passwords_are_drawn_and_others_kept() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let read = |name| fs::read_to_string(folder.path().join(name));
        fs::write(folder.path().join("reader"), "my \"own\"\r\n")?;
        fill(folder.path(), USERS.as_ref(), "")?;
        let router = read("sluice-router")?;
        assert_eq!(router.len(), 32);
        assert_ne!(router, read("sluice-replicas")?);

        fill(folder.path(), USERS.as_ref(), "a.b")?;
        let config = read("users.conf")?;
        for part in [&format!("password: \"{router}\""), r#"password: "my \"own\"""#, "handoff.a~b.router"] {
            assert!(config.contains(part), "{part}");
        }
        assert!(!config.contains("_PASSWORD") && !config.contains("_default"), "{config}");
        Ok(())
    }
}
