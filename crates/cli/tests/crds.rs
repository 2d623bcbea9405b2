//! `sluice crds`, run as a user runs it.

use std::{io, process::Command};

use serde_json::Value;

fn sluice(argument: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_sluice"));
    command.arg(argument);
    command
}

#[test]
fn crds_prints_yaml_that_reads_back_the_same() {
    let output = sluice("crds").output().unwrap();
    assert!(output.status.success());
    let printed: Vec<Value> =
        serde_saphyr::from_multiple(&String::from_utf8(output.stdout).unwrap()).unwrap();
    assert_eq!(printed, sluice_resources::crds());
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    let (reader, writer) = io::pipe().unwrap();
    drop(reader);
    let output = sluice("crds").stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
}

#[test]
fn version_names_the_command() {
    let output = sluice("--version").output().unwrap();
    assert_eq!(output.stdout, format!("sluice {}\n", env!("CARGO_PKG_VERSION")).as_bytes());
}
