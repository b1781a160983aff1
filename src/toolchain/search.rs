//! Looks for programs and libraries in the file system.

use std::path::{Path, PathBuf};

use super::Program;
use crate::model::Version;
use crate::process::Shell;

/// Replaces every family's usual folders with a list like PATH; empty, it limits the search to PATH.
const SEARCH_VARIABLE: &str = "OFFMATRIX_SEARCH_PATH";

pub fn program(shell: &Shell, path: PathBuf) -> Program {
    let name = path.file_name().filter(|name| shell.which(name).as_ref() == Some(&path));
    Program { word: name.unwrap_or(path.as_os_str()).to_string_lossy().into_owned(), path }
}

pub fn first_program(shell: &Shell, names: &[&str]) -> Option<Program> {
    names.iter().find_map(|name| shell.which(name)).map(|path| program(shell, path))
}

/// The paths below `root` that match a glob, those with the highest numbers in them first.
pub fn glob_below(root: &Path, pattern: &str) -> Vec<PathBuf> {
    let pattern = Path::new(&glob::Pattern::escape(&root.to_string_lossy())).join(pattern);
    let mut paths: Vec<_> = glob::glob(&pattern.to_string_lossy()).into_iter().flatten().flatten().collect();
    paths.sort_by_cached_key(|path| std::cmp::Reverse(numbers_in(&path.to_string_lossy())));
    paths
}

fn numbers_in(text: &str) -> Vec<u64> {
    text.split(|c: char| !c.is_ascii_digit()).filter_map(|number| number.parse().ok()).collect()
}

/// PATH, then the folders that match the globs.
pub fn folders(shell: &Shell, usual: &[&str]) -> Vec<PathBuf> {
    let mut folders = shell.path_folders();
    match shell.var(SEARCH_VARIABLE) {
        Some(list) => folders.extend(std::env::split_paths(&list).filter(|folder| folder.is_absolute())),
        None => folders.extend(usual.iter().flat_map(|pattern| glob_below(Path::new("/"), pattern))),
    }
    folders
}

/// The distinct programs called `NAME` or `NAME-VERSION`: plain names in the folders' order, then the newest.
pub fn installed(shell: &Shell, folders: &[PathBuf], names: &[&str]) -> Vec<PathBuf> {
    let plain = names.iter().flat_map(|name| folders.iter().map(move |folder| folder.join(name)));
    let mut versioned: Vec<(Version, PathBuf)> = Vec::new();
    for entry in folders.iter().filter_map(|folder| folder.read_dir().ok()).flatten().flatten() {
        let file_name = entry.file_name();
        let Some((name, version)) = file_name.to_str().and_then(|name| name.rsplit_once('-')) else { continue };
        if names.contains(&name) {
            versioned.extend(version.parse().ok().map(|version| (version, entry.path())));
        }
    }
    versioned.sort_by(|a, b| b.0.cmp(&a.0));

    let mut seen = std::collections::HashSet::new();
    let all = plain.chain(versioned.into_iter().map(|(_, path)| path));
    // With the name, because `gcc-12` may have siblings that its link `gcc` has not.
    let identity = |path: &Path| (path.file_name().map(ToOwned::to_owned), path.canonicalize().ok());
    all.filter(|path| shell.which(path).is_some() && seen.insert(identity(path))).collect()
}
