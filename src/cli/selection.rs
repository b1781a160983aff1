//! The arguments by which several commands find a matrix, its cells, or a stored run.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use clap::ValueHint::DirPath;

use super::planning::Planned;
use super::run_path;
use crate::config::{self, Matrix};
use crate::model::{CellResult, Choice, DiagnosisRule, Glob, Request, Run, suggestion};
use crate::store::{self, Runs, WorkFolder};

#[derive(Clone, Default, clap::Args)]
pub struct MatrixFile {
    /// The matrix [default: matrix.toml here or in a folder above]
    #[arg(short, long, value_name = "FILE")]
    matrix: Option<PathBuf>,
}

impl MatrixFile {
    pub fn path(&self) -> anyhow::Result<PathBuf> {
        if let Some(path) = &self.matrix {
            return Ok(if path.is_dir() { path.join("matrix.toml") } else { path.clone() });
        }
        let here = std::env::current_dir().context("cannot tell the current folder")?;
        let mut candidates = here.ancestors().map(|folder| folder.join("matrix.toml"));
        candidates.find(|path| path.is_file()).context(
            "there is no matrix.toml here or in a folder above; name one with -m, or write one with `offmatrix init`",
        )
    }

    /// This one if it was named, and otherwise that at `path`.
    pub fn or(&self, path: &Path) -> Self {
        Self { matrix: self.matrix.clone().or(Some(path.to_owned())) }
    }

    /// The path beside which runs and builds are kept. Where there is no matrix, as for a bundle, it is here.
    pub fn home(&self) -> PathBuf {
        let path = self.path().unwrap_or_else(|_| "matrix.toml".into());
        config::real_path(&path).unwrap_or(path)
    }

    pub fn load(&self) -> anyhow::Result<Matrix> {
        let matrix = config::load(&self.path()?)?;
        for (table, empty) in [("toolchains", matrix.toolchains.is_empty()), ("cases", matrix.cases.is_empty())] {
            if empty {
                bail!("{} defines no {table}; add a [{table}.NAME] table, or include one", matrix.path.display());
            }
        }
        Ok(matrix)
    }

    /// For a command that needs no matrix: one that was not asked for may be absent or broken.
    pub fn diagnoses(&self) -> anyhow::Result<Vec<DiagnosisRule>> {
        let diagnoses = self.path().and_then(|path| Ok(config::load(&path)?.diagnoses));
        if self.matrix.is_some() { diagnoses } else { Ok(diagnoses.unwrap_or_default()) }
    }
}

#[derive(clap::Args)]
pub struct Selection {
    /// Cases or cell ids, which may be globs [default: all]
    #[arg(value_name = "CASE")]
    names: Vec<Glob>,
    #[command(flatten)]
    pub matrix: MatrixFile,
    /// Only the cells that match, such as link=shared,family=gcc; if repeated, those that match any
    #[arg(long, value_name = "SELECTOR")]
    only: Vec<String>,
    /// Leave out the cells that match
    #[arg(long, value_name = "SELECTOR")]
    skip: Vec<String>,
    /// The GPU to build for where a toolchain names none, such as sm_90 [default: the one present]
    #[arg(long)]
    arch: Vec<String>,
}

impl Selection {
    pub fn choice(&self) -> Choice {
        Choice { names: self.names.clone(), only: self.only.clone(), skip: self.skip.clone(), arch: self.arch.clone() }
    }

    /// For a command that builds nothing: it uses the cache that a run has left, and starts none.
    pub fn look<T>(
        &self,
        plan: impl FnOnce(&mut Matrix, &Request, Option<&Path>) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        // Such a command ends soon, and freeing a large matrix would take a tenth of its time.
        let mut matrix = std::mem::ManuallyDrop::new(self.matrix.load()?);
        let root = Some(WorkFolder::default_root(&matrix.path)).filter(|root| root.is_dir());
        plan(&mut matrix, &Request { cells: self.choice(), ..Request::default() }, root.as_deref())
    }

    pub fn plan_only(&self) -> anyhow::Result<Planned> {
        self.look(|matrix, request, cache_root| Planned::of_matrix(matrix, request, None, cache_root))
    }
}

#[derive(clap::Args)]
pub struct RunFolder {
    /// A run's folder [default: reports/latest beside the matrix]
    #[arg(long, value_name = "RUN", value_parser = run_path(), value_hint = DirPath)]
    run: Option<PathBuf>,
}

impl RunFolder {
    pub fn open(&self, matrix: &MatrixFile) -> anyhow::Result<(Run, PathBuf)> {
        let path = match &self.run {
            Some(path) => path.clone(),
            None => Runs::beside(&matrix.home()).latest(),
        };
        Ok((store::open(&path)?, store::folder_of(&path)))
    }
}

#[derive(clap::Args)]
pub struct StoredRun {
    #[command(flatten)]
    folder: RunFolder,
    #[command(flatten)]
    matrix: MatrixFile,
}

impl StoredRun {
    pub fn open(&self) -> anyhow::Result<(Run, PathBuf)> {
        self.folder.open(&self.matrix)
    }
}

/// The cell with this id, or the only one whose id contains the text.
pub fn find_cell<'a>(run: &'a Run, text: &str) -> anyhow::Result<&'a CellResult> {
    const LISTED: usize = 20;
    let exact = run.cells.iter().find(|cell| cell.id == text);
    let candidates: Vec<_> = run.cells.iter().filter(|cell| cell.id.contains(text)).collect();
    match (exact, &candidates[..]) {
        (Some(cell), _) | (None, &[cell]) => Ok(cell),
        (None, []) => {
            bail!("the run has no cell `{text}`; {}", suggestion(text, run.cells.iter().map(|cell| &cell.id)))
        }
        (None, _) => {
            let lines: Vec<_> =
                candidates.iter().take(LISTED).map(|cell| format!("  {}  ({})", cell.id, cell.outcome())).collect();
            let more = if candidates.len() > LISTED { "\n  …" } else { "" };
            bail!("`{text}` matches {} cells; name one of them:\n{}{more}", candidates.len(), lines.join("\n"))
        }
    }
}
