//! The arguments by which several commands find a matrix, its cells, or a stored run.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, anyhow, bail};

use crate::cache::Cache;
use crate::config::{self, Matrix};
use crate::model::{CellResult, DiagnosisRule, Glob, Machine, Plan, Run, case_names, suggestion};
use crate::plan::{self, Filter};
use crate::store::{self, Runs, WorkFolder};
use crate::toolchain::{self, Toolchain};

#[derive(clap::Args)]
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
}

pub struct Planned {
    pub matrix: Matrix,
    pub machine: Machine,
    pub toolchains: Vec<Toolchain>,
    pub cache: Option<Arc<Cache>>,
    pub plan: Plan,
}

impl Planned {
    pub fn new(matrix: Matrix, filter: &Filter, cache: Option<Cache>) -> anyhow::Result<Self> {
        let specs: Vec<_> = matrix.toolchains.iter().filter(|spec| filter.may_need(&matrix, spec)).collect();
        let machine = toolchain::machine(&specs.iter().map(|spec| spec.target).collect::<Vec<_>>());
        let cache = cache.map(Arc::new);
        let toolchains = toolchain::find_all(&matrix, &specs, &machine.gpus, cache.as_ref());
        let plan = plan::plan(&matrix, &toolchains, filter).map_err(|error| anyhow!(error))?;
        Ok(Self { matrix, machine, toolchains, cache, plan })
    }
}

impl Selection {
    /// For a command that builds nothing: it uses the cache that a run has left, and starts none.
    pub fn plan_only(&self) -> anyhow::Result<Planned> {
        let matrix = self.matrix.load()?;
        let root = Some(WorkFolder::default_root(&matrix.path)).filter(|root| root.is_dir());
        self.plan(matrix, None, root.map(|root| Cache::in_folder(&root)))
    }

    pub fn plan(&self, matrix: Matrix, ids: Option<HashSet<String>>, cache: Option<Cache>) -> anyhow::Result<Planned> {
        let selectors = |option: &str, texts: &[String]| -> anyhow::Result<Vec<_>> {
            texts
                .iter()
                .map(|text| config::parse_filter(text, &matrix).map_err(|error| anyhow!("{option} {text}: {error}")))
                .collect()
        };
        let filter = Filter {
            names: self.names.clone(),
            only: selectors("--only", &self.only)?,
            skip: selectors("--skip", &self.skip)?,
            ids,
        };
        let cases = || matrix.cases.iter().flat_map(|case| case_names(&case.info.name));
        let may_be_an_id = |name: &Glob| name.as_str().contains('/');
        if let Some(name) =
            self.names.iter().find(|name| !may_be_an_id(name) && !cases().any(|case| name.is_match(case)))
        {
            bail!("no case matches `{name}`; {}", suggestion(name.as_str(), cases()));
        }

        let planned = Planned::new(matrix, &filter, cache)?;
        let cells = &planned.plan.cells;
        if cells.is_empty() {
            bail!("no cell is selected; `offmatrix list` shows the cells that there are");
        }
        if let Some(name) =
            self.names.iter().find(|name| !cells.iter().any(|cell| Filter::names_cell(name, &cell.case, &cell.id)))
        {
            bail!("no selected cell matches `{name}`; `offmatrix list` shows the cells that there are");
        }
        Ok(planned)
    }
}

#[derive(clap::Args)]
pub struct RunFolder {
    /// A run's folder [default: reports/latest beside the matrix]
    #[arg(long, value_name = "RUN")]
    run: Option<PathBuf>,
}

impl RunFolder {
    pub fn open(&self, matrix: &MatrixFile) -> anyhow::Result<(Run, PathBuf)> {
        let path = match &self.run {
            Some(path) => path.clone(),
            None => Runs::beside(&matrix.path()?).latest(),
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
