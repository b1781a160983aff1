//! Progress on stderr: a bar on a terminal, and one plain line for each cell anywhere else.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::output::note;
use crate::execute::Event;
use crate::model::Verdict;
use crate::report::inert;

pub struct Progress {
    bar: Option<ProgressBar>,
    total: usize,
    finished: usize,
    unexpected: usize,
    status: String,
}

impl Progress {
    pub fn new(total: usize) -> Self {
        let in_ci = std::env::var("CI").is_ok_and(|value| !["", "0", "false"].contains(&value.as_str()));
        let bar = Some(ProgressBar::new(total as u64)).filter(|bar| !bar.is_hidden() && !in_ci);
        if let (Some(bar), Ok(style)) =
            (&bar, ProgressStyle::with_template("{elapsed:>4} {bar:24} {pos}/{len}{prefix} {wide_msg}"))
        {
            bar.set_style(style);
            bar.enable_steady_tick(Duration::from_millis(500));
        }
        Self { bar, total, finished: 0, unexpected: 0, status: String::new() }
    }

    pub fn say(&self, line: &str) {
        self.bar.as_ref().map_or_else(|| note(line), |bar| bar.println(inert(line)));
    }

    /// What is going on elsewhere. Without a bar, it is said whenever it changes.
    pub fn status(&mut self, status: String) {
        match &self.bar {
            Some(bar) => bar.set_message(inert(&status)),
            None if status != self.status => note(&status),
            None => {}
        }
        self.status = status;
    }

    pub fn show(&mut self, event: &Event) {
        let (cell, outcome, verdict) = match event {
            Event::Finished(cell) => (cell, cell.outcome(), cell.verdict),
            Event::Built(cell) => (cell, Verdict::Built.to_string(), Verdict::Built),
            Event::Started { cell, activity } => {
                return self.bar.iter().for_each(|bar| bar.set_message(format!("{activity} {cell}")));
            }
        };
        self.finished += 1;
        self.unexpected += usize::from(verdict.is_unexpected());
        let line = format!("{outcome:<16} {}", cell.id);
        match &self.bar {
            // The summary says once why cells were skipped.
            None if verdict == Verdict::Skipped => {}
            None => note(&format!(
                "[{:>width$}/{}] {line}",
                self.finished,
                self.total,
                width = self.total.to_string().len()
            )),
            Some(bar) => {
                if verdict.is_unexpected() {
                    bar.set_prefix(format!(", {} unexpected", self.unexpected));
                    self.say(&line);
                }
                bar.inc(1);
            }
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}
