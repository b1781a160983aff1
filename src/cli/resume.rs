//! `run --resume`: a stored run goes on where it stopped, if its plan is still the same.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{anyhow, bail};

use super::baseline::Baseline;
use super::files::shown;
use super::planning::Ids;
use super::selection::MatrixFile;
use super::session::pending;
use super::{Failure, harness_fault};
use crate::execute;
use crate::model::{CellResult, Choice, Plan, Request, Run, Shard, Verdict};
use crate::store::{self, Destination, Notice};

pub struct Resumed {
    run: Run,
    destination: Destination,
}

impl Resumed {
    pub fn open(path: &Path, out: Option<&Path>) -> Result<Self, Failure> {
        let destination = Destination::reclaim(path)?;
        if out.is_some_and(|out| !store::is_same_run(out, path)) {
            return Err(anyhow!("a run is resumed in its own folder; leave out --out, or copy the folder first").into());
        }
        // Before it is read, or the cells that a run still going on has yet to judge would be judged anew.
        let destination = destination.reserve().map_err(harness_fault)?;
        Ok(Self { run: store::open(path)?, destination })
    }

    /// A run that was copied or moved with its project goes on with the matrix of the copy.
    pub fn matrix(&self, given: &MatrixFile) -> MatrixFile {
        let stored = &self.run.matrix;
        let folder = self.destination.path().canonicalize().unwrap_or_default();
        let mut above = folder.ancestors().filter(|folder| !stored.starts_with(folder));
        let copy = above.find_map(|folder| Some(folder.join(stored.file_name()?)).filter(|copy| copy.is_file()));
        let own = copy.or(Some(stored.clone())).filter(|path| path.is_file() && self.run.request.bundle.is_none());
        own.map_or(given.clone(), |path| given.or(&path))
    }

    /// Else `run || run --resume` would pass on the strength of the run before.
    pub fn check_not_outdated(&self, work_root: &Path) -> anyhow::Result<()> {
        let is_complete = self.run.cells.iter().all(|cell| cell.verdict != Verdict::Error);
        if is_complete { Notice::check(work_root, self.destination.path()) } else { Ok(()) }
    }

    /// `reports/latest` named the baseline when the run began, and names the run itself now.
    pub fn baseline(&self, given: &Baseline) -> anyhow::Result<Baseline> {
        let earlier = &self.run.request;
        match (&given.path, earlier.baseline.as_ref().filter(|path| store::holds_a_run(path))) {
            (Some(path), _) if !store::is_same_run(path, self.destination.path()) => Ok(given.clone()),
            (_, Some(path)) => Ok(Baseline {
                path: Some(path.clone()),
                regressions_only: given.regressions_only || earlier.regressions_only,
            }),
            // Its own failures would count as old ones.
            (Some(_), None) => bail!("a run cannot be its own baseline; name an earlier one, or none"),
            (None, None) => Ok(Baseline::default()),
        }
    }

    /// What the command line leaves out is as it was.
    pub fn completed(&self, given: Request) -> Request {
        let earlier = self.run.request.clone();
        Request {
            cells: Choice {
                names: given_or(given.cells.names, earlier.cells.names),
                only: given_or(given.cells.only, earlier.cells.only),
                skip: given_or(given.cells.skip, earlier.cells.skip),
                arch: given_or(given.cells.arch, earlier.cells.arch),
            },
            failed: earlier.failed,
            require_toolchain: given_or(given.require_toolchain, earlier.require_toolchain),
            require_device: given.require_device.or(earlier.require_device),
            bundle: given.bundle.or(earlier.bundle),
            slurm: given.slurm || earlier.slurm,
            ..given
        }
    }

    pub fn ids(&self) -> Ids {
        self.run.request.failed.then(|| self.run.cells.iter().map(|cell| cell.id.clone()).collect())
    }

    pub fn shard(&self) -> Option<Shard> {
        self.run.shard.as_ref().map(|part| part.shard)
    }

    /// `fresh` is the run that the same command would start now.
    pub fn continue_as(self, fresh: Run, plan: &Plan) -> anyhow::Result<(Run, Destination)> {
        let Self { mut run, destination } = self;
        let same_cells = run.cells.iter().map(|cell| &cell.id).eq(fresh.cells.iter().map(|cell| &cell.id));
        if let Some(difference) = run.plan.difference(&fresh.plan).or((!same_cells).then_some("it is another shard")) {
            let job =
                run.slurm.iter().find_map(|job| Some((&job.job_name, job.folder.as_ref()?))).map(|(name, files)| {
                    format!(
                        ". Its job may still be running: end it with `scancel --name={name}`, and remove {}",
                        shown(files)
                    )
                });
            let (folder, job) = (shown(destination.path()), job.unwrap_or_default());
            bail!("{folder} cannot be resumed, because its plan has changed: {difference}; start a new run{job}");
        }
        let newly_required = |cell: &CellResult| {
            let is_required = |run: &Run| run.toolchain(&cell.toolchain).is_some_and(|toolchain| toolchain.required);
            cell.verdict == Verdict::Skipped && cell.attempts == 0 && is_required(&fresh) && !is_required(&run)
        };
        let again = run.cells.iter().filter(|cell| cell.verdict == Verdict::Error || newly_required(cell));
        let mut again: HashSet<String> = again.map(|cell| cell.id.clone()).collect();
        while !again.is_empty() {
            let cells = run.cells.iter_mut().zip(&fresh.cells).filter(|(cell, _)| again.contains(&cell.id));
            cells.for_each(|(cell, unfinished)| cell.clone_from(unfinished));
            again = execute::lost_references(plan, &pending(plan, &run), &run.cells, destination.path());
        }
        for (toolchain, now) in run.toolchains.iter_mut().zip(&fresh.toolchains) {
            toolchain.required = now.required;
        }
        run.machine.join(&fresh.machine);
        Ok((Run { request: fresh.request, problems: Vec::new(), comparison: None, ..run }, destination))
    }
}

fn given_or<T>(given: Vec<T>, earlier: Vec<T>) -> Vec<T> {
    if given.is_empty() { earlier } else { given }
}
