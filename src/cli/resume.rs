//! `run --resume`: a stored run goes on where it stopped, if its plan is still the same.

use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};

use super::output::shown;
use super::planning::Ids;
use super::selection::MatrixFile;
use crate::model::{Request, Run, Shard, Verdict};
use crate::store::{self, Destination};

pub struct Resumed {
    run: Run,
    folder: PathBuf,
}

impl Resumed {
    pub fn open(path: &Path, out: Option<&Path>, baseline: Option<&Path>) -> anyhow::Result<Self> {
        // Resolved now, because `reports/latest` may move on while the run lasts.
        let (run, folder) = (store::open(path)?, store::folder_of(path).canonicalize()?);
        let is_here = |other: &Path| store::folder_of(other).canonicalize().is_ok_and(|other| other == folder);
        ensure!(
            out.is_none_or(is_here),
            "a run is resumed in its own folder; leave out --out, or copy the folder first"
        );
        // Its own failures would count as old ones.
        ensure!(!baseline.is_some_and(is_here), "a run cannot be its own baseline; name an earlier one, or none");
        Ok(Self { run, folder })
    }

    pub fn matrix(&self, given: &MatrixFile) -> MatrixFile {
        let is_ours = self.run.request.bundle.is_none() && self.run.matrix.is_file();
        if is_ours { given.or(&self.run.matrix) } else { given.clone() }
    }

    /// What the command line leaves out is as it was.
    pub fn completed(&self, given: Request) -> Request {
        let earlier = self.run.request.clone();
        Request {
            cells: if given.cells.is_empty() { earlier.cells } else { given.cells },
            failed: earlier.failed,
            require_toolchain: if given.require_toolchain.is_empty() {
                earlier.require_toolchain
            } else {
                given.require_toolchain
            },
            require_device: given.require_device.or(earlier.require_device),
            bundle: given.bundle.or(earlier.bundle),
            slurm: given.slurm || earlier.slurm,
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
            bail!("{} cannot be resumed, because its plan has changed: {difference}; start a new run", shown(&folder));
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
