//! A cell's program, run as often as it takes to settle its verdict.

use super::Executor;
use super::cell::Finished;
use super::references::as_reference;
use super::slots::Sharing;
use crate::judge::{self, Judgement, Ran};
use crate::model::{Cell, Recipe, Reference, StepResult, Trace, Verdict};

/// Its output is in the store already: many cells may wait for another turn at once.
pub struct Attempt {
    pub judgement: Judgement,
    pub record: StepResult,
    pub trace: Trace,
    /// Kept only for a cell that others compare themselves with.
    pub stdout: Option<Vec<u8>>,
}

impl Executor<'_> {
    /// The first failure stands unless a later attempt passes.
    pub(super) async fn run_until_settled(&self, index: usize, recipe: &Recipe, attempts: &mut u32) -> Attempt {
        let cell = &self.job.plan.cells[index];
        // The reference ends first, so that no output is held in memory while waiting for it.
        if let Some(reference) =
            cell.referenced().filter(|index| !self.job.earlier_outputs.contains_key(&self.job.plan.cells[*index].id))
        {
            self.cell(reference).await;
        }
        *attempts += 1;
        let mut standing =
            self.attempt(index, recipe, if recipe.exclusive { Sharing::Alone } else { Sharing::Shared }).await;
        let first_failure = standing.judgement.message.clone();
        // Its neighbours on the GPU may have starved it of memory or time.
        let shared_a_gpu = !recipe.exclusive && self.slots.shares_gpus(cell.target);
        for retry in 0..self.job.plan.limits.retries.saturating_add(shared_a_gpu.into()) {
            if !standing.judgement.verdict.is_failure() || self.job.cancel.is_cancelled() {
                break;
            }
            *attempts += 1;
            let attempt = self.attempt(index, recipe, Sharing::Alone).await;
            let first_alone = shared_a_gpu && retry == 0;
            if attempt.judgement.verdict == Verdict::Pass {
                let how = if first_alone { "with the GPU to itself" } else { "on a retry" };
                return Attempt { judgement: attempt.judgement.after_a_failure(how, &first_failure), ..attempt };
            }
            if first_alone {
                standing = attempt;
            }
        }
        standing
    }

    async fn attempt(&self, index: usize, recipe: &Recipe, sharing: Sharing) -> Attempt {
        let cell = &self.job.plan.cells[index];
        let execution = self.run_program(cell, recipe, sharing).await;
        let (outcome, tally, reference) =
            (&execution.outcome, execution.tally.as_ref(), self.reference_output(cell).await);
        let ran = Ran { outcome, folder: &execution.folder, tally, reference: reference.as_ref() };
        let trace = tally.zip(recipe.tracing.source()).map(|(tally, source)| {
            let log = Some(execution.trace_log.kept()).filter(|log| !log.is_empty());
            let file = log.and_then(|log| self.job.writer.save_log("trace", &log));
            Trace { file, payload: judge::payload(cell, tally), ..tally.stored(source) }
        });
        Attempt {
            judgement: judge::judge_run(cell, recipe, &ran).diagnosed(&self.job.plan.diagnoses),
            record: StepResult { stdin: recipe.stdin.clone(), ..self.record(&recipe.run, outcome, &execution.folder) },
            trace: trace.unwrap_or_default(),
            stdout: outcome.stdout.whole().filter(|_| self.is_reference[index]).map(Into::into),
        }
    }

    async fn reference_output(&self, cell: &Cell) -> Option<Result<(String, Vec<u8>), String>> {
        let index = match cell.reference? {
            Reference::Cell(index) => index,
            Reference::Itself => return None,
            Reference::Missing => return Some(Err("it selects no cell of this case".to_owned())),
        };
        let id = &self.job.plan.cells[index].id;
        let output = match self.job.earlier_outputs.get(id) {
            Some(output) => output.clone(),
            None => {
                let Finished { result, stdout } = self.cell(index).await;
                as_reference(result, stdout.clone())
            }
        };
        Some(output.map(|stdout| (id.clone(), stdout)))
    }
}
