//! Gathers what a plan's programs need, and rewrites their commands to find it in the bundle.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail};
use indexmap::IndexMap;
use walkdir::WalkDir;

use super::is_a_bundle;
use super::libraries::{self, Libraries};
use super::manifest::{Build, FORMAT, Log, Manifest, PROJECT, ROOT, step_folder};
use crate::cache::{Digest, digest, digest_bytes, digest_file};
use crate::execute::Made;
use crate::model::{Expect, Place, Plan, Recipe, Stdin, StepId, Tracing};
use crate::process::{Capture, Shell};
use crate::store::{files_below, masked, secret_in};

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

struct Packer<'a> {
    plan: &'a Plan,
    built: &'a [Option<Made>],
    files: BTreeMap<PathBuf, Digest>,
    folders: BTreeSet<PathBuf>,
    blobs: IndexMap<Digest, Blob>,
    digests: HashMap<PathBuf, Digest>,
    packed_steps: HashSet<StepId>,
    packed_paths: HashSet<PathBuf>,
    /// By step and LD_LIBRARY_PATH.
    libraries: HashMap<(StepId, Option<std::ffi::OsString>), Libraries>,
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
        let (files, folders, blobs, digests, packed_steps, packed_paths, libraries) = Default::default();
        let mut packer = Packer { plan, built, files, folders, blobs, digests, packed_steps, packed_paths, libraries };
        let mut moved = plan.clone();
        let case_files: HashMap<&str, &Path> = plan.cases.iter().map(|case| (&*case.name, &*case.file)).collect();
        for cell in runnable.iter().map(|index| (&plan.cells[*index], *index)) {
            let (Ok(recipe), case) = (&mut moved.cells[cell.1].recipe, &*cell.0.case) else { continue };
            packer.add_program(recipe)?;
            if reach == Reach::Anywhere {
                packer.add_project_files(recipe, case_files.get(case).copied())?;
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
    fn add_own(&mut self, place: PathBuf, file: &Path) -> anyhow::Result<()> {
        if let Some(name) = secret_in(file).with_context(|| format!("cannot read {}", file.display()))? {
            bail!("{} holds the value of {name}, which looks like a secret; unset it, and build again", file.display());
        }
        self.add_installed(place, file)
    }

    fn build(&mut self, id: StepId, made: &Made) -> Build {
        let mut log = |kind: &str, capture: &Capture| {
            let file = (capture.total() > 0).then(|| PathBuf::from(format!("logs/{id}.{kind}")));
            if let Some(file) = &file {
                let bytes = masked(&capture.kept()).into_owned();
                self.files.insert(file.clone(), digest_bytes(&bytes));
                self.blobs.insert(digest_bytes(&bytes), Blob::Bytes(bytes));
            }
            Log { file, bytes: capture.total(), cut: capture.whole().is_none() }
        };
        Build {
            exit: made.outcome.exit.clone(),
            seconds: made.outcome.seconds,
            reuse: made.reuse.clone(),
            made_product: made.outcome.made_product,
            stdout: log("stdout", &made.outcome.stdout),
            stderr: log("stderr", &made.outcome.stderr),
            products: made.products.clone(),
            binaries: made.binaries.clone(),
        }
    }

    fn add_program(&mut self, recipe: &mut Recipe) -> anyhow::Result<()> {
        let (shell, mut libraries) = (Shell::of_step(&recipe.run), Libraries::new());
        for step in &recipe.run.inputs {
            self.add_products(*step)?;
            libraries.extend(self.libraries_of(*step, &shell)?);
        }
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

    fn libraries_of(&mut self, step: StepId, shell: &Shell) -> anyhow::Result<Libraries> {
        let key = (step, shell.var("LD_LIBRARY_PATH"));
        let (None, Some(made)) = (self.libraries.get(&key), &self.built[step]) else {
            return Ok(self.libraries.get(&key).cloned().unwrap_or_default());
        };
        let mut libraries = Libraries::new();
        for binary in &made.binaries {
            libraries.extend(libraries::needed_by(&made.folder.join(&binary.file), shell)?);
        }
        // Our own links find the case's libraries beside the program; a build system names their old folder.
        libraries.retain(|_, file| self.plan.steps[step].place != Place::Apart || !file.starts_with(&made.folder));
        self.libraries.insert(key, libraries.clone());
        Ok(libraries)
    }

    fn add_products(&mut self, step: StepId) -> anyhow::Result<()> {
        let Some(made) = self.built[step].as_ref().filter(|_| self.packed_steps.insert(step)) else { return Ok(()) };
        let home = step_folder(step);
        if self.plan.steps[step].place == Place::Apart {
            return made.products.keys().try_for_each(|name| self.add_own(home.join(name), &made.folder.join(name)));
        }
        let is_leftover =
            |path: &Path| path.ends_with("CMakeFiles") || path.extension().is_some_and(|ending| ending == "o");
        for entry in WalkDir::new(&made.folder).into_iter().filter_entry(|entry| !is_leftover(entry.path())) {
            let path = entry?.into_path();
            let place = home.join(path.strip_prefix(&made.folder)?);
            if path.is_file() {
                self.add_own(place, &path)?;
            } else if path.is_dir() {
                self.folders.insert(place);
            }
        }
        Ok(())
    }

    /// Takes along what the program's command, variables and input name in the project.
    fn add_project_files(&mut self, recipe: &mut Recipe, case_file: Option<&Path>) -> anyhow::Result<()> {
        if let Some(Stdin::File(path)) = &mut recipe.stdin {
            self.add_path(path)?;
            *path = format!("{ROOT}/{PROJECT}{}", path.display()).into();
        }
        let run = &mut recipe.run;
        let mut roots: Vec<PathBuf> =
            case_file.into_iter().chain([&*self.plan.matrix]).map(|file| file.with_file_name("")).collect();
        if let Some((position, name)) = &recipe.python {
            run.command[*position].clone_from(name);
            // A script imports the modules beside it.
            let script = run.command.get(position + 2).map(PathBuf::from).filter(|script| script.is_absolute());
            roots.extend(script.iter().map(|script| script.with_file_name("")));
            let siblings = script.iter().flat_map(|script| script.with_file_name("").read_dir()).flatten().flatten();
            let mut modules =
                siblings.map(|entry| entry.path()).filter(|path| path.extension().is_some_and(|ending| ending == "py"));
            modules.try_for_each(|module| self.add_path(&module))?;
        }
        let roots: Vec<String> =
            roots.iter().map(|root| root.to_string_lossy().trim_end_matches('/').to_owned()).collect();
        for word in run.command.iter_mut().chain(run.env.values_mut()) {
            *word = self.moved(word, &roots)?;
        }
        Ok(())
    }

    fn moved(&mut self, word: &str, roots: &[String]) -> anyhow::Result<String> {
        let is_whole = |end: usize| word[end..].is_empty() || word[end..].starts_with(['/', ':', ',']);
        let mentions = roots.iter().filter(|root| !root.is_empty()).flat_map(|root| word.match_indices(root.as_str()));
        let Some((start, root)) = mentions.filter(|(start, root)| is_whole(start + root.len())).min() else {
            return Ok(word.to_owned());
        };
        // It may be one of a list, such as PATH.
        let separator = word[start + root.len()..].find([':', ',']).filter(|_| !Path::new(&word[start..]).exists());
        let (path, rest) = word[start..].split_at(separator.map_or(word.len() - start, |at| root.len() + at));
        self.add_path(Path::new(path))?;
        Ok(format!("{}{ROOT}/{PROJECT}{path}{}", &word[..start], self.moved(rest, roots)?))
    }

    fn add_path(&mut self, path: &Path) -> anyhow::Result<()> {
        if !self.packed_paths.insert(path.to_owned()) {
            return Ok(());
        }
        // A program may write a new file there, and `..` must lead through folders that exist.
        self.folders.extend(path.ancestors().filter(|folder| folder.is_dir()).map(mirrored));
        let files = files_below(path).filter(|file| !is_a_bundle(file)).chain(path.is_file().then(|| path.to_owned()));
        files.into_iter().try_for_each(|file| self.add_own(mirrored(&file), &file))
    }
}

fn mirrored(path: &Path) -> PathBuf {
    let mut inside = PathBuf::new();
    for part in path.components() {
        match part {
            Component::Normal(name) => inside.push(name),
            Component::ParentDir => _ = inside.pop(),
            _ => {}
        }
    }
    Path::new(PROJECT).join(inside)
}
