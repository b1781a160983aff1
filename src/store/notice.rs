//! Notes that a new run has set out to replace a stored one, which must stay whole until the new one has a plan.

use std::path::{Path, PathBuf};

use super::holds_a_run;
use crate::cache::digest;

/// It stays behind if the new run never gets that far.
pub struct Notice(Option<PathBuf>);

fn file_for(work_root: &Path, run: &Path) -> Option<PathBuf> {
    Some(work_root.join(format!(".replacing-{}", digest(&run.canonicalize().ok()?.to_string_lossy()))))
}

impl Notice {
    pub fn give(work_root: &Path, run: &Path) -> Self {
        let write = |file: &PathBuf| std::fs::create_dir_all(work_root).and_then(|()| std::fs::write(file, "")).is_ok();
        Self(file_for(work_root, run).filter(|_| holds_a_run(run)).filter(write))
    }

    pub fn exists(work_root: &Path, run: &Path) -> bool {
        file_for(work_root, run).is_some_and(|file| file.exists())
    }

    pub fn withdraw(self) {
        self.0.iter().for_each(|file| _ = std::fs::remove_file(file));
    }
}
