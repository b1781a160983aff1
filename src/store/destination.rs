//! Claims, clears and removes a run's folder, touching only the names that are ours in it.

use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

use super::open::ensure_a_run;
use super::{HALF_WRITTEN, HTML, JOURNAL, JUNIT, LOGS, MARKDOWN, MARKER, RESULTS, folder_of, is_locked, open, publish};
use crate::cache::{is_digest, named_in, remove_contested};
use crate::model::{CellResult, Run};

const REPORTS: [&str; 4] = [RESULTS, HTML, MARKDOWN, JUNIT];

/// A folder in which our file names are ours to write.
pub struct Destination {
    folder: PathBuf,
    /// The marker, locked.
    reservation: Option<File>,
}

impl Destination {
    pub fn claim(folder: &Path) -> anyhow::Result<Self> {
        ensure!(folder.is_dir() || !folder.exists(), "{} is not a folder; name another", folder.display());
        if !folder.join(MARKER).exists() {
            // CI services drop hidden files from their artifacts.
            let run = folder.is_dir().then(|| open(folder).ok()).flatten().filter(|run| !run.offmatrix.is_empty());
            let mut names = REPORTS.iter().chain(&[JOURNAL, LOGS]).filter(|name| {
                !run.as_ref()
                    .is_some_and(|run| [RESULTS, JOURNAL, LOGS].contains(name) || renders(&folder.join(name), run))
            });
            if let Some(name) = names.find(|name| folder.join(name).symlink_metadata().is_ok()) {
                bail!("{} holds a {name} that offmatrix did not write; name another folder", folder.display());
            }
            let mark = || std::fs::create_dir_all(folder).and_then(|()| std::fs::write(folder.join(MARKER), ""));
            mark().with_context(|| format!("cannot write in {}", folder.display()))?;
        }
        Ok(Self::of_run(folder))
    }

    /// The folder of the run at `path`, to write to it again.
    pub fn reclaim(path: &Path) -> anyhow::Result<Self> {
        // The names beside such a copy are another run's, or the user's own.
        ensure!(
            !path.is_file() || path.ends_with(RESULTS),
            "{} is not the {RESULTS} of a run's folder",
            path.display()
        );
        ensure_a_run(path)?;
        Self::claim(&folder_of(path))
    }

    /// A folder that has been claimed before.
    pub fn of_run(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), reservation: None }
    }

    pub fn path(&self) -> &Path {
        &self.folder
    }

    pub fn write_results(&self, run: &Run) -> anyhow::Result<()> {
        publish(&self.folder.join(RESULTS), |file| Ok(serde_json::to_writer_pretty(file, run)?))
    }

    /// Removes an earlier run's files, but for the logs that these cells refer to.
    fn clear(&self, names: &[&str], cells: &[CellResult]) -> anyhow::Result<()> {
        let needed: HashSet<PathBuf> =
            cells.iter().flat_map(CellResult::logs).map(|log| self.folder.join(log)).collect();
        let logs = named_in(&self.folder.join(LOGS), is_log_name).filter(|log| !needed.contains(log));
        let halves = named_in(&self.folder, |name| name.starts_with(HALF_WRITTEN));
        let files = names.iter().map(|name| self.folder.join(name));
        files.chain(halves).chain(logs).filter(|path| !path.is_dir()).try_for_each(|path| remove_contested(&path))
    }

    /// Keeps other commands from writing here, and from pruning it, for as long as this lives.
    pub fn reserve(mut self) -> anyhow::Result<Self> {
        if self.reservation.is_some() {
            return Ok(self);
        }
        let marker = File::options().create(true).append(true).open(self.folder.join(MARKER));
        let marker = marker.with_context(|| format!("cannot write in {}", self.folder.display()))?;
        if is_locked(&marker) == Some(true) {
            bail!("another run is writing to {}; wait for it to end", self.folder.display());
        }
        self.reservation = Some(marker);
        Ok(self)
    }

    /// Makes room for a run that is starting.
    pub(super) fn clear_reports(&self, run: &Run) -> anyhow::Result<()> {
        self.clear(&REPORTS, &run.cells)
    }

    /// Makes room for a finished run whose logs are here already.
    pub fn replace_with(&self, run: &Run) -> anyhow::Result<()> {
        self.clear(&[JOURNAL], &run.cells)
    }

    /// Removes our files, and the folder only if they were all that it held.
    pub(super) fn remove_unless_reserved(self) -> anyhow::Result<()> {
        // Not created, since another run may have removed it just now.
        let marker = File::options().append(true).open(self.folder.join(MARKER));
        if marker.as_ref().is_ok_and(|marker| is_locked(marker) == Some(true)) {
            return Ok(());
        }
        self.clear(&[HTML, MARKDOWN, JUNIT, JOURNAL], &[])?;
        // Last, so that the next run goes on with a removal that was cut short.
        self.clear(&[RESULTS, MARKER], &[])?;
        // NFS keeps a file that is open, and so its folder.
        drop(marker);
        for folder in [self.folder.join(LOGS), self.folder] {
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
            self.write_log(name, &bytes).with_context(|| format!("cannot write in {}", self.folder.display()))?;
        }
        Ok(())
    }

    pub(super) fn write_log(&self, name: &str, bytes: &[u8]) -> std::io::Result<()> {
        let path = self.folder.join(LOGS).join(name);
        if path.metadata().is_ok_and(|file| file.len() == bytes.len() as u64) {
            return Ok(());
        }
        std::fs::create_dir_all(self.folder.join(LOGS))?;
        std::fs::write(path, bytes)
    }
}

/// JUnit has no place for the run's id.
fn renders(report: &Path, run: &Run) -> bool {
    std::fs::read_to_string(report)
        .is_ok_and(|text| text.contains(&run.id) || text.contains(r#"<testsuites name="offmatrix""#))
}

/// Logs are named by their content, so those of shards and of a resumed run never collide.
fn is_log_name(name: &str) -> bool {
    name.split_once('.')
        .is_some_and(|(digest, kind)| is_digest(digest) && ["stdout", "stderr", "trace"].contains(&kind))
}
