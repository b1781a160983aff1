//! `bundle.json`. Fields may be added, but never renamed or removed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use crate::cache::{Digest, is_digest};
use crate::model::{Binary, Exit, Expect, Plan, Reuse, StepId, Tracing};

pub const FORMAT: u32 = 1;
pub const MANIFEST: &str = "bundle.json";
/// The folder in which each file stands under its hash.
pub const BLOBS: &str = "files";
/// Under this folder stand the project's files that programs are given, at their old absolute paths.
pub const PROJECT: &str = "project";
/// In the plan's words, this stands for the folder in which the bundle is unpacked.
pub const ROOT: &str = "{offmatrix:bundle}";

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    pub offmatrix: String,
    /// The kind of machine that its programs need, as in [`crate::model::Machine`].
    pub system: String,
    pub plan: Plan,
    pub expectations: Vec<Arc<Expect>>,
    /// By cell, an index into `expectations`.
    pub expectation_of: Vec<usize>,
    /// By step; absent where it was not reached.
    pub builds: Vec<Option<Build>>,
    pub files: BTreeMap<PathBuf, Digest>,
    /// Those that may hold no file.
    pub folders: BTreeSet<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub struct Build {
    pub exit: Exit,
    pub seconds: f64,
    pub reuse: Reuse,
    pub made_product: bool,
    #[serde(default)]
    pub was_held_open: bool,
    pub stdout: Log,
    pub stderr: Log,
    /// In [`step_folder`], if a program needs them.
    pub products: BTreeMap<String, Digest>,
    pub binaries: Vec<Binary>,
}

#[derive(Serialize, Deserialize)]
pub struct Log {
    /// One of the manifest's files; absent if nothing was printed.
    pub file: Option<PathBuf>,
    pub bytes: u64,
    pub cut: bool,
}

pub fn step_folder(step: StepId) -> PathBuf {
    Path::new("steps").join(step.to_string())
}

pub fn check_stays_inside(path: &Path) -> anyhow::Result<()> {
    let inside = path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    ensure!(inside, "its entry {} would land outside its folder", path.display());
    Ok(())
}

/// Asked first, because all else may be different in a later format.
pub fn check_format(json: &[u8]) -> anyhow::Result<()> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }
    crate::model::check_format(serde_json::from_slice::<Header>(json).context("it is damaged")?.format, FORMAT)
}

impl Manifest {
    pub fn read(root: &Path) -> anyhow::Result<Self> {
        let json = std::fs::read(root.join(MANIFEST)).with_context(|| format!("it has no {MANIFEST}"))?;
        check_format(&json)?;
        let manifest: Self = serde_json::from_slice(&json).context("it is damaged")?;
        manifest.paths().try_for_each(check_stays_inside)?;
        ensure!(manifest.is_consistent(), "it is damaged: its plan refers to what it does not hold");
        Ok(manifest)
    }

    /// All that is read or written below some folder on the manifest's word.
    fn paths(&self) -> impl Iterator<Item = &Path> {
        let builds = || self.builds.iter().flatten();
        let logs = builds().flat_map(|build| [&build.stdout.file, &build.stderr.file]).flatten();
        let runs = self.plan.cells.iter().flat_map(|cell| &cell.recipe).map(|recipe| &recipe.run);
        let names = builds().flat_map(|build| build.products.keys()).chain(runs.flat_map(|run| run.files.keys()));
        self.files.keys().chain(&self.folders).chain(logs).map(PathBuf::as_path).chain(names.map(Path::new))
    }

    /// What the executor takes for granted in a plan that was made here.
    fn is_consistent(&self) -> bool {
        let Plan { steps, cells, limits, .. } = &self.plan;
        let recipes = || cells.iter().flat_map(|cell| &cell.recipe);
        let probes = recipes()
            .filter_map(|recipe| if let Tracing::Cupti { probe, .. } = &recipe.tracing { Some(probe) } else { None });
        let mut used = recipes().flat_map(|recipe| recipe.build.iter().chain(&recipe.run.inputs)).chain(probes);
        let mut references = cells.iter().filter_map(|cell| cell.referenced());
        used.all(|step| *step < steps.len())
            && steps.iter().enumerate().all(|(id, step)| step.inputs.iter().all(|input| *input < id))
            && references.all(|index| cells.get(index).is_some_and(|cell| cell.referenced().is_none()))
            && self.builds.len() == steps.len()
            && self.expectation_of.len() == cells.len()
            && self.expectation_of.iter().all(|index| *index < self.expectations.len())
            && self.files.values().all(|digest| is_digest(digest))
            && limits.gpu_slots > 0
    }
}
