//! The folders in which steps run.

use std::cell::{Cell, RefCell};
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;
use std::path::{Path, PathBuf};

use super::build::Done;
use crate::cache::{Digest, digest, digest_file, link_or_copy};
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
fn of_cell(work: &Path, id: &str) -> PathBuf {
    let readable: String =
        id.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).take(NAME_LIMIT).collect();
    work.join("cells").join(format!("{readable}-{}", &blake3::hash(id.as_bytes()).to_hex()[..12]))
}

/// The folders in which programs run. Each program starts among its inputs and nothing else.
///
/// Making and removing a folder costs as much as a short program, so one that its program left
/// as it was serves the next with the same inputs.
#[derive(Default)]
pub struct ProgramFolders {
    made: Cell<usize>,
    spare: RefCell<HashMap<Vec<StepId>, Vec<PathBuf>>>,
}

impl ProgramFolders {
    pub fn take(&self, work: &Path, step: &Step, inputs: &[&Done]) -> io::Result<PathBuf> {
        if let Place::Cell(id) = &step.place {
            return Ok(of_cell(work, id));
        }
        let spare = self.spare.borrow_mut().get_mut(&step.inputs).filter(|_| step.files.is_empty()).and_then(Vec::pop);
        spare.map_or_else(
            || {
                let folder = work.join("programs").join(self.made.replace(self.made.get() + 1).to_string());
                prepare(&folder, step, inputs).map(|_| folder)
            },
            Ok,
        )
    }

    pub fn give_back(&self, folder: &Path, step: &Step, inputs: &[&Done]) {
        let given: BTreeSet<&str> = inputs.iter().flat_map(|input| input.products.keys()).map(String::as_str).collect();
        let names = folder
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.file_name().to_string_lossy().into_owned());
        if step.place == Place::Apart && step.files.is_empty() && names.collect::<BTreeSet<_>>().iter().eq(given) {
            self.spare.borrow_mut().entry(step.inputs.clone()).or_default().push(folder.to_owned());
        }
    }
}

/// Puts the inputs' products and the step's own files into its folder, and returns them by name.
pub fn prepare(folder: &Path, step: &Step, inputs: &[&Done]) -> io::Result<BTreeMap<String, Digest>> {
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
