//! libfaketime, which sets one process's wall clock.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result};

use super::{cache_folder, debian::Package};

const LIBRARY: &str = "libfaketimeMT.so.1";

/// The library to preload, after fetching it if need be.
pub fn libfaketime() -> Result<PathBuf> {
    let cache = cache_folder()?;
    let path = cache.join(LIBRARY);
    if !path.exists() {
        fs::create_dir_all(&cache)?;
        let scratch = tempfile::tempdir_in(&cache)?;
        Package { name: "libfaketime" }.unpack(scratch.path())?;
        let architectures = fs::read_dir(scratch.path().join("usr/lib"))?.flatten();
        let mut found = architectures.map(|folder| folder.path().join("faketime").join(LIBRARY));
        fs::rename(found.find(|it| it.exists()).context("libfaketime holds no library")?, &path)?;
    }
    Ok(path)
}
