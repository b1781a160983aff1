//! `run --failed`: the cells that a stored run leaves to be tried again.

use std::collections::HashSet;
use std::path::Path;

use anyhow::anyhow;

use super::files::shown;
use super::output::note;
use super::{Failure, harness_fault};
use crate::judge;
use crate::model::{Request, Run, counted, listed};
use crate::store::{self, Notice};

const LISTED: usize = 10;

/// It fails wherever a green rerun of some cells would pass for a green run.
pub fn ids_in(
    path: &Path,
    out: Option<&Path>,
    request: &Request,
    work_root: &Path,
) -> Result<HashSet<String>, Failure> {
    let mut run = store::open(path)?;
    if run.shard.is_some() {
        return Err(anyhow!("{} is only a shard; first merge them all with `offmatrix report`", shown(path)).into());
    }
    let unexpected = run.cells.iter().filter(|cell| cell.verdict.is_unexpected()).map(|cell| &cell.id);
    let ids: HashSet<String> = unexpected.chain(&run.left_out).cloned().collect();
    // A run that was killed has not looked for them itself.
    let mut problems = [run.problems.clone(), judge::shortfalls(&run)].concat();
    if request.require_device.is_some() && request.require_device != run.request.require_device {
        run.request.require_device.clone_from(&request.require_device);
        problems.extend(judge::shortfalls(&run));
        problems.extend(run.request.failed.then(|| "it ran only failures, and did not require these devices".into()));
    }
    if let Some(problem) = problems.first() {
        return Err(harness_fault(anyhow!(
            "{} falls short as a whole, so run all of it again: {problem}",
            shown(path)
        )));
    }
    match out.into_iter().chain([path]).try_for_each(|run| Notice::check(work_root, run)) {
        Err(outdated) if ids.is_empty() => return Err(outdated.into()),
        Err(outdated) => note(&format!("note: {outdated}")),
        Ok(()) => {}
    }
    Ok(ids)
}

/// Keeps those of `ids` that the run lacks for the next `--failed`.
pub fn record_left_out(run: &mut Run, mut ids: HashSet<String>) {
    run.cells.iter().for_each(|cell| _ = ids.remove(&cell.id));
    run.left_out = ids.into_iter().collect();
    run.left_out.sort();
    if !run.left_out.is_empty() {
        let count = counted(run.left_out.len(), "earlier failure");
        let ids = listed(run.left_out.iter().map(String::as_str), LISTED);
        run.notes.push(format!("The selection, or the matrix, leaves out {count}: {ids}"));
    }
}
