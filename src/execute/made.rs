//! How a build step ended, and what it left. It is kept for the whole run, so long output waits on disk.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::cache::Digest;
use crate::judge::Outcome;
use crate::model::{Binary, Reuse};
use crate::process::Capture;

const BYTES_IN_MEMORY: u64 = 16 * 1024;

#[derive(Clone)]
pub struct Made {
    /// A stream that is parked is empty here, and counts as cut off.
    pub outcome: Outcome,
    /// For stdout and stderr.
    pub parked: [Option<Parked>; 2],
    pub folder: PathBuf,
    pub binaries: Vec<Binary>,
    pub products: BTreeMap<String, Digest>,
    pub reuse: Reuse,
}

#[derive(Clone)]
pub struct Parked {
    pub file: PathBuf,
    pub is_cut: bool,
}

impl Made {
    /// Its binaries are yet to be inspected.
    pub(super) fn new(outcome: Outcome, folder: &Path, products: BTreeMap<String, Digest>, reuse: Reuse) -> Self {
        Self { outcome, parked: [None, None], folder: folder.to_owned(), binaries: Vec::new(), products, reuse }
    }

    /// What cannot be written to the files that start with `stem` stays in memory.
    pub(super) fn park(&mut self, stem: &Path) {
        let streams = [("stdout", &mut self.outcome.stdout), ("stderr", &mut self.outcome.stderr)];
        for ((name, capture), parked) in streams.into_iter().zip(&mut self.parked) {
            let file = stem.with_extension(name);
            if capture.total() > BYTES_IN_MEMORY && std::fs::write(&file, capture.kept()).is_ok() {
                *parked = Some(Parked { file, is_cut: capture.whole().is_none() });
                *capture = Capture::restored(Vec::new(), capture.total(), true);
            }
        }
    }

    pub fn whole_outcome(&self) -> Cow<'_, Outcome> {
        let mut outcome = Cow::Borrowed(&self.outcome);
        for (stream, parked) in self.parked.iter().enumerate() {
            if let Some((kept, is_cut)) =
                parked.as_ref().and_then(|parked| Some((std::fs::read(&parked.file).ok()?, parked.is_cut)))
            {
                let Outcome { stdout, stderr, .. } = outcome.to_mut();
                let capture = if stream == 0 { stdout } else { stderr };
                *capture = Capture::restored(kept, capture.total(), is_cut);
            }
        }
        outcome
    }
}
