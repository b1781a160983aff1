//! Claims, clears and removes a run's folder, touching only the names that are ours in it.

use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

use super::{HALF_WRITTEN, HTML, JOURNAL, JUNIT, LOGS, MARKDOWN, MARKER, RESULTS, is_locked, open, publish};
use crate::cache::is_digest;
use crate::model::{CellResult, Run};

const REPORTS: [&str; 4] = [RESULTS, HTML, MARKDOWN, JUNIT];

/// A folder in which our file names are ours to write.
pub struct Destination(PathBuf);

impl Destination {
    pub fn claim(folder: &Path) -> anyhow::Result<Self> {
        ensure!(folder.is_dir() || !folder.exists(), "{} is not a folder; name another", folder.display());
        if !folder.join(MARKER).exists() {
            // CI services drop hidden files from their artifacts.
            let lost_its_marker = folder.is_dir() && open(folder).is_ok_and(|run| !run.offmatrix.is_empty());
            let mut names = REPORTS.iter().chain(&[JOURNAL, LOGS]).filter(|_| !lost_its_marker);
            if let Some(name) = names.find(|name| folder.join(name).symlink_metadata().is_ok()) {
                bail!("{} holds a {name} that offmatrix did not write; name another folder", folder.display());
            }
            let mark = || std::fs::create_dir_all(folder).and_then(|()| std::fs::write(folder.join(MARKER), ""));
            mark().with_context(|| format!("cannot write in {}", folder.display()))?;
        }
        Ok(Self(folder.to_owned()))
    }

    /// A folder from which a run has been read.
    pub fn of_run(folder: &Path) -> Self {
        Self(folder.to_owned())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn write_results(&self, run: &Run) -> anyhow::Result<()> {
        publish(&self.0.join(RESULTS), |file| Ok(serde_json::to_writer_pretty(file, run)?))
    }

    /// Removes an earlier run's files, but for the logs that these cells refer to.
    fn clear(&self, names: &[&str], cells: &[CellResult]) -> std::io::Result<()> {
        let needed: HashSet<PathBuf> = cells.iter().flat_map(CellResult::logs).map(|log| self.0.join(log)).collect();
        let logs = self.0.join(LOGS).read_dir().into_iter().flatten().flatten();
        let logs = logs.filter(|entry| entry.file_name().to_str().is_some_and(is_log_name)).map(|entry| entry.path());
        let files = names.iter().map(|name| self.0.join(name)).filter(|path| path.exists());
        let entries = self.0.read_dir()?.flatten();
        let halves = entries
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(HALF_WRITTEN))
            .map(|entry| entry.path());
        files.chain(halves).chain(logs.filter(|log| !needed.contains(log))).try_for_each(std::fs::remove_file)
    }

    /// No other run can write here while the file is open.
    pub(super) fn reserve(&self) -> anyhow::Result<File> {
        let marker = File::options().create(true).append(true).open(self.0.join(MARKER));
        let marker = marker.with_context(|| format!("cannot write in {}", self.0.display()))?;
        if is_locked(&marker) == Some(true) {
            bail!("another run is writing to {}; wait for it, or name another folder with --out", self.0.display());
        }
        Ok(marker)
    }

    /// Makes room for a run that is starting.
    pub(super) fn clear_reports(&self, run: &Run) -> anyhow::Result<()> {
        self.clear(&REPORTS, &run.cells).with_context(|| format!("cannot write in {}", self.0.display()))
    }

    /// Makes room for a finished run whose logs are here already.
    pub fn replace_with(&self, run: &Run) -> anyhow::Result<()> {
        let _in_use = self.reserve()?;
        self.clear(&[JOURNAL], &run.cells).with_context(|| format!("cannot write in {}", self.0.display()))
    }

    /// Removes our files, and the folder only if they were all that it held.
    pub(super) fn remove(self) -> std::io::Result<()> {
        self.clear(&[&REPORTS[..], &[JOURNAL, MARKER]].concat(), &[])?;
        for folder in [self.0.join(LOGS), self.0] {
            let _ = std::fs::remove_dir(folder);
        }
        Ok(())
    }

    /// Brings a cell's logs here from the run in which it ended. One that is gone from there stays gone.
    pub fn copy_logs(&self, cell: &CellResult, from: &Path) -> anyhow::Result<()> {
        // The names come from a stored run, which may come from anywhere.
        let names =
            cell.logs().filter_map(|log| log.strip_prefix(LOGS)?.strip_prefix('/')).filter(|name| is_log_name(name));
        for name in names.filter(|name| from.join(LOGS).join(name).is_file()) {
            let log = from.join(LOGS).join(name);
            let bytes = std::fs::read(&log).with_context(|| format!("cannot read {}", log.display()))?;
            self.write_log(name, &bytes).with_context(|| format!("cannot write in {}", self.0.display()))?;
        }
        Ok(())
    }

    pub(super) fn write_log(&self, name: &str, bytes: &[u8]) -> std::io::Result<()> {
        let path = self.0.join(LOGS).join(name);
        if path.metadata().is_ok_and(|file| file.len() == bytes.len() as u64) {
            return Ok(());
        }
        std::fs::create_dir_all(self.0.join(LOGS))?;
        std::fs::write(path, bytes)
    }
}

/// Logs are named by their content, so those of shards and of a resumed run never collide.
fn is_log_name(name: &str) -> bool {
    name.split_once('.')
        .is_some_and(|(digest, kind)| is_digest(digest) && ["stdout", "stderr", "trace"].contains(&kind))
}
