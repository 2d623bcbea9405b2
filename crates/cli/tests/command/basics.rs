//! `crds`, `completion`, the version, and what all commands share.

use std::{io, process::Command};

use serde_json::Value;

use crate::{feed, run, sluice};

#[test]
fn crds_prints_yaml_that_reads_back_the_same() {
    let printed: Vec<Value> = serde_saphyr::from_multiple(&run("crds", "").text).unwrap();
    assert_eq!(printed, sluice_resources::crds());
}

#[test]
fn a_closed_pipe_ends_a_command_quietly_and_hides_no_failure() {
    for (line, code) in [("crds", 0), ("lint -f missing.yaml", 1)] {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        let output = sluice(line).stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(code), vec![]));
    }
}

#[test]
fn version_names_the_command() {
    for line in ["--version", "version"] {
        assert_eq!(run(line, "").text, format!("sluice {}\n", env!("CARGO_PKG_VERSION")));
    }
}

#[test]
fn completion_knows_commands_and_flags() {
    for shell in ["bash", "zsh", "fish"] {
        let script = run(&format!("completion {shell}"), "").text;
        assert!(script.contains("unhold") && script.contains("to-revision"), "{shell}");
    }
}

#[test]
fn a_value_that_cannot_work_is_refused_before_any_call() {
    let long_reason = format!("abort web --reason {}", "x".repeat(257));
    let cases = [
        (&*long_reason, "shorten it to 256"),
        ("status web --image web:", "image alone"),
        ("status web --image a=web:v2", "image alone"),
    ];
    for (line, words) in cases {
        let ran = run(line, "");
        assert!(ran.code == 2 && ran.text.contains(words), "{line}: {ran:?}");
    }
}

#[test]
fn the_plugin_speaks_of_itself_as_kubectl_sluice() {
    let mut plugin = Command::new(env!("CARGO_BIN_EXE_kubectl-sluice"));
    plugin.args(["get", "--help"]);
    assert!(feed(plugin, "").text.contains("Usage: kubectl sluice get"));
}

/// They get as far as looking for the cluster.
#[test]
fn the_argument_forms_of_argos_plugin_are_taken() {
    let lines = [
        "get rollout web --watch --no-color --timeout-seconds 5",
        "-n shop get ro web -w",
        "list rollouts --all-namespaces --name web --timestamps",
        "status web --timeout 60s --watch=false",
        "promote web --full",
        "abort web shop",
        "retry rollout web",
        "restart web --in 10s",
        "undo web --to-revision=3",
        "set image web *=web:v2",
        "terminate analysisrun web-1",
    ];
    for line in lines {
        let ran = run(line, "");
        assert!(ran.code == 1 && ran.text.contains("set KUBECONFIG"), "{line}: {ran:?}");
    }
}
