//! All output goes through here.
//!
//! Much of what we print was written by whoever can write to the cluster. So text goes out only as a [`Line`],
//! which spells out control characters, or as data, which escapes them.

mod line;
mod table;

use std::{
    env,
    io::{self, ErrorKind, IsTerminal, Write},
};

use anyhow::Context;
use serde::Serialize;

use self::line::is_unsafe;
pub use self::{
    line::{Line, Tone},
    table::table,
};

/// Nobody reads standard output any more.
#[derive(Debug)]
pub struct Closed;

impl std::fmt::Display for Closed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("standard output is closed")
    }
}

impl std::error::Error for Closed {}

/// For a command whose result is its exit code: a reader that has left must not turn that into a success.
pub fn unless_closed(error: anyhow::Error) -> anyhow::Result<()> {
    if error.is::<Closed>() { Ok(()) } else { Err(error) }
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

#[derive(Clone, Copy, clap::Args)]
pub struct Output {
    /// Print data for programs to read
    #[arg(short = 'o', long = "output", value_name = "FORMAT")]
    pub format: Option<Format>,
}

pub struct Terminal {
    may_colour: bool,
}

impl Terminal {
    pub fn new(no_color: bool) -> Self {
        let is_unwanted = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        Self { may_colour: !(no_color || is_unwanted || is_dumb()) }
    }

    pub fn print(&self, lines: impl IntoIterator<Item = Line>) -> anyhow::Result<()> {
        write(&render(lines, self.may_colour && io::stdout().is_terminal()))
    }

    /// To standard error.
    pub fn complain(&self, lines: impl IntoIterator<Item = Line>) {
        let text = render(lines, self.may_colour && io::stderr().is_terminal());
        // There is nowhere left to report a failure.
        io::stderr().write_all(text.as_bytes()).ok();
    }

    /// Prints `data` in the format that was asked for, or else as `lines` lays it out.
    pub fn show<T: Serialize + ?Sized>(
        &self,
        output: Output,
        data: &T,
        lines: impl FnOnce(&T) -> Vec<Line>,
    ) -> anyhow::Result<()> {
        match output.format {
            Some(format) => self.data(format, data),
            None => self.print(lines(data)),
        }
    }

    /// One document of a stream.
    pub fn data<T: Serialize + ?Sized>(&self, format: Format, data: &T) -> anyhow::Result<()> {
        write(&match format {
            Format::Json => json(&serde_json::to_string_pretty(data)?),
            Format::Yaml => yaml(data)?,
        })
    }

    pub fn is_screen(&self) -> bool {
        io::stdout().is_terminal() && !is_dumb()
    }

    /// Prints over what was there before. In a file or a pipe, after an empty line.
    pub fn redraw(&self, lines: Vec<Line>) -> anyhow::Result<()> {
        const CLEAR: &str = "\x1b[H\x1b[J";
        let is_screen = self.is_screen();
        let text = render(lines, self.may_colour && is_screen);
        write(&if is_screen { format!("{CLEAR}{text}") } else { text + "\n" })
    }

    /// Text that this program made, and that has tabs or other layout of its own.
    pub fn verbatim(&self, text: &str) -> anyhow::Result<()> {
        write(text)
    }
}

fn is_dumb() -> bool {
    env::var_os("TERM").is_some_and(|name| name == "dumb")
}

pub fn render(lines: impl IntoIterator<Item = Line>, in_colour: bool) -> String {
    lines.into_iter().map(|line| line.render(in_colour) + "\n").collect()
}

/// serde_json escapes only what JSON forbids. Other unsafe characters occur only in strings, so they can be escaped here.
fn json(text: &str) -> String {
    let mut safe = String::with_capacity(text.len() + 1);
    for c in text.chars().chain(['\n']) {
        if c != '\n' && is_unsafe(c) {
            safe.push_str(&format!("\\u{:04x}", u32::from(c)));
        } else {
            safe.push(c);
        }
    }
    safe
}

/// serde-saphyr leaves some of those characters as they are. JSON is YAML too, and can escape them all.
fn yaml<T: Serialize + ?Sized>(data: &T) -> anyhow::Result<String> {
    let text = serde_saphyr::to_string(&data)?;
    let is_safe = text.chars().all(|c| c == '\n' || !is_unsafe(c));
    Ok(format!("---\n{}", if is_safe { text } else { json(&serde_json::to_string_pretty(data)?) }))
}

fn write(text: &str) -> anyhow::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Err(Closed.into()),
        written => written.context("writing to standard output"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "a\u{1b}[2J\u{9b}31m\r\n\u{7f}\u{202e}\u{2028}z";

    #[test]
    fn no_form_of_output_holds_a_control_character() {
        let outputs = [
            render([Line::from(HOSTILE)], false),
            json(&serde_json::to_string_pretty(&[HOSTILE]).unwrap()),
            yaml(&[HOSTILE]).unwrap(),
        ];
        for output in &outputs {
            assert!(output.chars().all(|c| c == '\n' || !is_unsafe(c)), "{output:?}");
        }
        assert_eq!(outputs[0], "a\\u{1b}[2J\\u{9b}31m\\r\\n\\u{7f}\\u{202e}\\u{2028}z\n");
        assert_eq!(serde_json::from_str::<[String; 1]>(&outputs[1]).unwrap(), [HOSTILE]);
        assert_eq!(serde_saphyr::from_str::<Vec<String>>(&outputs[2]).unwrap(), [HOSTILE]);
    }
}
