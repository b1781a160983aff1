//! Tells a project's own files from those that offmatrix and version control keep among them.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::holds_a_run;

const LEFT_OUT: [&str; 3] = [".offmatrix", ".git", "reports"];

/// Files that may be copied elsewhere, so not `.env` and its kin either.
pub fn files_below(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_wanted = |entry: &DirEntry| match entry.file_type().is_dir() {
        true => !LEFT_OUT.iter().any(|name| entry.file_name() == *name) && !holds_a_run(entry.path()),
        false => !entry.file_name().to_string_lossy().starts_with(".env"),
    };
    let entries = WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter().filter_entry(is_wanted);
    entries.flatten().map(DirEntry::into_path).filter(|path| path.is_file())
}
