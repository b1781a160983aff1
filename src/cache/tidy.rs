//! Keeps the cache within its size. It removes only folders with names that the cache gives.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Context;

use super::entry::{MANIFEST, UNFINISHED_PREFIX};
use super::{FOLDER, is_digest};

/// An unfinished entry older than this was left by a kill.
const ABANDONED: Duration = Duration::from_secs(3600);

/// The entries of a folder whose names are wanted. One that is gone, or cannot be read, has none.
pub fn named_in(folder: &Path, is_wanted: fn(&str) -> bool) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.filter(move |entry| is_wanted(&entry.file_name().to_string_lossy())).map(|entry| entry.path())
}

fn entries(cache: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    named_in(cache, |name| name.starts_with(UNFINISHED_PREFIX) || is_digest(name))
}

fn size(entry: &Path) -> u64 {
    entry
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|file| file.metadata().ok())
        .map(|file| file.len())
        .sum()
}

pub fn trim(cache: &Path, limit: u64) {
    let used =
        |entry: &Path| entry.join(MANIFEST).metadata().or_else(|_| entry.metadata()).and_then(|file| file.modified());
    let mut entries: Vec<_> =
        entries(cache).map(|entry| (used(&entry).unwrap_or(SystemTime::UNIX_EPOCH), entry)).collect();
    entries.sort();
    let mut total = 0;
    for (used, entry) in entries.into_iter().rev() {
        let unfinished = entry.file_name().is_some_and(|name| name.to_string_lossy().starts_with(UNFINISHED_PREFIX));
        total += size(&entry);
        if if unfinished { used.elapsed().is_ok_and(|age| age > ABANDONED) } else { total > limit } {
            let _ = std::fs::remove_dir_all(entry);
        }
    }
}

/// Empties the cache in this work folder.
pub fn remove(work_root: &Path) -> anyhow::Result<()> {
    let cache = work_root.join(FOLDER);
    entries(&cache).try_for_each(|entry| remove_contested(&entry))?;
    let _ = std::fs::remove_dir(cache);
    Ok(())
}

/// Removes a file or folder, unless another run is quicker to remove it, or is filling it anew.
pub fn remove_contested(path: &Path) -> anyhow::Result<()> {
    let removed = match path.symlink_metadata() {
        Ok(found) if found.is_dir() => std::fs::remove_dir_all(path),
        Ok(_) => std::fs::remove_file(path),
        Err(error) => Err(error),
    };
    match removed {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::DirectoryNotEmpty) => Ok(()),
        removed => removed.with_context(|| format!("cannot remove {}", path.display())),
    }
}
