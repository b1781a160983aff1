//! The files behind a case, as far as the text shows them: no compiler is asked, since it may be
//! absent or be what is broken.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use indexmap::IndexSet;
use regex::bytes::Regex;

use crate::model::{Language, bytes_regex};

/// A larger file is data, with no includes to look for.
const SOURCE_LIMIT: u64 = 16 * 1024 * 1024;

/// Resolves the folder but not the file, so that a linked file keeps the name by which it is used.
pub fn real_path(path: &Path) -> std::io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) => Ok(folder.canonicalize()?.join(name)),
        _ => Ok(path),
    }
}

/// The folders that `-I` and its kin name among these flags, but for those of installed software.
pub fn include_folders(flags: &[String], project: &Path) -> Vec<PathBuf> {
    let followers = flags.iter().skip(1).map(Some).chain([None]);
    let named = flags.iter().zip(followers).filter_map(|(flag, next)| match flag.as_str() {
        "-I" | "-isystem" | "-iquote" => next.map(PathBuf::from),
        flag => flag.strip_prefix("-I").map(PathBuf::from),
    });
    let is_installed = |folder: &Path| {
        let system = ["/usr", "/opt"].iter().any(|root| folder.starts_with(root)) && !folder.starts_with(project);
        system || folder.join("Python.h").exists()
    };
    named.filter(|folder| folder.is_absolute() && folder.is_dir() && !is_installed(folder)).collect()
}

/// Adds these files and all that they include to `found`, by their real paths. It fails with one that cannot be read.
pub fn add_with_includes(
    mut pending: Vec<PathBuf>,
    include_folders: &[PathBuf],
    found: &mut IndexSet<PathBuf>,
) -> Result<(), (PathBuf, std::io::Error)> {
    // A quoted header's name anywhere also catches `#include MACRO` and Cython's `extern from`.
    static INCLUDE: LazyLock<Regex> = LazyLock::new(|| {
        bytes_regex(r#"(?im-u)^[ \t]*#?[ \t]*include[ \t]*["'<]([^"'>\n]+)|"([^"\n]+\.(?:h|hpp|hh|cuh|inc))""#)
    });
    while let Some(path) = pending.pop() {
        let mut read = || {
            let real = real_path(&path)?;
            let is_scanned = real.metadata()?.len() <= SOURCE_LIMIT;
            if found.insert(real.clone()) && is_scanned { std::fs::read(real) } else { Ok(Vec::new()) }
        };
        let text = read().map_err(|error| (path.clone(), error))?;
        for name in INCLUDE.captures_iter(&text).filter_map(|found| found.get(1).or(found.get(2))) {
            let name = String::from_utf8_lossy(name.as_bytes());
            let folders = path.parent().into_iter().chain(include_folders.iter().map(PathBuf::as_path));
            pending.extend(
                folders.map(|folder| folder.join(&*name)).filter(|path| !name.starts_with('/') && path.is_file()),
            );
        }
    }
    Ok(())
}

/// What a Python script may import from its own folder, itself included; nothing for any other file.
pub fn modules_beside(script: &Path) -> BTreeSet<PathBuf> {
    let is_python = |path: &Path| Language::of(path) == Some(Language::Python);
    let entries = is_python(script).then(|| script.with_file_name("").read_dir().ok()).flatten();
    entries
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| is_python(path) && path.is_file())
        .collect()
}
