use std::path::{Path, PathBuf};

use anyhow::anyhow;
use clap::ValueHint::DirPath;

use super::baseline::Baseline;
use super::files::shown;
use super::output::note;
use super::publish::{place, publish};
use super::selection::MatrixFile;
use super::{Outcome, Status, harness_fault, run_path};
use crate::model::Run;
use crate::report::{self, Digest};
use crate::store::{self, Destination, Notice, Runs, WorkFolder};
use crate::{cluster, judge};

/// Write a stored run's reports again, or merge the runs of all its shards into one
#[derive(clap::Args)]
#[command(after_help = "\
Merging completes a run, so the status is then that of the run.

Examples:
  offmatrix report shard-1 shard-2 shard-3 --out nightly
  offmatrix report reports/latest --redact --out public")]
pub struct Args {
    /// A run's folder, or those of all shards
    #[arg(value_name = "RUN", value_parser = run_path(), value_hint = DirPath, required = true)]
    runs: Vec<PathBuf>,
    /// Where to write them [default: the run's own folder; for shards, a new one in reports/]
    #[arg(long, value_name = "DIR", value_parser = run_path(), value_hint = DirPath)]
    out: Option<PathBuf>,
    #[command(flatten)]
    baseline: Baseline,
    /// Leave out the machine's name, its paths and the logs, for publishing
    #[arg(long, requires = "out")]
    redact: bool,
}

pub fn report(args: &Args) -> Outcome {
    let is_a_source = |out: &Path| args.runs.iter().any(|path| store::is_same_run(path, out));
    let mut stored =
        args.runs.iter().map(|path| Ok((path.as_path(), store::open(path)?))).collect::<anyhow::Result<Vec<_>>>()?;
    let merges = stored.len() > 1 || stored.iter().any(|(_, run)| run.shard.is_some());
    if args.out.as_deref().map_or(!merges, is_a_source) {
        if args.redact || merges {
            return Err(anyhow!("that would overwrite the run itself; name another folder with --out").into());
        }
        drop(stored);
        return render_in_place(&args.runs[0], &args.baseline);
    }

    let mut run = if merges { merged(stored, args)? } else { stored.swap_remove(0).1 };
    compare(&mut run, &args.baseline, args.out.as_deref())?;
    let status = if merges { args.baseline.status(&run) } else { Status::AsExpected };
    if args.redact {
        run = report::redact(run).map_err(harness_fault)?;
    }
    let runs = Runs::beside(&MatrixFile::default().home());
    let (run, destination) = place(run, args.out.as_deref(), &runs)?;
    let destination = destination.reserve().map_err(harness_fault)?;
    for source in args.runs.iter().map(|path| store::folder_of(path)) {
        run.cells.iter().try_for_each(|cell| destination.copy_logs(cell, &source)).map_err(harness_fault)?;
    }
    destination.replace_with(&run).map_err(harness_fault)?;
    publish(&Digest::of(&run), &destination)?;
    if args.out.is_none() {
        runs.set_latest(&run.id).unwrap_or_else(|error| note(&format!("note: {error:#}")));
    }
    Ok(status)
}

fn merged(shards: Vec<(&Path, Run)>, args: &Args) -> anyhow::Result<Run> {
    let home = MatrixFile::default().home();
    for (path, shard) in &shards {
        // One that is named by its id is never replaced.
        let Some(folder) = Some(store::folder_of(path)).filter(|folder| !folder.ends_with(&shard.id)) else { continue };
        // A bundle's matrix is the builder's, and a project may have moved.
        let mut work_roots = [&shard.matrix, &home].map(|matrix| WorkFolder::default_root(matrix)).into_iter();
        work_roots.try_for_each(|work_root| Notice::check(&work_root, &folder))?;
    }
    let mut run = cluster::merge(shards)?;
    run.problems = judge::shortfalls(&run);
    run.request.baseline = args.baseline.real_path(args.out.as_deref())?;
    run.request.regressions_only = args.baseline.regressions_only;
    Ok(run)
}

fn render_in_place(path: &Path, baseline: &Baseline) -> Outcome {
    let way_out = |error| anyhow!("{error:#} (`report --out DIR` writes elsewhere)");
    let destination = Destination::reclaim(path).map_err(way_out)?.reserve().map_err(way_out).map_err(harness_fault)?;
    // Read again now that it is reserved: a run that has ended meanwhile must not lose its last cells.
    let mut run = store::open(path)?;
    compare(&mut run, baseline, None)?;
    publish(&Digest::of(&run), &destination).map(|()| Status::AsExpected)
}

fn compare(run: &mut Run, baseline: &Baseline, out: Option<&Path>) -> anyhow::Result<()> {
    match (baseline.open_if_there(None, out)?, &baseline.path) {
        (Some(baseline), _) => report::compare_with(run, &baseline),
        (None, Some(path)) => note(&format!("note: there is no baseline at {}, so nothing was compared", shown(path))),
        (None, None) => {}
    }
    Ok(())
}
