//! Where one run builds. Its products stay, for a look, until the next run has ended.

use std::path::{Path, PathBuf};

use anyhow::Context;

const PREFIX: &str = "run-";
/// Marks a folder as ours and as no longer in use. No lock is needed, so none can be refused.
const FINISHED: &str = ".offmatrix-finished";

pub struct WorkFolder {
    path: PathBuf,
    finished_before: Vec<PathBuf>,
}

impl WorkFolder {
    pub fn default_root(matrix: &Path) -> PathBuf {
        matrix.with_file_name(".offmatrix")
    }

    pub fn create(root: &Path) -> anyhow::Result<Self> {
        let attempt = || {
            if !root.exists() {
                std::fs::create_dir_all(root)?;
                std::fs::write(root.join(".gitignore"), "*\n")?;
            }
            let root = root.canonicalize()?;
            let earlier = root.read_dir()?.flatten().map(|entry| entry.path());
            let finished_before = earlier.filter(|path| path.join(FINISHED).is_file()).collect();
            std::io::Result::Ok(Self {
                path: tempfile::Builder::new().prefix(PREFIX).tempdir_in(root)?.keep(),
                finished_before,
            })
        };
        attempt().with_context(|| format!("cannot make a folder in {}; name another with --work-dir", root.display()))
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
