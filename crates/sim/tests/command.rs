//! The `sluice-sim` command.

use std::{io, process::Command};

#[test]
fn a_closed_pipe_is_not_an_error() -> io::Result<()> {
    let (reader, writer) = io::pipe()?;
    drop(reader);
    let mut command = Command::new(env!("CARGO_BIN_EXE_sluice-sim"));
    let output = command.args(["--seed=1", "--save-as=first"]).stdout(writer).output()?;
    assert_eq!((output.status.code(), &*String::from_utf8_lossy(&output.stderr)), (Some(0), ""));
    Ok(())
}
