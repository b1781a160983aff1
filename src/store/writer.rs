//! Writes a run's folder while the run goes on.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::Context;

use super::{Destination, JOURNAL, LOGS, masked, publish};
use crate::cache::digest_bytes;
use crate::model::{CellResult, Output, Run};
use crate::process::Capture;

/// Output up to this size stands in `results.json` itself; more goes to a file of its own.
const INLINE_BYTES: usize = 6000;

pub struct RunWriter {
    pub destination: Destination,
    journal: File,
}

impl RunWriter {
    /// `run` lists as unfinished every cell that has not ended.
    pub fn start(destination: Destination, run: &Run) -> anyhow::Result<Self> {
        let destination = destination.reserve()?;
        let journal = new_journal(destination.path(), run)?;
        // Only now, so that a full disk leaves an earlier run whole. Left longer, a kill would pass it off as this one.
        destination.clear_reports(run)?;
        Ok(Self { destination, journal })
    }

    /// Records a change to the run as a whole.
    pub fn restart(&mut self, run: &Run) -> anyhow::Result<()> {
        new_journal(self.destination.path(), run).map(|journal| self.journal = journal)
    }

    pub fn record(&self, cell: &CellResult) -> anyhow::Result<()> {
        let mut line = serde_json::to_vec(cell)?;
        line.push(b'\n');
        let written = (&self.journal).write_all(&line);
        written.with_context(|| format!("cannot write {}", self.destination.path().join(JOURNAL).display()))
    }

    /// Returns the log's path inside the run. A full disk costs the log, and the journal then reports it.
    pub fn save_log(&self, kind: &str, bytes: &[u8]) -> Option<String> {
        let bytes = masked(bytes);
        let name = format!("{}.{kind}", digest_bytes(&bytes));
        self.destination.write_log(&name, &bytes).ok().map(|()| format!("{LOGS}/{name}"))
    }

    pub fn output(&self, kind: &str, capture: &Capture) -> Output {
        let kept = capture.kept();
        let kept = masked(&kept);
        let inline =
            std::str::from_utf8(&kept).ok().filter(|text| text.len() <= INLINE_BYTES && capture.whole().is_some());
        Output {
            text: inline.map_or_else(|| excerpt(&kept), Into::into),
            bytes: capture.total(),
            file: if inline.is_some() { None } else { self.save_log(kind, &kept) },
            cut: capture.whole().is_none(),
        }
    }
}

fn new_journal(folder: &Path, run: &Run) -> anyhow::Result<File> {
    let path = folder.join(JOURNAL);
    publish(&path, |file| {
        serde_json::to_writer(&mut *file, run)?;
        Ok(file.write_all(b"\n")?)
    })?;
    File::options().append(true).open(&path).with_context(|| format!("cannot write {}", path.display()))
}

fn excerpt(bytes: &[u8]) -> String {
    if bytes.len() <= INLINE_BYTES {
        return String::from_utf8_lossy(bytes).into_owned();
    }
    let (head, tail) = (&bytes[..INLINE_BYTES / 2], &bytes[bytes.len() - INLINE_BYTES / 2..]);
    format!("{}\n[…]\n{}", String::from_utf8_lossy(head), String::from_utf8_lossy(tail))
}
