//! The folders in which steps run.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use super::build::Done;
use crate::model::{Place, Step, StepId};

/// Longer file names are refused by most file systems.
const NAME_LIMIT: usize = 200;

pub fn of_step(work: &Path, step: &Step, id: StepId) -> PathBuf {
    match &step.place {
        Place::Apart => work.join("steps").join(id.to_string()),
        Place::Cell(cell) => of_cell(work, cell),
    }
}

/// Build systems choke on `=`, `,` and `:` in a path, so those of the id are replaced.
pub fn of_cell(work: &Path, id: &str) -> PathBuf {
    let readable: String =
        id.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).take(NAME_LIMIT).collect();
    work.join("cells").join(format!("{readable}-{}", &blake3::hash(id.as_bytes()).to_hex()[..12]))
}

/// Puts the inputs' products and the step's own files into its folder, and returns their names.
pub fn prepare(folder: &Path, step: &Step, inputs: &[&Done]) -> io::Result<BTreeSet<OsString>> {
    std::fs::create_dir_all(folder)?;
    let mut names = BTreeSet::new();
    // Latest first: of two modules with one name, a build in one folder would have kept the later.
    for input in inputs.iter().rev().filter(|input| input.folder != folder) {
        for name in input.products.iter().filter(|name| names.insert((*name).clone())) {
            let (from, to) = (input.folder.join(name), folder.join(name));
            std::fs::hard_link(&from, &to).or_else(|_| std::fs::copy(&from, &to).map(drop))?;
        }
    }
    for (name, text) in &step.files {
        std::fs::write(folder.join(name), text)?;
        names.insert(name.into());
    }
    Ok(names)
}

/// The files that a step added to those it was given.
pub fn products(folder: &Path, given: &BTreeSet<OsString>) -> Vec<OsString> {
    let files = folder.read_dir().into_iter().flatten().flatten().filter(|entry| entry.path().is_file());
    files.map(|entry| entry.file_name()).filter(|name| !given.contains(name)).collect()
}

/// The shared objects that a user's own build made, as paths inside its folder.
pub fn shared_objects(folder: &Path) -> Vec<PathBuf> {
    let (mut found, mut pending) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(next) = pending.pop() {
        for entry in next.read_dir().into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            match entry.file_type() {
                Ok(kind) if kind.is_dir() && name != "CMakeFiles" => pending.push(entry.path()),
                Ok(kind) if kind.is_file() && (name.ends_with(".so") || name.contains(".so.")) => {
                    found.extend(entry.path().strip_prefix(folder).map(Path::to_owned));
                }
                _ => {}
            }
        }
    }
    found.sort();
    found
}
