//! What fails a run as a whole, apart from its cells' verdicts.

use crate::model::{Run, Target, Verdict, counted};

pub fn shortfalls(run: &Run) -> Vec<String> {
    let mut problems = Vec::new();
    // What one shard lacks another may have, so that is asked when they are merged.
    let is_whole = run.shard.is_none();
    if is_whole && run.cells.iter().all(|cell| cell.verdict == Verdict::Skipped) {
        problems.push("nothing was judged, because every cell was skipped".to_owned());
    }
    let Some(targets) = &run.request.require_device else { return problems };
    let required = |cell| targets.is_empty() || run.target_of(cell).is_some_and(|target| targets.contains(&target));
    let unrun = run.cells.iter().filter(|cell| cell.verdict == Verdict::Built && required(cell)).count();
    if unrun > 0 {
        problems.push(format!("a device is required, but {} could not be run", counted(unrun, "cell")));
    } else if is_whole {
        // With its compilers missing too, a target has no `built` cell to betray the absent device.
        let judged = || run.cells.iter().filter(|cell| cell.attempts > 0 && cell.verdict != Verdict::Skipped);
        let ran_on = |target: &Target| judged().any(|cell| run.target_of(cell) == Some(*target));
        // With `--failed`, the run before has shown the devices, and only a skip can hide that one has gone.
        let skipped = || run.cells.iter().filter(|cell| cell.verdict == Verdict::Skipped);
        let is_due =
            |target: &Target| !run.request.failed || skipped().any(|cell| run.target_of(cell) == Some(*target));
        let gpus = || {
            run.toolchains.iter().map(|toolchain| toolchain.target).filter(|target| target.is_gpu() && is_due(target))
        };
        if targets.is_empty() && gpus().next().is_some() && !gpus().any(|target| ran_on(&target)) {
            problems.push("a device is required, but no cell ran on a GPU".to_owned());
        }
        let idle = targets.iter().filter(|target| is_due(target) && !ran_on(target));
        problems.extend(idle.map(|target| format!("the {} is required, but no cell ran on it", target.device())));
    }
    problems
}
