//! The runs of `try` and `doctor`.

use std::path::Path;

use anyhow::Context;

use super::building::Jobs;
use super::planning::Planned;
use super::session::{Session, new_run};
use super::signals::Signals;
use super::{Failure, Status, harness_fault};
use crate::config::Matrix;
use crate::execute::Goal;
use crate::model::{Request, Run};
use crate::store::{Destination, RunWriter, WorkFolder};
use crate::toolchain::Toolchain;

/// A temporary folder for a run that leaves nothing behind.
pub struct Scratch(tempfile::TempDir);

pub struct Finished {
    pub run: Run,
    pub toolchains: Vec<Toolchain>,
    pub signalled: Option<Status>,
}

impl Scratch {
    pub fn new() -> Result<Self, Failure> {
        let folder = tempfile::Builder::new().prefix("offmatrix-").tempdir();
        folder.context("cannot make a temporary folder; set TMPDIR").map(Self).map_err(harness_fault)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn run(&self, mut matrix: Matrix, destination: Option<Destination>, jobs: &Jobs) -> Result<Finished, Failure> {
        let signals = Signals::watch()?;
        let planned = Planned::of_matrix(&mut matrix, &Request::default(), None, None)?;
        let mut run = new_run(&planned, &planned.chosen);
        let destination = destination.map_or_else(|| Destination::claim(&self.path().join("run")), Ok);
        let writer = destination.and_then(|destination| RunWriter::start(destination, &run)).map_err(harness_fault)?;
        let work = WorkFolder::create(&self.path().join("work")).map_err(harness_fault)?;
        Session::new(&planned, &signals, jobs, work.path()).carry_out(Goal::Judge, &mut run, &writer)?;
        Ok(Finished { run, toolchains: planned.toolchains, signalled: signals.status() })
    }
}
