use std::path::{Path, PathBuf};

use anyhow::anyhow;
use clap::ValueHint::DirPath;

use super::output::{note, shown};
use super::publish::{Baseline, compare_with, place, publish};
use super::resume::is_same_run;
use super::selection::MatrixFile;
use super::{Outcome, Status, harness_fault, run_path};
use crate::model::Run;
use crate::report::{self, Digest};
use crate::store::{self, Destination, Runs};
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
    let is_a_source =
        |out: &Path| out.canonicalize().is_ok_and(|out| args.runs.iter().any(|path| is_same_run(path, &out)));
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

    let mut run = if merges { cluster::merge(stored)? } else { stored.swap_remove(0).1 };
    if merges {
        run.problems = judge::shortfalls(&run);
    }
    compare(&mut run, &args.baseline)?;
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

fn render_in_place(path: &Path, baseline: &Baseline) -> Outcome {
    // The names beside such a copy are another run's, or the user's own.
    if path.is_file() && !path.ends_with(store::RESULTS) {
        return Err(anyhow!("{} is not in a run's folder; name one for its reports with --out", shown(path)).into());
    }
    let destination = Destination::of_run(&store::folder_of(path)).reserve().map_err(harness_fault)?;
    // Read again now that it is reserved: a run that has ended meanwhile must not lose its last cells.
    let mut run = store::open(path)?;
    compare(&mut run, baseline)?;
    publish(&Digest::of(&run), &destination).map(|()| Status::AsExpected)
}

fn compare(run: &mut Run, baseline: &Baseline) -> anyhow::Result<()> {
    match (baseline.open_if_there(None)?, &baseline.path) {
        (Some(baseline), _) => compare_with(run, &baseline),
        (None, Some(path)) => note(&format!("note: there is no baseline at {}, so nothing was compared", shown(path))),
        (None, None) => {}
    }
    Ok(())
}
