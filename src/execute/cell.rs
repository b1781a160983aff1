//! One cell from its first step to its result.

use std::time::Duration;

use super::build::unreached;
use super::{Event, Executor, Goal};
use crate::judge::{self, Built, Judgement};
use crate::model::{
    Cell, CellResult, Exit, Expected, Recipe, Reuse, RunPolicy, StepResult, Trace, Tracing, Verdict, shortened,
};
use crate::store::mask_quotations;

const UNFINISHED: &str = "the run ended before this cell did";
const STOPPING_SIGNALS: [&str; 4] = ["SIGTERM", "SIGINT", "SIGHUP", "SIGKILL"];

pub struct Finished {
    /// With `interrupted` set if the goal was to build, and its program is yet to be run.
    pub result: CellResult,
    /// Kept only for a cell that others compare themselves with.
    pub stdout: Option<Vec<u8>>,
}

/// What a cell counts as until it has ended.
pub fn unfinished(cell: &Cell) -> CellResult {
    CellResult {
        id: cell.id.clone(),
        case: cell.case.clone(),
        toolchain: cell.toolchain.clone(),
        axes: cell.axes.clone(),
        verdict: Verdict::Error,
        stage: None,
        message: UNFINISHED.to_owned(),
        interrupted: true,
        host: None,
        cached: false,
        trace: Trace::default(),
        seconds: 0.0,
        attempts: 0,
        mismatches: Vec::new(),
        unchecked: Vec::new(),
        known: None,
        diagnoses: Vec::new(),
        history: Vec::new(),
        expected: Expected::default(),
        binaries: Vec::new(),
        steps: Vec::new(),
    }
}

