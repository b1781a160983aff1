//! Runs each build step once, however many cells need it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use futures_util::future::join_all;

use super::{Builds, Event, Executor, Made, folder};
use crate::cache::Cache;
use crate::inspect::inspect;
use crate::judge::Outcome;
use crate::model::{Binary, Image, Reuse, Step, StepId, StepKind, StepResult};

pub struct Done {
    pub made: Made,
    pub record: StepResult,
}

/// The record of a step that has not been reached.
pub fn unreached(step: &Step) -> StepResult {
    StepResult {
        kind: step.kind,
        command: step.command.clone(),
        env: step.shown_env(),
        files: step.files.clone(),
        stdin: None,
        folder: None,
        reuse: None,
        exit: None,
        seconds: 0.0,
        stdout: Default::default(),
        stderr: Default::default(),
    }
}

pub fn seconds_since(start: Instant) -> f64 {
    start.elapsed().as_millis() as f64 / 1000.0
}

impl Executor<'_> {
    /// For each step, how it ended, or `None` if one of its inputs failed.
    pub(super) async fn steps(&self, ids: &[StepId], cell: &str) -> Vec<Option<&Done>> {
        let step = |id: &StepId| {
            let id = *id;
            async move { self.steps[id].get_or_init(|| Box::pin(self.run_step(id, cell))).await.as_ref() }
        };
        join_all(ids.iter().map(step)).await
    }

    async fn run_step(&self, id: StepId, cell: &str) -> Option<Done> {
        let made = match self.job.builds {
            Builds::Here(cache) => self.build(id, cache, cell).await?,
            Builds::Brought(steps) => steps.get(id)?.clone()?,
        };
        let record = self.record(&self.job.plan.steps[id], &made.whole_outcome(), &made.folder);
        Some(Done { record: StepResult { reuse: Some(made.reuse.clone()), ..record }, made })
    }

    async fn build(&self, id: StepId, cache: Option<&Cache>, cell: &str) -> Option<Made> {
        let step = &self.job.plan.steps[id];
        let inputs = self.steps(&step.inputs, cell).await.into_iter();
        let inputs: Vec<&Made> =
            inputs.map(|input| Some(&input?.made).filter(|made| made.outcome.succeeded())).collect::<Option<_>>()?;

        let _core = self.slots.core().await;
        self.send(Event::Started { cell, activity: "building" });
        let folder = folder::of_step(self.job.work, step, id);
        let mut made = self.make(id, cache, &folder, &inputs).await.unwrap_or_else(|error| {
            let outcome = Outcome::fault(format!("could not be given its folder: {error}"));
            Made::new(outcome, &folder, BTreeMap::new(), Reuse::Rebuilt("it could not be started".to_owned()))
        });
        made.park(&self.job.work.join(format!("step-{id}")));
        let binaries = if made.outcome.succeeded() { binaries_of(step, &folder) } else { Vec::new() };
        Some(Made { binaries, ..made })
    }

    pub(super) fn record(&self, step: &Step, outcome: &Outcome, folder: &Path) -> StepResult {
        StepResult {
            folder: Some(folder.to_owned()),
            exit: Some(outcome.exit.clone()),
            seconds: outcome.seconds,
            stdout: self.job.writer.output("stdout", &outcome.stdout),
            stderr: self.job.writer.output("stderr", &outcome.stderr),
            ..unreached(step)
        }
    }
}

fn binaries_of(step: &Step, folder: &Path) -> Vec<Binary> {
    let files = match (step.kind, &step.product) {
        (StepKind::Link, Some(product)) if !product.ends_with(".o") => vec![product.into()],
        (StepKind::Build, Some(product)) => [vec![product.into()], folder::shared_objects(folder)].concat(),
        _ => Vec::new(),
    };
    let examine = |path: &PathBuf| {
        let file = path.to_string_lossy().into_owned();
        match std::fs::read(folder.join(path)) {
            Ok(bytes) => inspect(&file, &bytes),
            Err(_) => Binary { file, lists_kernels: false, images: vec![Image::UNKNOWN] },
        }
    };
    files.iter().map(examine).collect()
}
