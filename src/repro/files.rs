//! The files that a cell reads, and where they go in a reproducer.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{anyhow, bail};
use indexmap::IndexSet;

use crate::config::{add_with_includes, include_folders, real_path};
use crate::model::{CaseInfo, CellResult, Stdin, StepKind, shell_word};
use crate::store::entries_below;

const SIZE_LIMIT: u64 = 256 * 1024 * 1024;

pub struct Files {
    /// The folder that `$src` stands for.
    root: PathBuf,
    files: IndexSet<PathBuf>,
    /// Each folder as the commands spell it, and its real path.
    folders: BTreeMap<String, PathBuf>,
}

impl Files {
    pub fn of(case: &CaseInfo, cell: &CellResult) -> anyhow::Result<Self> {
        let project = case.file.parent().unwrap_or(Path::new("/"));
        let words = || cell.steps.iter().flat_map(|step| step.command.iter().skip(1).chain(step.env.values()));
        let flags: Vec<String> =
            words().flat_map(|word| [word.clone()].into_iter().chain(shlex::split(word).unwrap_or_default())).collect();
        let include_folders = include_folders(&flags, project);

        let stdin = cell
            .steps
            .iter()
            .filter_map(|step| if let Some(Stdin::File(path)) = &step.stdin { Some(path.clone()) } else { None });
        let programs = cell
            .steps
            .iter()
            .filter(|step| matches!(step.kind, StepKind::Build | StepKind::Run))
            .filter_map(|step| step.command.first());
        let mentioned = flags.iter().chain(programs).map(|word| PathBuf::from(word.rsplit('=').next().unwrap_or(word)));
        let mentioned: Vec<_> = mentioned.filter(|path| path.starts_with(project)).collect();
        let mut starts: Vec<PathBuf> = case.sources.iter().cloned().chain(stdin).collect();
        starts.extend(mentioned.iter().filter(|path| path.is_file()).cloned());

        let mut folders = include_folders.clone();
        if cell.steps.iter().any(|step| step.kind == StepKind::Build) {
            // A build system reads whatever it likes below the folders that it is given.
            for folder in mentioned.iter().filter(|path| path.is_dir()).map(PathBuf::as_path).chain([project]) {
                starts.extend(entries_below(folder)?.into_iter().filter(|path| path.is_file()));
                folders.push(folder.to_owned());
            }
        }
        folders.extend(starts.iter().filter_map(|path| path.parent().map(Path::to_owned)));

        let mut files = IndexSet::new();
        add_with_includes(starts, &include_folders, &mut files).map_err(|(path, error)| {
            anyhow!("cannot read {}; a reproducer needs the sources of the run: {error}", path.display())
        })?;
        if files.iter().filter_map(|path| path.metadata().ok()).map(|file| file.len()).sum::<u64>() > SIZE_LIMIT {
            bail!("the case's files are larger than the limit of 256 MiB; give the case a folder of its own");
        }
        let real = |folder: PathBuf| {
            Some((folder.to_string_lossy().trim_end_matches('/').to_owned(), folder.canonicalize().ok()?))
        };
        let folders: BTreeMap<_, _> = folders.into_iter().filter_map(real).collect();
        let all = || folders.values().map(PathBuf::as_path).chain(files.iter().filter_map(|path| path.parent()));
        let root = all()
            .next()
            .into_iter()
            .flat_map(Path::ancestors)
            .find(|root| all().all(|folder| folder.starts_with(root)));
        Ok(Self { root: root.unwrap_or(Path::new("/")).to_owned(), files, folders })
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.iter()
    }

    fn inside<'p>(&self, path: &'p Path) -> &'p Path {
        path.strip_prefix(&self.root).unwrap_or(path)
    }

    pub fn copy_to(&self, destination: &Path) -> std::io::Result<()> {
        std::fs::create_dir_all(destination)?;
        for folder in
            self.folders.values().map(PathBuf::as_path).chain(self.files.iter().filter_map(|path| path.parent()))
        {
            std::fs::create_dir_all(destination.join(self.inside(folder)))?;
        }
        self.files.iter().try_for_each(|path| std::fs::copy(path, destination.join(self.inside(path))).map(drop))
    }

    /// A word for the shell in which the copied folders are named through `$src`.
    pub fn word(&self, word: &str) -> String {
        let ends_there = |rest: &str| rest.is_empty() || rest.starts_with(['/', ' ', '\'', ':']);
        let found = self.folders.iter().filter(|(spelt, _)| !spelt.is_empty()).filter_map(|(spelt, real)| {
            let (at, _) = word.match_indices(spelt).find(|(at, _)| ends_there(&word[at + spelt.len()..]))?;
            Some((at, spelt.len(), real))
        });
        let Some((at, length, real)) = found.min_by_key(|(at, length, _)| (*at, std::cmp::Reverse(*length))) else {
            return shell_word(word);
        };
        let below = Some(self.inside(real))
            .filter(|below| !below.as_os_str().is_empty())
            .map(|below| shell_word(&format!("/{}", below.display())));
        let part = |text: &str| if text.is_empty() { String::new() } else { self.word(text) };
        format!("{}\"$src\"{}{}", part(&word[..at]), below.unwrap_or_default(), part(&word[at + length..]))
    }

    /// A compiler that happens to be installed among the sources is not copied, and keeps its path.
    pub fn program(&self, word: &str) -> String {
        if real_path(Path::new(word)).is_ok_and(|path| self.files.contains(&path)) {
            self.word(word)
        } else {
            shell_word(word)
        }
    }
}
