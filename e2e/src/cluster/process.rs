//! One program of the cluster, and the faults that it can be dealt.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Write},
    net::{SocketAddr, TcpStream},
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Child, Command, ExitStatus, Stdio},
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use super::Run;
use crate::{background::lock, wait};

/// Says whether a process is ready for work.
pub type Readiness = Box<dyn Fn() -> bool + Send + Sync>;

/// A command that can be started again and again, on the same ports. Dropping it kills the process.
pub struct Process {
    name: String,
    log: PathBuf,
    command: Mutex<Command>,
    child: Mutex<Option<Child>>,
    is_ready: Readiness,
    _run: Arc<Run>,
}

impl Process {
    /// Starts nothing yet. The output will go to `<name>.log` in the run's folder.
    pub fn new(run: &Arc<Run>, name: &str, mut command: Command, is_ready: Readiness) -> Result<Self> {
        let log = run.path(&format!("{name}.log"));
        let output = File::options().create(true).append(true).open(&log)?;
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        command.process_group(run.process_group());
        let (command, child) = (Mutex::new(command), Mutex::default());
        Ok(Self { name: name.to_owned(), log, command, child, is_ready, _run: run.clone() })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn log(&self) -> Result<String> {
        Ok(fs::read_to_string(&self.log)?)
    }

    /// Starts the process and waits until it is ready.
    pub fn start(&self) -> Result<()> {
        self.spawn()?;
        self.wait_until_ready()
    }

    pub fn spawn(&self) -> Result<()> {
        let mut child = lock(&self.child);
        ensure!(child.is_none(), "{} is running already", self.name);
        *child = Some(lock(&self.command).spawn().with_context(|| format!("starting {}", self.name))?);
        Ok(())
    }

    pub fn wait_until_ready(&self) -> Result<()> {
        wait::until(&format!("{} to be ready", self.name), || {
            self.ensure_no_crash()?;
            Ok((self.is_ready)())
        })
    }

    /// Fails if the process has exited without being told to.
    pub fn ensure_no_crash(&self) -> Result<()> {
        let Some(status) = self.exit_status()? else { return Ok(()) };
        let log = self.log()?;
        let lines: Vec<_> = log.lines().collect();
        let last_words = lines[lines.len().saturating_sub(10)..].join("\n");
        bail!("{} ended with {status}:\n{last_words}", self.name)
    }

    /// SIGKILL.
    pub fn kill(&self) -> Result<()> {
        if let Some(mut child) = lock(&self.child).take() {
            child.kill()?;
            child.wait()?;
        }
        Ok(())
    }

    /// SIGTERM, and a wait for the exit.
    pub fn terminate(&self) -> Result<ExitStatus> {
        self.signal(Signal::SIGTERM)?;
        let status = wait::find(&format!("{} to exit", self.name), wait::patience(), || self.exit_status())?;
        *lock(&self.child) = None;
        Ok(status)
    }

    /// SIGSTOP.
    pub fn freeze(&self) -> Result<()> {
        self.signal(Signal::SIGSTOP)
    }

    /// SIGCONT.
    pub fn thaw(&self) -> Result<()> {
        self.signal(Signal::SIGCONT)
    }

    pub fn pid(&self) -> Option<u32> {
        lock(&self.child).as_ref().map(Child::id)
    }

    fn signal(&self, signal: Signal) -> Result<()> {
        // The id of a process that has exited may be another's by now.
        self.ensure_no_crash()?;
        let pid = self.pid().with_context(|| format!("{} is not running", self.name))?;
        Ok(kill(Pid::from_raw(pid.cast_signed()), signal)?)
    }

    fn exit_status(&self) -> Result<Option<ExitStatus>> {
        Ok(lock(&self.child).as_mut().map(Child::try_wait).transpose()?.flatten())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // The run's janitor gets whatever survives.
        let _ = self.kill();
    }
}

/// Ready once `GET path` answers 200.
pub fn answers_ok(address: SocketAddr, path: &'static str) -> Readiness {
    let status_line = move || -> Result<String> {
        let mut stream = TcpStream::connect(address)?;
        stream.set_read_timeout(Some(Duration::from_secs(5)))?;
        stream.write_all(format!("GET {path} HTTP/1.0\r\nHost: {address}\r\n\r\n").as_bytes())?;
        Ok(BufReader::new(stream).lines().next().context("no answer")??)
    };
    Box::new(move || status_line().is_ok_and(|line| line.contains(" 200 ")))
}

/// Runs a short command and returns its output.
pub fn run_to_end(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("running {:?}", command.get_program()))?;
    ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
