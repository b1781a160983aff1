//! Carries out a run's unfinished cells on this machine, for whichever command made the plan.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};

use anyhow::Context;

use super::planning::Planned;
use super::progress::Progress;
use super::signals::Signals;
use super::{Failure, Status, harness_fault};
use crate::config::Matrix;
use crate::execute::{self, Event, Goal, Job, Made, ReferenceOutput};
use crate::model::{Glob, Plan, RUN_FORMAT, Request, Run};
use crate::store::{self, Destination, RunWriter, WorkFolder};
use crate::toolchain::Toolchain;

#[derive(clap::Args, Default)]
pub struct Jobs {
    /// Commands at once [default: the cores that this process may use]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    jobs: Option<u16>,
}

impl Jobs {
    fn count(&self) -> usize {
        // Not every cluster confines a job to the cores that it was given.
        let granted = std::env::var("SLURM_CPUS_ON_NODE").ok().and_then(|cores| cores.parse::<NonZero<usize>>().ok());
        let cores = std::thread::available_parallelism().into_iter().chain(granted).min();
        self.jobs.map_or(cores.map_or(1, NonZero::get), usize::from)
    }
}

#[derive(clap::Args)]
pub struct WorkRoot {
    /// Where builds and their cache are kept [default: .offmatrix beside the matrix]
    #[arg(long, value_name = "DIR")]
    work_dir: Option<PathBuf>,
}

impl WorkRoot {
    pub fn path(&self, matrix: &Path) -> PathBuf {
        self.work_dir.clone().unwrap_or_else(|| WorkFolder::default_root(matrix))
    }
}

#[derive(clap::Args)]
pub struct Building {
    #[command(flatten)]
    pub jobs: Jobs,
    #[command(flatten)]
    pub work: WorkRoot,
    /// Build everything afresh, and leave the cache as it is
    #[arg(long)]
    no_cache: bool,
    /// Treat the toolchains that match as `required`
    #[arg(long, value_name = "GLOB")]
    pub require_toolchain: Vec<Glob>,
}

impl Building {
    pub fn cache_root(&self, matrix: &Path) -> Option<PathBuf> {
        (!self.no_cache).then(|| self.work.path(matrix))
    }
}

/// The run of these cells as it stands before any has ended.
pub fn new_run(planned: &Planned, cells: &[usize]) -> Run {
    let (plan, started) = (&planned.plan, humantime::format_rfc3339_seconds(SystemTime::now()).to_string());
    Run {
        format: RUN_FORMAT,
        id: store::new_id(),
        offmatrix: env!("CARGO_PKG_VERSION").to_owned(),
        started,
        matrix: plan.matrix.clone(),
        plan: plan.id.clone(),
        machine: planned.machine.clone(),
        toolchains: plan.toolchains.clone(),
        cases: plan.cases.clone(),
        notes: plan.notes.clone(),
        cells: cells.iter().map(|index| execute::unfinished(&plan.cells[*index])).collect(),
        ..Run::default()
    }
}

/// The run's cells that have not ended, as indices into the plan's.
pub fn pending(plan: &Plan, run: &Run) -> Vec<usize> {
    let ids: HashSet<&str> = run.cells.iter().filter(|cell| cell.interrupted).map(|cell| &*cell.id).collect();
    (0..plan.cells.len()).filter(|index| ids.contains(&*plan.cells[*index].id)).collect()
}

pub struct Session<'a> {
    pub planned: &'a Planned,
    pub signals: &'a Signals,
    pub jobs: &'a Jobs,
    pub work: &'a Path,
    /// A run whose times tell which cells to start first.
    pub earlier: Option<&'a Run>,
    /// Those of references that the run itself does not hold.
    pub outputs: BTreeMap<String, ReferenceOutput>,
}

impl<'a> Session<'a> {
    pub fn new(planned: &'a Planned, signals: &'a Signals, jobs: &'a Jobs, work: &'a Path) -> Self {
        Self { planned, signals, jobs, work, earlier: None, outputs: BTreeMap::new() }
    }

    /// Fills in the run's cells, and returns the build steps.
    pub fn carry_out(&self, goal: Goal, run: &mut Run, writer: &RunWriter) -> Result<Vec<Option<Made>>, Failure> {
        let (plan, cancel, start) = (&self.planned.plan, self.signals.token(), Instant::now());
        let chosen = pending(plan, run);
        let mut outputs = execute::earlier_outputs(plan, &chosen, &run.cells, writer.destination.path());
        outputs.extend(self.outputs.clone());
        let earlier_cells = self.earlier.iter().flat_map(|run| &run.cells);
        let job = Job {
            plan,
            chosen: &chosen,
            earlier_outputs: &outputs,
            goal,
            builds: self.planned.builds(),
            in_a_batch_job: std::env::var_os("SLURM_JOB_ID").is_some(),
            earlier_seconds: &earlier_cells.map(|cell| (cell.id.as_str(), cell.seconds)).collect(),
            jobs: self.jobs.count(),
            gpus: &self.planned.machine.gpus,
            work: self.work,
            writer,
            cancel,
        };
        let (mut progress, mut lost) = (Progress::new(chosen.len()), None);
        let mut on_event = |event: Event| {
            if let (Event::Finished(cell), None) = (&event, &lost) {
                lost = writer.record(cell).inspect_err(|_| cancel.cancel()).err();
            }
            progress.show(&event);
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(harness_fault)?;
        let executed = runtime.block_on(execute::execute(job, &mut on_event));
        drop(progress);
        self.planned.cache.iter().for_each(|cache| cache.trim());

        let places: HashMap<String, usize> =
            run.cells.iter().enumerate().map(|(place, cell)| (cell.id.clone(), place)).collect();
        for cell in executed.cells {
            if let Some(place) = places.get(&cell.id) {
                run.cells[*place] = cell;
            }
        }
        run.seconds += execute::seconds_since(start);
        run.problems.extend(lost.map(|error| format!("{error:#}")));
        Ok(executed.steps)
    }
}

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
