//! Notes that a new run has set out to replace a stored one, which must stay whole until the new one has a plan.

use std::path::{Path, PathBuf};

use anyhow::ensure;

use super::{JOURNAL, open};
use crate::cache::digest;

/// It stays behind if the new run never gets that far.
pub struct Notice(Option<PathBuf>);

fn file_for(work_root: &Path, run: &Path) -> Option<PathBuf> {
    // These tell the run from any that later takes its place. A merged one has no journal.
    let written = run.join(JOURNAL).metadata().and_then(|journal| journal.modified()).ok();
    let origins = written.is_none().then(|| open(run).ok()).flatten().map(|run| run.origins);
    let place = run.canonicalize().or_else(|_| std::path::absolute(run)).ok()?;
    Some(work_root.join(format!(".replacing-{}", digest(&(place.to_string_lossy(), written, origins)))))
}

impl Notice {
    pub fn give(work_root: &Path, run: &Path) -> Self {
        let write = |file: &PathBuf| std::fs::create_dir_all(work_root).and_then(|()| std::fs::write(file, "")).is_ok();
        Self(file_for(work_root, run).filter(write))
    }

    /// Fails if the run in this folder would stand in for a later one.
    pub fn check(work_root: &Path, run: &Path) -> anyhow::Result<()> {
        ensure!(
            !file_for(work_root, run).is_some_and(|file| file.exists()),
            "{} is outdated: a later run was to take its place, and stopped before it had a plan or has not yet \
             done so; run that one again",
            run.display()
        );
        Ok(())
    }

    pub fn withdraw(self) {
        self.0.iter().for_each(|file| _ = std::fs::remove_file(file));
    }
}
