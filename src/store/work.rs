//! Where one run builds. Its products stay, for a look, until the next run has ended.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::is_locked;
use crate::cache;
use crate::model::storable;

const DEFAULT_NAME: &str = ".offmatrix";
const PREFIX: &str = "run-";
/// Marks a folder as ours and as no longer in use.
const FINISHED: &str = ".offmatrix-finished";
/// Names the machine of the run, which holds a lock on it. Where locks are refused, a killed run's folder stays.
const OWNER: &str = ".offmatrix-owner";

pub struct WorkFolder {
    path: PathBuf,
    unused_before: Vec<PathBuf>,
    _in_use: Option<File>,
}

impl WorkFolder {
    pub fn default_root(matrix: &Path) -> PathBuf {
        matrix.with_file_name(DEFAULT_NAME)
    }

    pub fn create(root: &Path) -> anyhow::Result<Self> {
        let path = Self::create_lasting(root)?;
        // The name is written under the lock, so that no other run can find the folder abandoned.
        let owner = File::create(path.join(OWNER)).ok().filter(|owner| is_locked(owner) == Some(false));
        let owner = owner.filter(|mut owner| owner.write_all(&this_machine()).is_ok());
        Ok(Self { unused_before: unused_in(root), path, _in_use: owner })
    }

    /// A folder for work that goes on even if this process is killed. It stays until it is released.
    pub fn create_lasting(root: &Path) -> anyhow::Result<PathBuf> {
        let attempt = || {
            std::fs::create_dir_all(root)?;
            if root.ends_with(DEFAULT_NAME) && !root.join(".gitignore").exists() {
                std::fs::write(root.join(".gitignore"), "*\n")?;
            }
            anyhow::Ok(tempfile::Builder::new().prefix(PREFIX).tempdir_in(storable(&root.canonicalize()?)?)?.keep())
        };
        attempt().with_context(|| format!("cannot make a folder in {}; name another with --work-dir", root.display()))
    }

    /// Lets a later run remove the folder.
    pub fn release(folder: &Path) {
        let _ = std::fs::write(folder.join(FINISHED), "");
    }

    pub fn remove_unused(root: &Path) -> anyhow::Result<()> {
        unused_in(root).iter().try_for_each(|folder| remove(folder))
    }

    /// Whether it holds builds or the cache.
    pub(super) fn is_ours(folder: &Path) -> bool {
        [DEFAULT_NAME, cache::FOLDER].iter().any(|name| folder.ends_with(name))
            || [OWNER, FINISHED].iter().any(|name| folder.join(name).exists())
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Tidying is best effort: another run may be doing the same.
    pub fn finish(self) {
        self.unused_before.iter().for_each(|folder| _ = remove(folder));
    }
}

impl Drop for WorkFolder {
    fn drop(&mut self) {
        Self::release(&self.path);
    }
}

/// The marks go last, or a removal that is cut short would leave a folder that no run knows as its own.
fn remove(folder: &Path) -> anyhow::Result<()> {
    let mut unmarked = cache::named_in(folder, |name| name != FINISHED && name != OWNER);
    unmarked.try_for_each(|entry| cache::remove_contested(&entry))?;
    cache::remove_contested(folder)
}

fn this_machine() -> Vec<u8> {
    rustix::system::uname().nodename().to_bytes().to_owned()
}

fn unused_in(root: &Path) -> Vec<PathBuf> {
    // Some shared file systems keep locks for each machine apart, so only this one's can be trusted.
    let is_abandoned = |owner: PathBuf| {
        std::fs::read(&owner).is_ok_and(|name| name == this_machine())
            && File::options().append(true).open(owner).is_ok_and(|owner| is_locked(&owner) == Some(false))
    };
    let folders = cache::named_in(root, |name| name.starts_with(PREFIX));
    folders.filter(|path| path.join(FINISHED).is_file() || is_abandoned(path.join(OWNER))).collect()
}
