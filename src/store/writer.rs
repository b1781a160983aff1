//! Writes a run's folder while the run goes on.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, bail};
use regex::Regex;

use super::{HTML, JOURNAL, JUNIT, LOGS, MARKDOWN, MARKER, RESULTS, publish};
use crate::model::{CellResult, Output, Run, regex};
use crate::process::Capture;

/// Output up to this size stands in `results.json` itself; more goes to a file of its own.
const INLINE_BYTES: usize = 6000;
const FILES: [&str; 5] = [RESULTS, HTML, MARKDOWN, JUNIT, JOURNAL];

/// A folder in which our file names are ours to write.
pub struct Destination(PathBuf);

impl Destination {
    pub fn claim(folder: &Path) -> anyhow::Result<Self> {
        if !folder.join(MARKER).exists() {
            if let Some(name) = FILES.iter().chain([&LOGS]).find(|name| folder.join(name).symlink_metadata().is_ok()) {
                bail!("{} holds a {name} that offmatrix did not write; name another folder", folder.display());
            }
            let mark = || std::fs::create_dir_all(folder).and_then(|()| std::fs::write(folder.join(MARKER), ""));
            mark().with_context(|| format!("cannot write in {}", folder.display()))?;
        }
        Ok(Self(folder.to_owned()))
    }

    /// A folder from which a run has been read. It may have lost its marker on the way, as CI artifacts do.
    pub fn of_run(folder: &Path) -> Self {
        Self(folder.to_owned())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn write_results(&self, run: &Run) -> anyhow::Result<()> {
        publish(&self.0.join(RESULTS), |file| Ok(serde_json::to_writer_pretty(file, run)?))
    }

    /// An earlier run's results must not outlive the start of this one, or a kill would leave them as its own.
    pub fn clear(&self) -> std::io::Result<()> {
        let files = FILES.iter().map(|name| self.0.join(name)).filter(|path| path.exists());
        files.chain(logs_in(&self.0)).try_for_each(std::fs::remove_file)
    }

    /// Removes our files, and the folder only if they were all that it held.
    pub(super) fn remove(self) -> std::io::Result<()> {
        self.clear()?;
        std::fs::remove_file(self.0.join(MARKER))?;
        for folder in [self.0.join(LOGS), self.0] {
            let _ = std::fs::remove_dir(folder);
        }
        Ok(())
    }

    pub fn copy_logs(&self, from: &Path) -> std::io::Result<()> {
        let folder = self.0.join(LOGS);
        std::fs::create_dir_all(&folder)?;
        logs_in(from)
            .try_for_each(|log| std::fs::copy(&log, folder.join(log.file_name().unwrap_or_default())).map(drop))
    }
}

fn logs_in(run: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    static LOG_NAME: LazyLock<Regex> = LazyLock::new(|| regex(r"^(step|cell)-[0-9]+\.(stdout|stderr|trace)$"));
    let entries = run.join(LOGS).read_dir().into_iter().flatten().flatten();
    entries.filter(|entry| LOG_NAME.is_match(&entry.file_name().to_string_lossy())).map(|entry| entry.path())
}

pub struct RunWriter {
    pub destination: Destination,
    journal: File,
}

impl RunWriter {
    /// `run` lists every cell as unfinished.
    pub fn start(destination: Destination, run: &Run) -> anyhow::Result<Self> {
        let folder = destination.path().to_owned();
        let attempt = || {
            destination.clear()?;
            std::fs::create_dir_all(folder.join(LOGS))?;
            let writer = Self { destination, journal: File::create_new(folder.join(JOURNAL))? };
            writer.append(run).map(|()| writer)
        };
        attempt().with_context(|| format!("cannot write in {}", folder.display()))
    }

    pub fn record(&self, cell: &CellResult) -> anyhow::Result<()> {
        self.append(cell).with_context(|| format!("cannot write {}", self.destination.path().join(JOURNAL).display()))
    }

    fn append(&self, entry: &impl serde::Serialize) -> std::io::Result<()> {
        let mut line = serde_json::to_vec(entry)?;
        line.push(b'\n');
        (&self.journal).write_all(&line)
    }

    /// Returns the log's path inside the run. A full disk costs the log, and the journal then reports it.
    pub fn save_log(&self, name: &str, bytes: &[u8]) -> Option<String> {
        let path = format!("{LOGS}/{name}");
        std::fs::write(self.destination.path().join(&path), bytes).ok().map(|()| path)
    }

    pub fn output(&self, name: &str, capture: &Capture) -> Output {
        let kept = capture.kept();
        let inline =
            std::str::from_utf8(&kept).ok().filter(|text| text.len() <= INLINE_BYTES && capture.whole().is_some());
        Output {
            text: inline.map_or_else(|| excerpt(&kept), Into::into),
            bytes: capture.total(),
            file: if inline.is_some() { None } else { self.save_log(name, &kept) },
            cut: capture.whole().is_none(),
        }
    }
}

fn excerpt(bytes: &[u8]) -> String {
    if bytes.len() <= INLINE_BYTES {
        return String::from_utf8_lossy(bytes).into_owned();
    }
    let (head, tail) = (&bytes[..INLINE_BYTES / 2], &bytes[bytes.len() - INLINE_BYTES / 2..]);
    format!("{}\n[…]\n{}", String::from_utf8_lossy(head), String::from_utf8_lossy(tail))
}
