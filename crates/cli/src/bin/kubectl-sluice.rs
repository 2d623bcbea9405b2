//! The command, under the name by which kubectl finds a plugin.

fn main() -> std::process::ExitCode {
    sluice_cli::main("kubectl sluice")
}
