//! Builds and runs a plan's cells side by side, and sends one stream of events. It decides no verdict.
//!
//! Everything runs on one thread: the work is in the child processes.

mod build;
mod cell;
mod folder;
mod program;
mod reuse;
mod slots;
mod stage;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;

use futures_util::StreamExt;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

pub use cell::unfinished;

use crate::cache::{Cache, Digest};
use crate::config::RunSettings;
use crate::model::{Cell, CellResult, DiagnosisRule, Gpu, Plan, Reference, Step, StepKind};
use crate::store::RunWriter;
use slots::Slots;

pub struct Job<'a> {
    pub plan: &'a Plan,
    pub settings: &'a RunSettings,
    pub diagnoses: &'a [DiagnosisRule],
    /// Commands at once.
    pub jobs: usize,
    pub gpus: &'a [Gpu],
    pub cache: Option<&'a Cache>,
    /// How long each cell took in an earlier run, by id.
    pub earlier_seconds: &'a HashMap<&'a str, f64>,
    pub work: &'a Path,
    pub writer: &'a RunWriter,
    pub cancel: &'a CancellationToken,
}

pub enum Event<'a> {
    /// A command of this cell has got its slot.
    Started {
        cell: &'a str,
        activity: &'static str,
    },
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

/// Returns the results in the plan's order.
pub async fn execute<'a>(job: Job<'a>, on_event: &'a mut dyn FnMut(Event)) -> Vec<CellResult> {
    let plan = job.plan;
    let mut is_reference = vec![false; plan.cells.len()];
    for cell in &plan.cells {
        if let Some(Reference::Cell(reference)) = cell.reference {
            is_reference[reference] = true;
        }
    }
    let executor = Executor {
        slots: Slots::new(job.jobs, job.gpus, job.settings.gpu_slots),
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
    executor.cells.into_iter().filter_map(OnceCell::into_inner).map(|finished| finished.result).collect()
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
    let mut order: Vec<usize> = (0..job.plan.cells.len()).collect();
    // In whole seconds, which keeps short cells that share steps next to each other.
    order.sort_by_cached_key(|index| std::cmp::Reverse(estimate(&job.plan.cells[*index]) as u64));
    order
}
