//! A program from the distribution's packages, fetched without root.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

use crate::cluster::run_to_end;

pub struct Package {
    pub name: &'static str,
}

impl Package {
    pub fn unpack(&self, scratch: &Path) -> Result<()> {
        eprintln!("Fetching {} with apt-get", self.name);
        // A fresh machine may have no package lists, and only root can update the system's.
        fs::create_dir_all(scratch.join("lists/partial"))?;
        for arguments in [&["update"][..], &["download", self.name]] {
            run_to_end(
                Command::new("apt-get")
                    .current_dir(scratch)
                    .args(["-o", &format!("Dir::State::Lists={}", scratch.join("lists").display())])
                    .args(["-o", &format!("Dir::Cache={}", scratch.display())])
                    .args(arguments),
            )?;
        }

        let mut files = fs::read_dir(scratch)?.flatten().map(|entry| entry.path());
        let archive = files.find(|path| path.extension().is_some_and(|extension| extension == "deb"));
        run_to_end(
            Command::new("dpkg").arg("-x").arg(archive.context("apt-get left no .deb")?).arg(scratch),
        )?;
        Ok(())
    }

    /// Returns all its programs, so that one download serves each of them.
    pub fn fetch(&self, program: &str, scratch: &Path) -> Result<Vec<PathBuf>> {
        self.unpack(scratch)?;
        let folders = ["usr/bin", "usr/sbin"].into_iter().flat_map(|it| fs::read_dir(scratch.join(it)));
        let programs: Vec<_> = folders.flatten().flatten().map(|entry| entry.path()).collect();
        ensure!(programs.iter().any(|path| path.ends_with(program)), "{} holds no {program}", self.name);
        Ok(programs)
    }
}
