//! The files that a cell reads, and where they go in a reproducer.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail};
use indexmap::IndexSet;

use crate::config::{add_with_includes, include_folders, real_path};
use crate::model::{CaseInfo, CellResult, Stdin, StepKind, StepResult, shell_word};
use crate::store::entries_below;

const SIZE_LIMIT: u64 = 256 * 1024 * 1024;
/// A larger folder is most likely a data set or a compiler's installation.
const FOLDER_LIMIT: u64 = 32 * 1024 * 1024;

pub struct Files {
    /// The folder that `$src` stands for.
    root: PathBuf,
    files: IndexSet<PathBuf>,
    /// Each folder as the commands spell it, and its real path.
    folders: BTreeMap<String, PathBuf>,
    /// Folders that are too large to copy, and keep their paths.
    pub left: Vec<PathBuf>,
}

fn size<'a>(files: impl IntoIterator<Item = &'a PathBuf>) -> u64 {
    files.into_iter().filter_map(|path| path.metadata().ok()).map(|file| file.len()).sum()
}

/// Whether the command is the project's own, rather than a compiler's.
fn is_the_users(step: &StepResult) -> bool {
    matches!(step.kind, StepKind::Build | StepKind::Run)
}

/// Its arguments and variables, also as a shell would split them.
fn words_of(step: &StepResult) -> impl Iterator<Item = String> {
    let words = step.command.iter().skip(usize::from(!is_the_users(step))).chain(step.env.values());
    words.flat_map(|word| [word.clone()].into_iter().chain(shlex::split(word).unwrap_or_default()))
}

/// What a word names in the project, be it after an option or in a list.
fn paths_in(word: &str, project: &Path) -> Vec<PathBuf> {
    let root = project.to_string_lossy();
    let path_at = |(start, _)| {
        let text: &str = &word[start..];
        let ends = text.match_indices([':', ',', '"']).map(|(end, _)| end).filter(|end| *end >= root.len());
        let mut paths = [text.len()].into_iter().chain(ends).map(|end| PathBuf::from(&text[..end]));
        paths.find(|path| path.starts_with(project) && (path.is_file() || path.is_dir()))
    };
    word.match_indices(&*root).filter_map(path_at).collect()
}

impl Files {
    pub fn of(case: &CaseInfo, cell: &CellResult) -> anyhow::Result<Self> {
        let project = case.file.parent().unwrap_or(Path::new("/"));
        let flags: Vec<String> = cell.steps.iter().flat_map(words_of).collect();
        let include_folders = include_folders(&flags, project);

        let stdin = cell
            .steps
            .iter()
            .filter_map(|step| if let Some(Stdin::File(path)) = &step.stdin { Some(path.clone()) } else { None });
        let mut starts: Vec<PathBuf> = case.sources.iter().cloned().chain(stdin).collect();
        // A build system reads whatever it likes below the case's folder.
        let builds_itself = cell.steps.iter().any(|step| step.kind == StepKind::Build);
        let mut whole_folders = IndexSet::<_>::from_iter(builds_itself.then(|| project.to_owned()));
        for step in &cell.steps {
            for path in words_of(step).flat_map(|word| paths_in(&word, project)) {
                if path.is_file() {
                    starts.push(path);
                } else if is_the_users(step) || !include_folders.contains(&path) {
                    whole_folders.insert(path);
                }
            }
        }

        let (mut folders, mut left) = (include_folders.clone(), Vec::new());
        for folder in whole_folders {
            let entries = entries_below(&folder).with_context(|| format!("cannot read all of {}", folder.display()))?;
            if size(&entries) > FOLDER_LIMIT && !builds_itself {
                left.push(folder);
            } else {
                starts.extend(entries.into_iter().filter(|path| path.is_file()));
                folders.push(folder);
            }
        }
        folders.extend(starts.iter().filter_map(|path| path.parent().map(Path::to_owned)));

        let mut files = IndexSet::new();
        add_with_includes(starts, &include_folders, &mut files).map_err(|(path, error)| {
            anyhow!("cannot read {}; a reproducer needs the sources of the run: {error}", path.display())
        })?;
        if size(&files) > SIZE_LIMIT {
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
        Ok(Self { root: root.unwrap_or(Path::new("/")).to_owned(), files, folders, left })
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
        let ends_there = |rest: &str| rest.is_empty() || rest.starts_with(['/', ' ', '\'', '"', ':', ',']);
        let is_left = |text: &str| {
            let mut rests = self.left.iter().filter_map(|folder| text.strip_prefix(folder.to_str()?));
            rests.any(|rest| ends_there(rest) && !rest.starts_with('/'))
        };
        let found = self.folders.iter().filter(|(spelt, _)| !spelt.is_empty()).filter_map(|(spelt, real)| {
            let mut places = word.match_indices(spelt).map(|(at, _)| at);
            let at = places.find(|at| ends_there(&word[at + spelt.len()..]) && !is_left(&word[*at..]))?;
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
