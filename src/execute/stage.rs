//! The folders in which programs run. Each program starts among copies of its inputs and nothing
//! else, so whatever it writes reaches no other cell, no later attempt, and not the cache.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use walkdir::WalkDir;

use super::Made;
use crate::model::{Place, Step, StepId};

/// Making a folder costs as much as a short program, so one that its program left as it was serves
/// the next with the same inputs.
#[derive(Default)]
pub struct Stages {
    made: Cell<usize>,
    spare: RefCell<HashMap<Contents, Vec<Stage>>>,
}

/// A program's inputs, and the names of the files that offmatrix supplies to it.
type Contents = (Vec<StepId>, Vec<String>);

pub struct Stage {
    pub folder: PathBuf,
    state: State,
}

type State = Vec<(OsString, u64, SystemTime)>;

fn contents(step: &Step) -> Contents {
    (step.inputs.clone(), step.files.keys().cloned().collect())
}

impl Stages {
    pub fn take(&self, work: &Path, step: &Step, inputs: &[(&Step, &Made)]) -> io::Result<Stage> {
        if let Some(stage) = self.spare.borrow_mut().get_mut(&contents(step)).and_then(Vec::pop) {
            return Ok(stage);
        }
        let folder = work.join("programs").join(self.made.replace(self.made.get() + 1).to_string());
        std::fs::create_dir_all(&folder)?;
        for (input, made) in inputs {
            match input.place {
                Place::Apart => {
                    made.products.keys().try_for_each(|name| copy(&made.folder.join(name), &folder.join(name)))?
                }
                Place::Own(_) => copy_tree(&made.folder, &folder)?,
            }
        }
        step.files.iter().try_for_each(|(name, text)| std::fs::write(folder.join(name), text))?;
        Ok(Stage { state: state(&folder)?, folder })
    }

    pub fn give_back(&self, stage: Stage, step: &Step) {
        if state(&stage.folder).is_ok_and(|state| state == stage.state) {
            self.spare.borrow_mut().entry(contents(step)).or_default().push(stage);
        }
    }
}

fn state(folder: &Path) -> io::Result<State> {
    let describe = |entry: Result<walkdir::DirEntry, walkdir::Error>| {
        let entry = entry?;
        let metadata = entry.metadata()?;
        Ok((entry.file_name().to_owned(), metadata.len(), metadata.modified()?))
    };
    WalkDir::new(folder).min_depth(1).into_iter().map(describe).collect()
}

/// The copy keeps its time, so that a write shows even within one tick of the clock.
fn copy(from: &Path, to: &Path) -> io::Result<()> {
    std::fs::copy(from, to)?;
    std::fs::File::open(to)?.set_modified(from.metadata()?.modified()?)
}

fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    for entry in WalkDir::new(from).min_depth(1) {
        let entry = entry?;
        let place = to.join(entry.path().strip_prefix(from).map_err(io::Error::other)?);
        match entry.file_type() {
            kind if kind.is_dir() => std::fs::create_dir(place)?,
            kind if kind.is_symlink() => std::os::unix::fs::symlink(entry.path().read_link()?, place)?,
            kind if kind.is_file() => copy(entry.path(), &place)?,
            _ => {}
        }
    }
    Ok(())
}
