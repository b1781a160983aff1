//! Where one run builds. Its products stay, for a look, until the next run has ended.

use std::path::{Path, PathBuf};

use anyhow::Context;

const DEFAULT_NAME: &str = ".offmatrix";
const PREFIX: &str = "run-";
/// Marks a folder as ours and as no longer in use. No lock is needed, so none can be refused.
const FINISHED: &str = ".offmatrix-finished";

pub struct WorkFolder {
    path: PathBuf,
    finished_before: Vec<PathBuf>,
}

impl WorkFolder {
    pub fn default_root(matrix: &Path) -> PathBuf {
        matrix.with_file_name(DEFAULT_NAME)
    }

    pub fn create(root: &Path) -> anyhow::Result<Self> {
        let attempt = || {
            std::fs::create_dir_all(root)?;
            if root.ends_with(DEFAULT_NAME) && !root.join(".gitignore").exists() {
                std::fs::write(root.join(".gitignore"), "*\n")?;
            }
            let root = root.canonicalize()?;
            let finished_before = finished_in(&root);
            std::io::Result::Ok(Self {
                path: tempfile::Builder::new().prefix(PREFIX).tempdir_in(root)?.keep(),
                finished_before,
            })
        };
        attempt().with_context(|| format!("cannot make a folder in {}; name another with --work-dir", root.display()))
    }

    pub fn remove_finished(root: &Path) -> std::io::Result<()> {
        finished_in(root).into_iter().try_for_each(std::fs::remove_dir_all)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Tidying is best effort: another run may be doing the same.
    pub fn finish(self) {
        let _ = std::fs::write(self.path.join(FINISHED), "");
        for folder in self.finished_before {
            let _ = std::fs::remove_dir_all(folder);
        }
    }
}

fn finished_in(root: &Path) -> Vec<PathBuf> {
    let folders = root.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    folders.filter(|path| path.join(FINISHED).is_file()).collect()
}
