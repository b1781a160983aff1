//! Runs a build command, or takes its result from the cache.

use std::path::Path;
use std::time::Instant;

use super::build::seconds_since;
use super::{Executor, Made, folder};
use crate::cache::{Cache, Digest, Request, Stored, digest};
use crate::judge::{Outcome, is_out_of_disk};
use crate::model::{Exit, Place, Plan, Reuse, Stage, Step, StepId};
use crate::process::{Capture, Ending, Launch, Shell, supervise};

/// A step's name in the cache: its own command and those before it, but not what any of them read.
pub fn identities(plan: &Plan) -> Vec<Digest> {
    let mut identities: Vec<Digest> = Vec::new();
    for step in &plan.steps {
        let inputs: Vec<_> = step.inputs.iter().map(|input| &identities[*input]).collect();
        identities.push(digest(&(&step.command, &step.env, &step.module_env, &step.files, inputs)));
    }
    identities
}

impl Executor<'_> {
    pub(super) async fn make(
        &self,
        id: StepId,
        cache: Option<&Cache>,
        folder: &Path,
        inputs: &[&Made],
    ) -> std::io::Result<Made> {
        let step = &self.job.plan.steps[id];
        let given = folder::prepare(folder, step, inputs)?;
        let cache = match (cache, &step.place) {
            (Some(cache), Place::Apart) => cache,
            (cache, _) => {
                let reason = if cache.is_some() { "a case's own build is never cached" } else { "the cache is off" };
                let outcome = self.run_command(step, folder).await;
                let products = folder::products(folder, step, &given)?;
                return Ok(Made::new(outcome, folder, products, Reuse::Rebuilt(reason.to_owned())));
            }
        };

        let shell = Shell::of_step(step);
        let request = Request { identity: self.identities[id].clone(), command: &step.command, shell: &shell, given };
        let miss = match cache.restore(&request, folder) {
            Ok(stored) if self.is_worth_keeping(id, &stored) => return Ok(self.reused(step, folder, stored)),
            Ok(stored) => {
                stored.products.keys().try_for_each(|name| std::fs::remove_file(folder.join(name)))?;
                "it failed before".to_owned()
            }
            Err(miss) => miss,
        };
        self.run_and_keep(id, cache, &request, folder, miss).await
    }

    async fn run_and_keep(
        &self,
        id: StepId,
        cache: &Cache,
        request: &Request<'_>,
        folder: &Path,
        miss: String,
    ) -> std::io::Result<Made> {
        let mut step = self.job.plan.steps[id].clone();
        let watch = cache.watch(request.shell);
        step.env.extend(watch.iter().flat_map(|watch| watch.variables()));
        let outcome = self.run_command(&step, folder).await;
        let products = folder::products(folder, &step, &request.given)?;

        let text = |capture: &Capture| String::from_utf8(capture.whole()?.to_vec()).ok();
        let stored = match (&outcome.exit, text(&outcome.stdout).zip(text(&outcome.stderr))) {
            (Exit::Code(status), Some((stdout, stderr))) => {
                Some(Stored { status: *status, stdout, stderr, products: products.clone() })
            }
            _ => None,
        };
        let kept = match stored.filter(|stored| self.is_worth_keeping(id, stored)) {
            Some(_) if outcome.was_held_open => Err("it left a child behind that held its output".to_owned()),
            Some(stored) => watch.and_then(|watch| cache.keep(request, &watch, folder, stored)),
            None => Err("only successes and known failures are kept".to_owned()),
        };
        let reason = kept.map_or_else(|why| format!("{miss}; not kept: {why}"), |()| miss.clone());
        Ok(Made::new(outcome, folder, products, Reuse::Rebuilt(reason)))
    }

    /// A failure that nobody expects may be the machine's, such as a lack of memory, so it is tried again.
    fn is_worth_keeping(&self, id: StepId, stored: &Stored) -> bool {
        let plan = self.job.plan;
        if stored.status == 0 {
            return has_product(&plan.steps[id], stored);
        }
        let cells = plan.cells.iter().filter(|cell| {
            !cell.known.is_empty() && cell.recipe.as_ref().is_ok_and(|recipe| recipe.build.contains(&id))
        });
        let mut rules = cells.flat_map(|cell| &cell.known).filter(|rule| rule.stage <= Stage::Link);
        let log = [&*stored.stdout, &stored.stderr].join("\n");
        let transient = is_out_of_disk(&log)
            || ["Killed", "Terminated", "out of memory", "Cannot allocate"].iter().any(|sign| log.contains(sign));
        !transient && rules.any(|rule| rule.matches.is_match(log.as_bytes()))
    }

    fn reused(&self, step: &Step, folder: &Path, stored: Stored) -> Made {
        let [stdout, stderr] = [&stored.stdout, &stored.stderr].map(|text| {
            let mut capture = Capture::new(self.job.plan.limits.output_limit);
            capture.push(text.as_bytes());
            capture
        });
        let made_product = has_product(step, &stored);
        let exit = Exit::Code(stored.status);
        let outcome = Outcome { exit, stdout, stderr, seconds: 0.0, made_product, was_held_open: false };
        Made::new(outcome, folder, stored.products, Reuse::Reused)
    }

    async fn run_command(&self, step: &Step, folder: &Path) -> Outcome {
        let [mut stdout, mut stderr] = [(); 2].map(|()| Capture::new(self.job.plan.limits.output_limit));
        let start = Instant::now();
        let launch = Launch { step, folder, stdin: None, cancel: self.job.cancel };
        let Ending { exit, was_held_open } =
            supervise(launch, |bytes| stdout.push(bytes), |bytes| stderr.push(bytes)).await;
        let made_product = step.product.as_ref().is_none_or(|product| folder.join(product).is_file());
        Outcome { exit, stdout, stderr, seconds: seconds_since(start), made_product, was_held_open }
    }
}

fn has_product(step: &Step, stored: &Stored) -> bool {
    step.product.as_ref().is_none_or(|product| stored.products.contains_key(product))
}
