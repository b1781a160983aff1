//! Builds and runs a plan's cells side by side, and sends one stream of events. It decides no verdict.
//!
//! Everything runs on one thread: the work is in the child processes.

mod attempts;
mod build;
mod cell;
mod folder;
mod made;
mod program;
mod references;
mod reuse;
mod slots;
mod stage;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use futures_util::StreamExt;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

pub use build::seconds_since;
pub use cell::unfinished;
pub use made::{Made, Parked};
pub use references::{ReferenceOutput, earlier_outputs, lost_references};

use crate::cache::{Cache, Digest};
use crate::model::{Cell, CellResult, Gpu, Plan, Step, StepKind};
use crate::store::RunWriter;
use slots::Slots;

pub struct Job<'a> {
    pub plan: &'a Plan,
    /// The cells to carry out, as ascending indices into the plan's.
    pub chosen: &'a [usize],
    /// By id, for the references of those cells that have ended already.
    pub earlier_outputs: &'a BTreeMap<String, ReferenceOutput>,
    pub goal: Goal,
    pub builds: Builds<'a>,
    /// Whether a scheduler may signal the commands behind our back.
    pub in_a_batch_job: bool,
    /// Commands at once.
    pub jobs: usize,
    pub gpus: &'a [Gpu],
    /// How long each cell took in an earlier run, by id.
    pub earlier_seconds: &'a HashMap<&'a str, f64>,
    pub work: &'a Path,
    pub writer: &'a RunWriter,
    pub cancel: &'a CancellationToken,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    Judge,
    /// Leave the programs for another machine to run.
    Build,
}

#[derive(Clone, Copy)]
pub enum Builds<'a> {
    Here(Option<&'a Cache>),
    /// By step; `None` where an input failed.
    Brought(&'a [Option<Made>]),
}

pub struct Executed {
    /// In the plan's order.
    pub cells: Vec<CellResult>,
    /// By step; `None` where it was not reached.
    pub steps: Vec<Option<Made>>,
}

pub enum Event<'a> {
    /// A command of this cell has got its slot.
    Started {
        cell: &'a str,
        activity: &'static str,
    },
    /// It is ready to be run elsewhere.
    Built(&'a CellResult),
    Finished(&'a CellResult),
}

struct Executor<'a> {
    job: Job<'a>,
    slots: Slots,
    /// By step. Whichever cell needs a step first runs it; `None` means that an input failed.
    steps: Vec<OnceCell<Option<build::Done>>>,
    stages: stage::Stages,
    identities: Vec<Digest>,
    cells: Vec<OnceCell<cell::Finished>>,
    /// By cell: whether another compares its output with this one's.
    is_reference: Vec<bool>,
    on_event: RefCell<&'a mut dyn FnMut(Event)>,
}

impl Executor<'_> {
    fn send(&self, event: Event) {
        (self.on_event.borrow_mut())(event);
    }
}

pub async fn execute<'a>(job: Job<'a>, on_event: &'a mut dyn FnMut(Event)) -> Executed {
    let plan = job.plan;
    let mut is_reference = vec![false; plan.cells.len()];
    plan.cells.iter().filter_map(Cell::referenced).for_each(|reference| is_reference[reference] = true);
    let executor = Executor {
        slots: Slots::new(job.jobs, job.gpus, plan.limits.gpu_slots),
        steps: plan.steps.iter().map(|_| OnceCell::new()).collect(),
        cells: plan.cells.iter().map(|_| OnceCell::new()).collect(),
        stages: stage::Stages::default(),
        identities: reuse::identities(plan),
        is_reference,
        on_event: RefCell::new(on_event),
        job,
    };
    // Enough cells that those waiting for a shared step or a GPU leave no core idle; not all of them,
    // or every compile would queue ahead of the first program.
    let in_flight = executor.job.jobs.saturating_mul(8).saturating_add(32);
    let cells = futures_util::stream::iter(longest_first(&executor.job));
    cells.for_each_concurrent(in_flight, async |index| _ = executor.cell(index).await).await;
    Executed {
        cells: executor.cells.into_iter().filter_map(OnceCell::into_inner).map(|finished| finished.result).collect(),
        steps: executor.steps.into_iter().map(|step| Some(step.into_inner()??.made)).collect(),
    }
}

/// So that no long cell starts when the others are done. Without an earlier time, nvcc's cells go first.
fn longest_first(job: &Job) -> Vec<usize> {
    let estimate = |cell: &Cell| {
        let steps = cell.recipe.iter().flat_map(|recipe| &recipe.build).map(|id| &job.plan.steps[*id]);
        let is_slow =
            |step: &Step| step.kind == StepKind::Build || step.command.iter().any(|word| word.ends_with(".cu"));
        job.earlier_seconds
            .get(cell.id.as_str())
            .copied()
            .unwrap_or_else(|| steps.map(|step| if is_slow(step) { 3.0 } else { 0.2 }).sum())
    };
    let mut order: Vec<usize> = job.chosen.to_vec();
    // In whole seconds, which keeps short cells that share steps next to each other.
    order.sort_by_cached_key(|index| std::cmp::Reverse(estimate(&job.plan.cells[*index]) as u64));
    order
}
