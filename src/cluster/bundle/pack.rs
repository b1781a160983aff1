//! Gathers what a plan's programs need, and rewrites their commands to find it in the bundle.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail};
use indexmap::IndexMap;

use super::is_a_bundle;
use super::libraries::{self, Libraries, Needs};
use super::manifest::{Build, FORMAT, Log, Manifest, ROOT, step_folder};
use crate::cache::{Digest, digest, digest_bytes, digest_file};
use crate::execute::Made;
use crate::model::{Binary, Expect, Place, Plan, Recipe, StepId, Tracing};
use crate::process::{Capture, Shell};
use crate::store::{entries_below, masked, secret_in};

/// How far the bundle goes.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Anywhere,
    /// To machines that see the project at the same path.
    SharedFiles,
}

pub enum Blob {
    File(PathBuf),
    Bytes(Vec<u8>),
}

pub struct Contents {
    pub(super) manifest: Manifest,
    pub(super) blobs: IndexMap<Digest, Blob>,
}

pub(super) struct Packer<'a> {
    pub plan: &'a Plan,
    built: &'a [Option<Made>],
    files: BTreeMap<PathBuf, Digest>,
    pub folders: BTreeSet<PathBuf>,
    blobs: IndexMap<Digest, Blob>,
    digests: HashMap<PathBuf, Digest>,
    packed_steps: HashSet<StepId>,
    pub packed_paths: HashSet<PathBuf>,
    /// By step and LD_LIBRARY_PATH.
    needs: HashMap<(StepId, Option<OsString>), Vec<Needs>>,
}

impl Contents {
    /// `runnable` are the cells whose programs are yet to be run. The others need only their logs.
    pub fn gather(
        plan: &Plan,
        built: &[Option<Made>],
        runnable: &[usize],
        reach: Reach,
        system: &str,
    ) -> anyhow::Result<Self> {
        let (files, folders, blobs, digests, packed_steps, packed_paths, needs) = Default::default();
        let mut packer = Packer { plan, built, files, folders, blobs, digests, packed_steps, packed_paths, needs };
        let mut moved = plan.clone();
        let case_files: HashMap<&str, &Path> = plan.cases.iter().map(|case| (&*case.name, &*case.file)).collect();
        for index in runnable {
            let Ok(recipe) = &mut moved.cells[*index].recipe else { continue };
            packer.add_program(recipe)?;
            if reach == Reach::Anywhere {
                packer.add_project_files(recipe, case_files.get(&*plan.cells[*index].case).copied())?;
            }
        }

        let builds = built.iter().enumerate().map(|(id, made)| Some(packer.build(id, made.as_ref()?))).collect();
        let (expectations, expectation_of) = distinct_expectations(plan);
        let manifest = Manifest {
            format: FORMAT,
            offmatrix: env!("CARGO_PKG_VERSION").to_owned(),
            system: system.to_owned(),
            plan: moved,
            expectations,
            expectation_of,
            builds,
            files: packer.files,
            folders: packer.folders,
        };
        Ok(Self { manifest, blobs: packer.blobs })
    }

    /// The names of the runtime libraries that it holds.
    pub fn libraries(&self) -> BTreeSet<String> {
        let libraries = self.manifest.files.keys().filter(|path| path.starts_with("lib"));
        libraries.filter_map(|path| Some(path.file_name()?.to_string_lossy().into_owned())).collect()
    }
}

fn distinct_expectations(plan: &Plan) -> (Vec<Arc<Expect>>, Vec<usize>) {
    let (mut distinct, mut by_address) = (IndexMap::new(), HashMap::new());
    let mut index_of = |expect: &Arc<Expect>| {
        *by_address.entry(Arc::as_ptr(expect)).or_insert_with(|| distinct.insert_full(digest(expect), expect.clone()).0)
    };
    let indices = plan.cells.iter().map(|cell| index_of(&cell.expect)).collect();
    (distinct.into_values().collect(), indices)
}

