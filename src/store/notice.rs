//! Notes that a new run has set out to replace a stored one, which must stay whole until the new one has a plan.

use std::path::{Path, PathBuf};

use anyhow::ensure;

use super::{JOURNAL, RESULTS};
use crate::cache::digest;

/// It stays behind if the new run never gets that far.
pub struct Notice(Option<PathBuf>);

/// The time tells the run from any that later takes its place.
fn file_for(work_root: &Path, run: &Path) -> Option<PathBuf> {
    let written = [JOURNAL, RESULTS].iter().find_map(|name| run.join(name).metadata().ok()?.modified().ok())?;
    Some(work_root.join(format!(".replacing-{}", digest(&(run.canonicalize().ok()?.to_string_lossy(), written)))))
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
            "{} is outdated: the run after it stopped before it had a plan, or has not yet taken its place",
            run.display()
        );
        Ok(())
    }

    pub fn withdraw(self) {
        self.0.iter().for_each(|file| _ = std::fs::remove_file(file));
    }
}
