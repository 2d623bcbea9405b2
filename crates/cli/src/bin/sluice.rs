//! The command.

fn main() -> std::process::ExitCode {
    sluice_cli::main("sluice")
}
