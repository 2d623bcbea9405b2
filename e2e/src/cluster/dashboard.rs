//! The dashboard, in either of its forms. Each is given the administrator's kubeconfig.

use std::{net::SocketAddr, process::Command};

use anyhow::Result;

use super::{ControlPlane, Process, answers_ok, built, free_address};
use crate::wait;

pub struct Dashboard {
    pub address: SocketAddr,
    pub process: Process,
}

impl Dashboard {
    /// `sluice dashboard`, which acts with that kubeconfig.
    pub fn local(plane: &ControlPlane, flags: &[&str]) -> Result<Self> {
        let (address, mut command) = (free_address()?, Command::new(built("sluice")?));
        command.args(["dashboard", "--port", &address.port().to_string()]).args(flags);
        Self::start(plane, command, address)
    }

    /// `sluice-dashboard`, which must take only the API server's address from it. Also returns where its
    /// metrics are.
    pub fn shared(plane: &ControlPlane, flags: &[&str]) -> Result<(Self, SocketAddr)> {
        let (address, metrics) = (free_address()?, free_address()?);
        let mut command = Command::new(built("sluice-dashboard")?);
        command.args([format!("--serve={address}"), format!("--listen={metrics}")]).args(flags);
        Ok((Self::start(plane, command, address)?, metrics))
    }

    fn start(plane: &ControlPlane, mut command: Command, address: SocketAddr) -> Result<Self> {
        command.env_clear().env("KUBECONFIG", plane.kubeconfig());
        let name = format!("dashboard-{}", address.port());
        let process = Process::new(&plane.run, &name, command, answers_ok(address, "/"))?;
        process.start()?;
        Ok(Self { address, process })
    }

    /// The token in the address that `sluice dashboard` printed at its `start`th start, counted from 1.
    pub fn token(&self, start: usize) -> Result<String> {
        wait::find("the dashboard to print its address", wait::patience(), || {
            let log = self.process.log()?;
            let after = log.split(&self.url("?token=")).nth(start);
            Ok(after.and_then(|text| Some(text.split_once(' ')?.0.to_owned())))
        })
    }

    /// The address that it printed at that start.
    pub fn printed_url(&self, start: usize) -> Result<String> {
        Ok(self.url(&format!("?token={}", self.token(start)?)))
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}/{path}", self.address)
    }
}
