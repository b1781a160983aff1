//! Carries out a run's unfinished cells on this machine, for whichever command made the plan.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::time::{Instant, SystemTime};

use super::building::Jobs;
use super::planning::Planned;
use super::progress::Progress;
use super::signals::Signals;
use super::{Failure, harness_fault};
use crate::cache::digest;
use crate::execute::{self, Event, Goal, Job, Made, ReferenceOutput};
use crate::model::{Plan, RUN_FORMAT, Run};
use crate::store::{self, RunWriter};

/// The run of these cells as it stands before any has ended.
pub fn new_run(planned: &Planned, cells: &[usize]) -> Run {
    let (plan, started) = (&planned.plan, humantime::format_rfc3339_seconds(SystemTime::now()).to_string());
    Run {
        format: RUN_FORMAT,
        id: store::new_id(),
        origins: vec![digest(&(&planned.machine.host, std::process::id(), SystemTime::now()))],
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
        self.planned.cache.iter().for_each(|cache| cache.note_disturbance());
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
