//! Tells a project's own files from those that offmatrix and version control keep among them.

use std::io;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::{MARKER, WorkFolder};

/// The files and folders below this one that may be copied elsewhere, so not `.env` and its kin
/// either. Links are followed; one that leads nowhere, or round in a circle, is left out.
pub fn entries_below(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let is_wanted = |entry: &DirEntry| {
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy());
        match entry.file_type().is_dir() {
            true => name != ".git" && !path.join(MARKER).exists() && !WorkFolder::is_ours(path),
            false => entry.file_type().is_file() && name != ".env" && !name.starts_with(".env."),
        }
    };
    let entries =
        WalkDir::new(folder).min_depth(1).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_wanted);
    let is_dead_end =
        |error: &walkdir::Error| error.loop_ancestor().is_some() || error.path().is_some_and(|path| !path.exists());
    entries.filter(|entry| !entry.as_ref().is_err_and(is_dead_end)).map(|entry| Ok(entry?.into_path())).collect()
}
