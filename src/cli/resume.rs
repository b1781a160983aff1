//! `run --resume`: a stored run goes on where it stopped, if its plan is still the same.

use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};

use super::output::shown;
use super::planning::Ids;
use super::publish::Baseline;
use super::selection::MatrixFile;
use crate::model::{Choice, Request, Run, Shard, Verdict};
use crate::store::{self, Destination, Notice};

pub struct Resumed {
    run: Run,
    folder: PathBuf,
}

pub fn is_same_run(path: &Path, real_folder: &Path) -> bool {
    store::folder_of(path).canonicalize().is_ok_and(|folder| folder == real_folder)
}

impl Resumed {
    pub fn open(path: &Path, out: Option<&Path>) -> anyhow::Result<Self> {
        let (run, folder) = (store::open(path)?, store::folder_of(path).canonicalize()?);
        ensure!(
            out.is_none_or(|out| is_same_run(out, &folder)),
            "a run is resumed in its own folder; leave out --out, or copy the folder first"
        );
        Ok(Self { run, folder })
    }

    /// A run that was copied or moved with its project goes on with the matrix of the copy.
    pub fn matrix(&self, given: &MatrixFile) -> MatrixFile {
        let stored = &self.run.matrix;
        let mut above = self.folder.ancestors().filter(|folder| !stored.starts_with(folder));
        let copy = above.find_map(|folder| Some(folder.join(stored.file_name()?)).filter(|copy| copy.is_file()));
        let own = copy.or(Some(stored.clone())).filter(|path| path.is_file() && self.run.request.bundle.is_none());
        own.map_or(given.clone(), |path| given.or(&path))
    }

    /// Else `run || run --resume` would pass on the strength of the run before.
    pub fn check_not_outdated(&self, work_root: &Path) -> anyhow::Result<()> {
        let is_complete = self.run.cells.iter().all(|cell| cell.verdict != Verdict::Error);
        ensure!(
            !(is_complete && Notice::exists(work_root, &self.folder)),
            "{} is complete; the run after it stopped before it had a plan, so start that one anew",
            shown(&self.folder)
        );
        Ok(())
    }

    /// `reports/latest` named the baseline when the run began, and names the run itself now.
    pub fn baseline(&self, given: &Baseline) -> anyhow::Result<Baseline> {
        let earlier = &self.run.request;
        match (&given.path, earlier.baseline.as_ref().filter(|path| store::holds_a_run(path))) {
            (Some(path), _) if !is_same_run(path, &self.folder) => Ok(given.clone()),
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
    pub fn continue_as(self, fresh: Run) -> anyhow::Result<(Run, Destination)> {
        let Self { mut run, folder } = self;
        let same_cells = run.cells.iter().map(|cell| &cell.id).eq(fresh.cells.iter().map(|cell| &cell.id));
        if let Some(difference) = run.plan.difference(&fresh.plan).or((!same_cells).then_some("it is another shard")) {
            let job =
                run.slurm.iter().find_map(|job| Some((&job.job_name, job.folder.as_ref()?))).map(|(name, files)| {
                    format!(
                        ". Its job may still be running: end it with `scancel --name={name}`, and remove {}",
                        shown(files)
                    )
                });
            let (folder, job) = (shown(&folder), job.unwrap_or_default());
            bail!("{folder} cannot be resumed, because its plan has changed: {difference}; start a new run{job}");
        }
        for (cell, unfinished) in
            run.cells.iter_mut().zip(fresh.cells).filter(|(cell, _)| cell.verdict == Verdict::Error)
        {
            *cell = unfinished;
        }
        run.machine.join(&fresh.machine);
        Ok((
            Run { request: fresh.request, problems: Vec::new(), comparison: None, ..run },
            Destination::of_run(&folder),
        ))
    }
}

fn given_or<T>(given: Vec<T>, earlier: Vec<T>) -> Vec<T> {
    if given.is_empty() { earlier } else { given }
}
