use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::anyhow;

use super::output::{note, print, screen, shown};
use super::publish::{compare_with, publish};
use super::selection::Selection;
use super::session::{Jobs, WorkRoot, carry_out, new_run};
use super::{Failure, Outcome, Status, harness_fault, word};
use crate::cache::Cache;
use crate::config::Matrix;
use crate::model::{Glob, Run, Target, Verdict, counted, suggestion};
use crate::report::{self, Digest};
use crate::store::{self, Destination, RunWriter, Runs};

/// Build, run and judge the cells of a matrix, and write its reports
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  offmatrix run
  offmatrix run 'declare-globals*' --only link=shared,family=gcc
  offmatrix run --baseline reports/latest --require-toolchain 'gcc-*' --require-device=nvidia")]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Only the cells that were unexpected in the latest run
    #[arg(long)]
    failed: bool,
    #[command(flatten)]
    jobs: Jobs,
    /// The run's folder [default: reports/<run id> beside the matrix]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    work: WorkRoot,
    /// Build everything afresh, and leave the cache as it is
    #[arg(long)]
    no_cache: bool,
    /// Fail if a cell is built but cannot be run; with a value, only a cell of that target
    #[arg(long, value_name = "TARGET", num_args = 0..=1, require_equals = true, value_delimiter = ',', value_parser = word::<Target>)]
    require_device: Option<Vec<Target>>,
    /// Treat the toolchains that match as `required`
    #[arg(long, value_name = "GLOB")]
    require_toolchain: Vec<Glob>,
    /// Say what changed since this run; if it does not exist, that is a note
    #[arg(long, value_name = "RUN")]
    baseline: Option<PathBuf>,
    /// Fail only for cells that did not fail in the baseline
    #[arg(long, requires = "baseline")]
    regressions_only: bool,
}

pub fn run(args: &Args) -> Outcome {
    let mut matrix = args.selection.matrix.load()?;
    require_toolchains(&mut matrix, &args.require_toolchain)?;
    let runs = Runs::beside(&matrix.path);
    let failed = args.failed.then(|| store::open(&runs.latest())).transpose()?.map(|latest| {
        latest.cells.into_iter().filter(|cell| cell.verdict.is_unexpected()).map(|cell| cell.id).collect::<HashSet<_>>()
    });
    if failed.as_ref().is_some_and(|ids| ids.is_empty()) {
        // For the errors in its arguments.
        args.selection.plan_only()?;
        print(&format!("No cell was unexpected in {}, so nothing was run.\n", shown(&runs.latest())))?;
        return Ok(Status::AsExpected);
    }
    // Before anything is written, because the baseline may be the very folder that --out names.
    let baseline =
        args.baseline.as_ref().filter(|path| store::holds_a_run(path)).map(|path| store::open(path)).transpose()?;
    let work_root = args.work.path(&args.selection.matrix)?;
    let planned = args.selection.plan(matrix, failed, (!args.no_cache).then(|| Cache::in_folder(&work_root)))?;

    let mut run = new_run(&planned);
    if let (Some(path), None) = (&args.baseline, &baseline) {
        run.notes.push(format!("There is no baseline at {}, so nothing was compared.", shown(path)));
    }
    let writer = RunWriter::start(destination(args, &runs, &mut run)?, &run).map_err(harness_fault)?;
    let latest = if baseline.is_none() { store::open(&runs.latest()).ok() } else { None };
    let signalled =
        carry_out(&planned, &mut run, &writer, &work_root, &args.jobs, baseline.as_ref().or(latest.as_ref()))?;
    let keep_runs = planned.matrix.run.keep_runs;
    drop(planned);

    run.problems.extend(problems(&run, args));
    match baseline {
        Some(baseline) => compare_with(&mut run, &baseline),
        None => latest.into_iter().for_each(|latest| report::inherit_history(&mut run, &latest)),
    }
    let digest = Digest::of(&run);
    print(&report::overview(&digest, screen()))?;
    publish(&digest, &writer.destination)?;
    if args.out.is_none() {
        let tidied = runs.set_latest(&run.id).and_then(|()| runs.prune(keep_runs, args.baseline.as_deref()));
        tidied.unwrap_or_else(|error| note(&format!("note: {error:#}")));
    }
    Ok(signalled.unwrap_or_else(|| status(&run, args)))
}

fn require_toolchains(matrix: &mut Matrix, globs: &[Glob]) -> anyhow::Result<()> {
    for glob in globs {
        let names = || matrix.toolchains.iter().map(|toolchain| &toolchain.name);
        if !names().any(|name| glob.is_match(name)) {
            return Err(anyhow!(
                "--require-toolchain: no toolchain matches `{glob}`; {}",
                suggestion(glob.as_str(), names())
            ));
        }
        matrix.toolchains.iter_mut().for_each(|toolchain| toolchain.required |= glob.is_match(&toolchain.name));
    }
    Ok(())
}

fn destination(args: &Args, runs: &Runs, run: &mut Run) -> Result<Destination, Failure> {
    let Some(folder) = &args.out else {
        let folder;
        (run.id, folder) = runs.create(&run.id).map_err(harness_fault)?;
        return Destination::claim(&folder).map_err(harness_fault);
    };
    Ok(Destination::claim(folder)?)
}

fn problems(run: &Run, args: &Args) -> Vec<String> {
    let mut problems = Vec::new();
    if run.cells.iter().all(|cell| cell.verdict == Verdict::Skipped) {
        problems.push("nothing was judged, because every cell was skipped".to_owned());
    }
    if let Some(targets) = &args.require_device {
        let required = |cell| targets.is_empty() || run.target_of(cell).is_some_and(|target| targets.contains(&target));
        let unrun = run.cells.iter().filter(|cell| cell.verdict == Verdict::Built && required(cell)).count();
        if unrun > 0 {
            problems.push(format!("a device is required, but {} could not be run", counted(unrun, "cell")));
        }
        // With its compilers missing too, a target has no `built` cell to betray the absent device.
        let ran_on =
            |target: &Target| run.cells.iter().any(|cell| cell.attempts > 0 && run.target_of(cell) == Some(*target));
        let gpus = || run.toolchains.iter().map(|toolchain| toolchain.target).filter(|target| target.is_gpu());
        if targets.is_empty() && unrun == 0 && gpus().next().is_some() && !gpus().any(|target| ran_on(&target)) {
            problems.push("a device is required, but no cell ran on a GPU".to_owned());
        }
        let idle = targets.iter().filter(|target| unrun == 0 && !ran_on(target));
        problems.extend(idle.map(|target| format!("the {} is required, but no cell ran on it", target.device())));
    }
    problems
}

fn status(run: &Run, args: &Args) -> Status {
    let regressed = run.comparison.as_ref().is_some_and(|comparison| comparison.has_regression());
    match run.cells.iter().map(|cell| cell.verdict).min() {
        Some(Verdict::Error) => Status::CannotJudge,
        _ if !run.problems.is_empty() => Status::CannotJudge,
        Some(worst) if worst.is_unexpected() && (regressed || !args.regressions_only) => Status::Failed,
        _ => Status::AsExpected,
    }
}
