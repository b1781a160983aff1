//! From a request to a plan for this machine, whether it comes from a matrix or from a bundle.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::{anyhow, bail, ensure};

use crate::cache::{Cache, digest};
use crate::cluster::bundle::{self, Opened};
use crate::config::{self, Matrix, RunSettings, SlurmSettings, Vocabulary};
use crate::execute::{Builds, Made};
use crate::model::{CaseInfo, Choice, Glob, Machine, Obstacle, Plan, Recipe, Request, case_names, suggestion};
use crate::plan::{self, Filter, Selected};
use crate::toolchain::{self, Toolchain};

pub struct Planned {
    pub plan: Plan,
    /// The cells that were asked for, as ascending indices into the plan's.
    pub chosen: Vec<usize>,
    pub machine: Machine,
    pub toolchains: Vec<Toolchain>,
    pub cache: Option<Arc<Cache>>,
    pub keep_runs: usize,
    pub slurm: SlurmSettings,
    /// A bundle's finished steps.
    brought: Option<Vec<Option<Made>>>,
}

/// The only cells to take, as for `--failed`.
pub type Ids = Option<HashSet<String>>;

/// What a matrix needs of this machine for a request.
pub struct Found {
    filter: Filter,
    machine: Machine,
    toolchains: Vec<Toolchain>,
    cache: Option<Arc<Cache>>,
}

impl Found {
    pub fn here(matrix: &mut Matrix, request: &Request, ids: Ids, cache_root: Option<&Path>) -> anyhow::Result<Self> {
        set_architectures(matrix, &request.cells.arch)?;
        check_toolchains(&request.require_toolchain, matrix.toolchains.iter().map(|spec| &spec.name))?;
        let cases = matrix.cases.iter().map(|case| &case.info);
        let filter = filter(&request.cells, ids, cases, || Vocabulary::of_matrix(matrix))?;

        let specs: Vec<_> = matrix.toolchains.iter().filter(|spec| filter.may_need(matrix, spec)).collect();
        let machine = toolchain::machine(&specs.iter().map(|spec| spec.target).collect::<Vec<_>>());
        let cache = cache_root.map(|root| Arc::new(Cache::in_folder(root, matrix.run.cache_size)));
        let toolchains = toolchain::find_all(matrix, &specs, &machine.gpus, cache.as_ref());
        Ok(Self { filter, machine, toolchains, cache })
    }

    pub fn select<'a>(&'a self, matrix: &'a Matrix) -> anyhow::Result<Selected<'a>> {
        let selected = plan::select(matrix, &self.toolchains, &self.filter).map_err(|error| anyhow!(error))?;
        check_selection(&self.filter, selected.names())?;
        Ok(selected)
    }
}

impl Planned {
    /// `cache_root` is the work folder, unless the cache is off.
    pub fn of_matrix(
        matrix: &mut Matrix,
        request: &Request,
        ids: Ids,
        cache_root: Option<&Path>,
    ) -> anyhow::Result<Self> {
        let found = Found::here(matrix, request, ids, cache_root)?;
        let mut plan = plan::plan(matrix, &found.toolchains, found.select(matrix)?);
        let Found { machine, toolchains, cache, .. } = found;
        plan.id.sources = config::sources_digest(matrix, &plan.cases);

        let (chosen, keep_runs, slurm) = ((0..plan.cells.len()).collect(), matrix.run.keep_runs, matrix.slurm.clone());
        Ok(Self { plan, chosen, machine, toolchains, cache, keep_runs, slurm, brought: None }.requiring(request))
    }

    /// `root` is where it has been unpacked.
    pub fn of_bundle(root: &Path, request: &Request, ids: Ids) -> anyhow::Result<Self> {
        let Opened { mut plan, machine, built, contents } = bundle::open(root)?;
        // The user's bundle may have been built anew; the one that a job array makes for itself has not.
        if request.bundle.is_some() {
            plan.id.sources = digest(&(&plan.id.sources, contents));
        }
        check_toolchains(&request.require_toolchain, plan.toolchains.iter().map(|info| &info.name))?;
        let filter = filter(&request.cells, ids, plan.cases.iter(), || Vocabulary::of_plan(&plan))?;
        let chosen = filter.narrow(&plan);
        let cells = chosen.iter().map(|index| &plan.cells[*index]);
        check_selection(&filter, cells.clone().map(|cell| (&*cell.case, &*cell.id)))?;
        plan.id.cells = plan::cells_digest(cells);
        let (toolchains, cache, slurm) = Default::default();
        let keep_runs = RunSettings::default().keep_runs;
        Ok(Self { plan, chosen, machine, toolchains, cache, keep_runs, slurm, brought: Some(built) }.requiring(request))
    }

