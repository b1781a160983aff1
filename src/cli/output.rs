//! Results go to stdout; progress and errors go to stderr.

use std::borrow::Cow;
use std::io::{ErrorKind, IsTerminal, Write};

use super::{Failure, harness_fault};
use crate::report::{Screen, inert};

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

pub fn in_github_actions() -> bool {
    std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true")
}

/// GitHub's runner obeys `##[command]` anywhere in a line, even if a test program printed it.
fn defused(text: &str) -> Cow<'_, str> {
    if in_github_actions() { text.replace("##[", "## [").into() } else { text.into() }
}

pub fn print(text: &str) -> Result<(), Failure> {
    print_exactly(&defused(text))
}

/// A reader that has seen enough, such as `head`, is no error.
pub fn print_exactly(text: &str) -> Result<(), Failure> {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(harness_fault(anyhow::anyhow!("cannot write to stdout: {error}")))
        }
        _ => Ok(()),
    }
}

pub fn print_json(value: &impl serde::Serialize) -> Result<(), Failure> {
    print_exactly(&(serde_json::to_string_pretty(value).map_err(harness_fault)? + "\n"))
}

pub fn note(text: &str) {
    // With stderr gone there is nowhere left to complain.
    let _ = std::io::stderr().write_all(defused(&(inert(text) + "\n")).as_bytes());
}

pub fn screen() -> Screen {
    let terminal = console::Term::stdout().size_checked().filter(|_| std::io::stdout().is_terminal());
    let columns = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let no_colour = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    Screen {
        width: terminal.map(|(_, width)| width).or(columns).unwrap_or(120).max(40),
        colour: console::colors_enabled() && !no_colour,
    }
}