impl Packer<'_> {
    fn add_installed(&mut self, place: PathBuf, file: &Path) -> anyhow::Result<()> {
        let content = match self.digests.get(file) {
            Some(content) => content.clone(),
            None => digest_file(file).with_context(|| format!("cannot read {}", file.display()))?,
        };
        self.digests.insert(file.to_owned(), content.clone());
        self.blobs.entry(content.clone()).or_insert_with(|| Blob::File(file.to_owned()));
        self.files.insert(place, content);
        Ok(())
    }

    /// A build system may have written the environment into its files, and a binary cannot be masked.
    pub fn add_own(&mut self, place: PathBuf, file: &Path) -> anyhow::Result<()> {
        if let Some(name) = secret_in(file).with_context(|| format!("cannot read {}", file.display()))? {
            bail!("{} holds the value of {name}, which looks like a secret; unset it, and build again", file.display());
        }
        self.add_installed(place, file)
    }

    fn build(&mut self, id: StepId, made: &Made) -> Build {
        let outcome = made.whole_outcome();
        let mut log = |kind: &str, capture: &Capture| {
            let file = (capture.total() > 0).then(|| PathBuf::from(format!("logs/{id}.{kind}")));
            if let Some(file) = &file {
                let bytes = masked(&capture.kept()).into_owned();
                let content = digest_bytes(&bytes);
                self.files.insert(file.clone(), content.clone());
                self.blobs.insert(content, Blob::Bytes(bytes));
            }
            Log { file, bytes: capture.total(), cut: capture.whole().is_none() }
        };
        Build {
            exit: made.outcome.exit.clone(),
            seconds: made.outcome.seconds,
            reuse: made.reuse.clone(),
            made_product: made.outcome.made_product,
            was_held_open: made.outcome.was_held_open,
            stdout: log("stdout", &outcome.stdout),
            stderr: log("stderr", &outcome.stderr),
            products: made.products.clone(),
            binaries: made.binaries.clone(),
        }
    }

    fn add_program(&mut self, recipe: &mut Recipe) -> anyhow::Result<()> {
        let (shell, mut program, mut others) = (Shell::of_step(&recipe.run), Needs::new(), Vec::new());
        for step in &recipe.run.inputs {
            self.add_products(*step)?;
            // The program is the first binary of the last step that has any.
            let mut needs = self.needs_of(*step, &shell)?.into_iter();
            others.extend(needs.next().map(|first| std::mem::replace(&mut program, first)).into_iter().chain(needs));
        }
        let libraries = libraries::to_take(program, others.into_iter());
        // Each set has its own folder, or one cell's libraries could mend another's missing rpath.
        if !libraries.is_empty() {
            let folder = self.add_libraries(&libraries)?;
            recipe.run.search_first.insert("LD_LIBRARY_PATH".to_owned(), folder);
        }
        if let Tracing::Cupti { probe, library } = &mut recipe.tracing {
            self.add_products(*probe)?;
            let name = library.file_name().unwrap_or_default().to_string_lossy().into_owned();
            *library = Path::new(&self.add_libraries(&[(name.clone(), library.clone())].into())?).join(name);
        }
        Ok(())
    }

    fn add_libraries(&mut self, libraries: &Libraries) -> anyhow::Result<String> {
        let folder = format!("lib/{}", &digest(libraries)[..12]);
        libraries.iter().try_for_each(|(name, file)| self.add_installed(Path::new(&folder).join(name), file))?;
        Ok(format!("{ROOT}/{folder}"))
    }

    /// For each of the step's binaries.
    fn needs_of(&mut self, step: StepId, shell: &Shell) -> anyhow::Result<Vec<Needs>> {
        let key = (step, shell.var("LD_LIBRARY_PATH"));
        if let (None, Some(made)) = (self.needs.get(&key), &self.built[step]) {
            // Our own links find the case's libraries beside the program; a build system names their old folder.
            let stays_beside =
                |file: &PathBuf| self.plan.steps[step].place == Place::Apart && file.starts_with(&made.folder);
            let of_binary = |binary: &Binary| {
                let mut needs = libraries::needs_of(&made.folder.join(&binary.file), shell)?;
                needs.retain(|_, file| !file.as_ref().is_some_and(stays_beside));
                anyhow::Ok(needs)
            };
            self.needs.insert(key.clone(), made.binaries.iter().map(of_binary).collect::<Result<_, _>>()?);
        }
        Ok(self.needs.get(&key).cloned().unwrap_or_default())
    }

    fn add_products(&mut self, step: StepId) -> anyhow::Result<()> {
        let Some(made) = self.built[step].as_ref().filter(|_| self.packed_steps.insert(step)) else { return Ok(()) };
        let home = step_folder(step);
        if self.plan.steps[step].place == Place::Apart {
            return made.products.keys().try_for_each(|name| self.add_own(home.join(name), &made.folder.join(name)));
        }
        let is_leftover = |path: &Path| {
            path.iter().any(|name| name == "CMakeFiles") && path.extension().is_some_and(|ending| ending == "o")
        };
        self.add_tree(&home, &made.folder, |path| !is_leftover(path))
    }

    pub fn add_tree(&mut self, home: &Path, folder: &Path, is_wanted: impl Fn(&Path) -> bool) -> anyhow::Result<()> {
        for path in entries_below(folder).with_context(|| format!("cannot read all of {}", folder.display()))? {
            let inside = path.strip_prefix(folder)?;
            if path.is_dir() {
                self.folders.insert(home.join(inside));
            } else if is_wanted(inside) && !is_a_bundle(&path) {
                self.add_own(home.join(inside), &path)?;
            }
        }
        Ok(())
    }
}
