//! The folders in which build steps run.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::Made;
use crate::cache::{Digest, digest, digest_file, link_or_copy};
use crate::model::{Place, Step, StepId};

pub fn of_step(work: &Path, step: &Step, id: StepId) -> PathBuf {
    match &step.place {
        Place::Apart => work.join("steps").join(id.to_string()),
        Place::Own(name) => work.join("builds").join(name),
    }
}

/// Puts the inputs' products and the step's own files into its folder, and returns them by name.
pub fn prepare(folder: &Path, step: &Step, inputs: &[&Made]) -> io::Result<BTreeMap<String, Digest>> {
    std::fs::create_dir_all(folder)?;
    let mut given = BTreeMap::new();
    // Latest first: of two modules with one name, a build in one folder would have kept the later.
    for input in inputs.iter().rev().filter(|input| input.folder != folder) {
        for (name, content) in &input.products {
            if let Entry::Vacant(place) = given.entry(name.clone()) {
                link_or_copy(&input.folder.join(name), &folder.join(name))?;
                place.insert(content.clone());
            }
        }
    }
    for (name, text) in &step.files {
        std::fs::write(folder.join(name), text)?;
        given.insert(name.clone(), digest(text));
    }
    Ok(given)
}

/// The files that a step made for later ones. Those of a case's own build stay where they are.
pub fn products(folder: &Path, step: &Step, given: &BTreeMap<String, Digest>) -> io::Result<BTreeMap<String, Digest>> {
    let files = folder.read_dir()?.flatten().filter(|entry| step.place == Place::Apart && entry.path().is_file());
    let names = files.filter_map(|entry| entry.file_name().into_string().ok()).filter(|name| !name.starts_with('.'));
    // gfortran may write a module anew that it was given.
    let candidates = names.filter(|name| !given.contains_key(name) || name.ends_with("mod"));
    let mut products = candidates
        .map(|name| Ok((name.clone(), digest_file(&folder.join(name))?)))
        .collect::<io::Result<BTreeMap<_, _>>>()?;
    products.retain(|name, content| given.get(name) != Some(content));
    Ok(products)
}

/// The shared objects that a user's own build made, as paths inside its folder.
pub fn shared_objects(folder: &Path) -> Vec<PathBuf> {
    let entries =
        WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(|entry| entry.file_name() != "CMakeFiles");
    let libraries = entries.flatten().filter(|entry| {
        let name = entry.file_name().to_string_lossy();
        entry.file_type().is_file() && (name.ends_with(".so") || name.contains(".so."))
    });
    libraries.filter_map(|entry| entry.path().strip_prefix(folder).map(Path::to_owned).ok()).collect()
}