impl Executor<'_> {
    pub(super) async fn cell(&self, index: usize) -> &Finished {
        self.cells[index].get_or_init(|| Box::pin(self.finish(index))).await
    }

    async fn finish(&self, index: usize) -> Finished {
        let cell = &self.job.plan.cells[index];
        let mut finished =
            Finished { result: CellResult { expected: self.expected(cell), ..unfinished(cell) }, stdout: None };
        let judgement = match &cell.recipe {
            Err(obstacle) => judge::judge_obstacle(obstacle),
            Ok(_) if self.job.cancel.is_cancelled() => return finished,
            Ok(recipe) => match self.build_and_run(index, recipe, &mut finished).await {
                None => {
                    self.send(Event::Built(&finished.result));
                    return finished;
                }
                Some(judgement) if self.was_cut_short(&judgement, &finished.result).await => {
                    finished.result.message = "it was interrupted".to_owned();
                    self.send(Event::Finished(&finished.result));
                    return finished;
                }
                Some(judgement) => judgement,
            },
        };

        let result = &mut finished.result;
        let Judgement { verdict, stage, message, mismatches, unchecked, known, diagnoses, .. } = judgement;
        result.diagnoses = diagnoses;
        (result.verdict, result.stage, result.message) = (verdict, stage, message);
        (result.mismatches, result.known) = (mismatches, known);
        result.unchecked.extend(unchecked);
        result.seconds =
            result.steps.iter().map(|step| (step.seconds * 1000.0).round() as u64).sum::<u64>() as f64 / 1000.0;
        result.interrupted = false;
        mask_quotations(result);
        self.send(Event::Finished(result));
        finished
    }

    /// Whoever stops a job may signal its commands a moment before us, and how they then end says nothing
    /// about them. So a doubtful ending stands only if we are still left alone a little later.
    async fn was_cut_short(&self, judgement: &Judgement, result: &CellResult) -> bool {
        let exits = || result.steps.iter().filter(|step| step.reuse != Some(Reuse::Reused)).flat_map(|step| &step.exit);
        let stopped =
            exits().any(|exit| matches!(exit, Exit::Signal(name) if STOPPING_SIGNALS.contains(&name.as_str())));
        let went_well = matches!(judgement.verdict, Verdict::Pass | Verdict::Flaky | Verdict::Built | Verdict::Skipped);
        let doubt = match (self.job.in_a_batch_job, went_well) {
            // It may have caught the signal, and exited with 0.
            (true, true) => Duration::from_millis(100),
            (false, true) => return false,
            (false, false) if !stopped => return self.job.cancel.is_cancelled(),
            (_, false) => Duration::from_secs(1),
        };
        tokio::time::timeout(doubt, self.job.cancel.cancelled()).await.is_ok()
    }

    fn expected(&self, cell: &Cell) -> Expected {
        const STORED_CHARACTERS: usize = 6000;
        let expect = &cell.expect;
        Expected {
            exit: expect.exit.unwrap_or(0),
            offload: cell.must_offload(),
            stdout: expect
                .stdout
                .equals
                .as_ref()
                .map(|text| shortened(&String::from_utf8_lossy(&text.bytes), STORED_CHARACTERS)),
            tolerance: expect.tolerance.unwrap_or_default(),
            same_as: cell.referenced().map(|index| self.job.plan.cells[index].id.clone()),
        }
    }

    /// `None` if the program is left for another machine to run.
    async fn build_and_run(&self, index: usize, recipe: &Recipe, finished: &mut Finished) -> Option<Judgement> {
        let (plan, result) = (self.job.plan, &mut finished.result);
        let cell = &plan.cells[index];
        let steps = self.steps(&recipe.build, &cell.id).await;
        for (id, done) in recipe.build.iter().zip(&steps) {
            result.steps.push(done.map_or_else(|| unreached(&plan.steps[*id]), |done| done.record.clone()));
            result.binaries.extend(done.iter().flat_map(|done| done.made.binaries.clone()));
        }
        let reuses = || result.steps.iter().filter_map(|step| step.reuse.as_ref());
        result.cached = reuses().next().is_some() && reuses().all(|reuse| *reuse == Reuse::Reused);

        let settled = {
            let reached = recipe
                .build
                .iter()
                .zip(steps)
                .filter_map(|(id, done)| Some((&plan.steps[*id], done?.made.whole_outcome())));
            let reached: Vec<_> = reached.collect();
            let steps: Vec<_> = reached.iter().map(|(step, outcome)| (*step, &**outcome)).collect();
            let built = Built { steps: &steps, binaries: &result.binaries };
            result.unchecked.extend(judge::unchecked_by_build(cell, built));
            judge::judge_build(cell, recipe, built)
        };
        let unrun = || Some(judge::judge_unrun(cell, &self.why_not_run(cell, recipe)?));
        if let Some(judgement) = settled.or_else(|| recipe.hindrance.as_ref().map(judge::judge_obstacle)).or_else(unrun)
        {
            result.steps.push(StepResult { stdin: recipe.stdin.clone(), ..unreached(&recipe.run) });
            return Some(judgement.diagnosed(&plan.diagnoses));
        }
        if self.job.goal == Goal::Build {
            if let Tracing::Cupti { probe, .. } = recipe.tracing {
                self.steps(&[probe], &cell.id).await;
            }
            return None;
        }

        let attempt = self.run_until_settled(index, recipe, &mut result.attempts).await;
        result.steps.push(attempt.record);
        (result.trace, finished.stdout) = (attempt.trace, attempt.stdout);
        Some(attempt.judgement)
    }

    fn why_not_run(&self, cell: &Cell, recipe: &Recipe) -> Option<String> {
        match recipe.policy {
            RunPolicy::Never => Some("the toolchain sets run = \"never\"".to_owned()),
            _ if self.job.goal == Goal::Build => None,
            RunPolicy::Auto if cell.target.is_gpu() && !self.slots.has_gpu(cell.target) => {
                Some(format!("this machine has no {}", cell.target.device()))
            }
            RunPolicy::Auto | RunPolicy::Always => None,
        }
    }
}
