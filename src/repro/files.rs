//! The files that a cell reads, and where they go in a reproducer.
//!
//! Includes are found in the text rather than by the compiler, which may be what is broken.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, bail};
use regex::Regex;

use crate::model::{CaseInfo, CellResult, Stdin, StepKind, regex, shell_word};
use crate::store::holds_a_run;

const SIZE_LIMIT: u64 = 256 * 1024 * 1024;
/// Our own folders and a version control's, which no build needs.
const LEFT_OUT: [&str; 3] = [".offmatrix", ".git", "reports"];

pub struct Files {
    /// The folder that `$src` stands for.
    root: PathBuf,
    files: BTreeSet<PathBuf>,
    /// Each folder as the commands spell it, and its real path.
    folders: BTreeMap<String, PathBuf>,
}

/// What any machine with the same software has, and so is not copied.
fn is_installed(folder: &Path, project: &Path) -> bool {
    let system = ["/usr", "/opt"].iter().any(|root| folder.starts_with(root)) && !folder.starts_with(project);
    system || folder.join("Python.h").exists()
}

impl Files {
    pub fn of(case: &CaseInfo, cell: &CellResult) -> anyhow::Result<Self> {
        let project = case.file.parent().unwrap_or(Path::new("/"));
        let words = || cell.steps.iter().flat_map(|step| step.command.iter().skip(1).chain(step.env.values()));
        let flags: Vec<String> =
            words().flat_map(|word| [word.clone()].into_iter().chain(shlex::split(word).unwrap_or_default())).collect();
        let named_folders =
            flags.iter().zip(flags.iter().skip(1).map(Some).chain([None])).filter_map(|(flag, next)| {
                match flag.as_str() {
                    "-I" | "-isystem" | "-iquote" => next.map(PathBuf::from),
                    flag => flag.strip_prefix("-I").map(PathBuf::from),
                }
            });
        let include_folders: Vec<PathBuf> = named_folders
            .filter(|folder| folder.is_absolute() && folder.is_dir() && !is_installed(folder, project))
            .collect();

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
                add_tree(folder, &mut starts);
                folders.push(folder.to_owned());
            }
        }
        folders.extend(starts.iter().filter_map(|path| path.parent().map(Path::to_owned)));

        let files = with_includes(starts, &include_folders)?;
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

/// Resolves the folder but not the file, so that a linked file keeps the name by which it is used.
fn real_path(path: &Path) -> std::io::Result<PathBuf> {
    Ok(path.parent().unwrap_or(path).canonicalize()?.join(path.file_name().unwrap_or_default()))
}

fn add_tree(folder: &Path, files: &mut Vec<PathBuf>) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let (path, is_folder) = (entry.path(), entry.file_type().is_ok_and(|kind| kind.is_dir()));
        if is_folder && !LEFT_OUT.iter().any(|name| entry.file_name() == *name) && !holds_a_run(&path) {
            add_tree(&path, files);
        } else if path.is_file() && !entry.file_name().to_string_lossy().starts_with(".env") {
            files.push(path);
        }
    }
}

fn with_includes(mut pending: Vec<PathBuf>, include_folders: &[PathBuf]) -> anyhow::Result<BTreeSet<PathBuf>> {
    // A quoted header's name anywhere also catches `#include MACRO` and Cython's `extern from`.
    static INCLUDE: LazyLock<Regex> = LazyLock::new(|| {
        regex(r#"(?im)^[ \t]*#?[ \t]*include[ \t]*["'<]([^"'>\n]+)|"([^"\n]+\.(?:h|hpp|hh|cuh|inc))""#)
    });
    let mut files = BTreeSet::new();
    while let Some(path) = pending.pop() {
        let read = || std::io::Result::Ok((real_path(&path)?, path.metadata()?.len()));
        let (path, size) = read()
            .with_context(|| format!("cannot read {}; a reproducer needs the sources of the run", path.display()))?;
        if !files.insert(path.clone()) || size > SIZE_LIMIT {
            continue;
        }
        let text = String::from_utf8_lossy(&std::fs::read(&path)?).into_owned();
        for name in INCLUDE.captures_iter(&text).filter_map(|found| found.get(1).or(found.get(2))) {
            let folders = path.parent().into_iter().chain(include_folders.iter().map(PathBuf::as_path));
            pending.extend(
                folders
                    .map(|folder| folder.join(name.as_str()))
                    .filter(|path| !name.as_str().starts_with('/') && path.is_file()),
            );
        }
    }
    Ok(files)
}
