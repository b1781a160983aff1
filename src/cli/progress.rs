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
        Self { bar, total, finished: 0, unexpected: 0 }
    }

    pub fn show(&mut self, event: &Event) {
        let cell = match (event, &self.bar) {
            (Event::Finished(cell), _) => cell,
            (Event::Started { cell, activity }, Some(bar)) => return bar.set_message(format!("{activity} {cell}")),
            (Event::Started { .. }, None) => return,
        };
        self.finished += 1;
        self.unexpected += usize::from(cell.verdict.is_unexpected());
        let line = format!("{:<16} {}", cell.outcome(), cell.id);
        match &self.bar {
            // The summary says once why cells were skipped.
            None if cell.verdict == Verdict::Skipped => {}
            None => note(&format!(
                "[{:>width$}/{}] {line}",
                self.finished,
                self.total,
                width = self.total.to_string().len()
            )),
            Some(bar) => {
                if cell.verdict.is_unexpected() {
                    bar.set_prefix(format!(", {} unexpected", self.unexpected));
                    bar.println(inert(&line));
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