    fn requiring(mut self, request: &Request) -> Self {
        let is_required = |name: &str| request.require_toolchain.iter().any(|glob| glob.is_match(name));
        self.plan.toolchains.iter_mut().for_each(|info| info.required |= is_required(&info.name));
        let required: HashSet<_> =
            self.plan.toolchains.iter().filter(|info| info.required).map(|info| &info.name).collect();
        for cell in self.plan.cells.iter_mut().filter(|cell| required.contains(&cell.toolchain)) {
            if let Err(obstacle) | Ok(Recipe { hindrance: Some(obstacle), .. }) = &mut cell.recipe
                && let Obstacle::Missing(reason) = obstacle
            {
                *obstacle = Obstacle::Required(reason.clone());
            }
        }
        self
    }

    pub fn builds(&self) -> Builds<'_> {
        self.brought.as_deref().map_or(Builds::Here(self.cache.as_deref()), Builds::Brought)
    }
}

fn filter<'a>(
    choice: &Choice,
    ids: Ids,
    cases: impl Iterator<Item = &'a CaseInfo> + Clone,
    vocabulary: impl Fn() -> Vocabulary,
) -> anyhow::Result<Filter> {
    let selectors = |option: &str, texts: &[String]| -> anyhow::Result<Vec<_>> {
        let parse =
            |text| config::parse_filter(text, &vocabulary()).map_err(|error| anyhow!("{option} {text}: {error}"));
        texts.iter().map(String::as_str).map(parse).collect()
    };
    let (only, skip) = (selectors("--only", &choice.only)?, selectors("--skip", &choice.skip)?);
    let known = || cases.clone().flat_map(|case| case_names(&case.name));
    let may_be_an_id = |name: &Glob| name.as_str().contains('/');
    if let Some(name) = choice.names.iter().find(|name| !may_be_an_id(name) && !known().any(|case| name.is_match(case)))
    {
        bail!("no case matches `{name}`; {}", suggestion(name.as_str(), known()));
    }
    Ok(Filter { names: choice.names.clone(), only, skip, ids })
}

/// `cells` gives the case and id of each.
fn check_selection<'a>(filter: &Filter, cells: impl Iterator<Item = (&'a str, &'a str)> + Clone) -> anyhow::Result<()> {
    let is_empty = cells.clone().next().is_none();
    ensure!(
        !is_empty || filter.ids.is_none(),
        "no cell that failed is left in this matrix and selection; run without --failed"
    );
    ensure!(!is_empty, "no cell is selected; `offmatrix list` shows the cells that there are");
    match filter.names.iter().find(|name| !cells.clone().any(|(case, id)| Filter::names_cell(name, case, id))) {
        Some(name) => bail!("no selected cell matches `{name}`; `offmatrix list` shows the cells that there are"),
        None => Ok(()),
    }
}

fn check_toolchains<'a>(globs: &[Glob], names: impl Iterator<Item = &'a String> + Clone) -> anyhow::Result<()> {
    match globs.iter().find(|glob| !names.clone().any(|name| glob.is_match(name))) {
        Some(glob) => bail!("--require-toolchain: no toolchain matches `{glob}`; {}", suggestion(glob.as_str(), names)),
        None => Ok(()),
    }
}

fn set_architectures(matrix: &mut Matrix, archs: &[String]) -> anyhow::Result<()> {
    let mut targets = HashSet::new();
    for arch in archs {
        let target =
            config::target_of_arch(arch).ok_or_else(|| anyhow!("--arch {arch}: write it like sm_90 or gfx90a"))?;
        ensure!(targets.insert(target), "--arch {arch}: give one for each kind of GPU, or define a toolchain for each");
        let specs = matrix.toolchains.iter_mut().filter(|spec| spec.target == target);
        specs.for_each(|spec| _ = spec.arch.get_or_insert_with(|| arch.to_lowercase()));
    }
    Ok(())
}
