use std::path::{Path, PathBuf};

use anyhow::anyhow;

use super::output::{note, shown};
use super::publish::{Baseline, compare_with, place, publish};
use super::selection::MatrixFile;
use super::{Outcome, Status, harness_fault};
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
    #[arg(value_name = "RUN", required = true)]
    runs: Vec<PathBuf>,
    /// Where to write them [default: the run's own folder; for shards, a new one in reports/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    baseline: Baseline,
    /// Leave out the machine's name, its paths and the logs, for publishing
    #[arg(long, requires = "out")]
    redact: bool,
}

pub fn report(args: &Args) -> Outcome {
    let mut stored =
        args.runs.iter().map(|path| Ok((path.as_path(), store::open(path)?))).collect::<anyhow::Result<Vec<_>>>()?;
    let sources: Vec<PathBuf> = args.runs.iter().map(|path| store::folder_of(path)).collect();
    let merges = stored.len() > 1 || stored.iter().any(|(_, run)| run.shard.is_some());
    let mut run = if merges { cluster::merge(stored)? } else { stored.swap_remove(0).1 };
    if merges {
        run.problems = judge::shortfalls(&run);
    }
    match (args.baseline.open_if_there(None)?, &args.baseline.path) {
        (Some(baseline), _) => compare_with(&mut run, &baseline),
        (None, Some(path)) => note(&format!("note: there is no baseline at {}, so nothing was compared", shown(path))),
        (None, None) => {}
    }
    let status = if merges { args.baseline.status(&run) } else { Status::AsExpected };

    let is_a_source = |out: &Path| sources.iter().any(|source| source.canonicalize().ok() == out.canonicalize().ok());
    let in_place = args.out.as_deref().map_or(!merges, is_a_source);
    if in_place && (args.redact || merges) {
        return Err(anyhow!("that would overwrite the run itself; name another folder with --out").into());
    }
    if in_place {
        return publish(&Digest::of(&run), &Destination::of_run(&sources[0])).map(|()| status);
    }

    if args.redact {
        run = report::redact(run).map_err(harness_fault)?;
    }
    let runs = Runs::beside(&MatrixFile::default().home());
    let (run, destination) = place(run, args.out.as_deref(), &runs)?;
    for (cell, source) in run.cells.iter().flat_map(|cell| sources.iter().map(move |source| (cell, source))) {
        destination.copy_logs(cell, source).map_err(harness_fault)?;
    }
    destination.replace_with(&run).map_err(harness_fault)?;
    publish(&Digest::of(&run), &destination)?;
    if args.out.is_none() {
        runs.set_latest(&run.id).unwrap_or_else(|error| note(&format!("note: {error:#}")));
    }
    Ok(status)
}
