use std::path::PathBuf;

use super::output::{print, screen};
use super::publish::{compare_with, publish};
use super::{Outcome, Status, harness_fault};
use crate::report;
use crate::store::{self, Destination};

/// Write a stored run's reports again
#[derive(clap::Args)]
#[command(after_help = "Example:\n  offmatrix report reports/latest --redact --out public")]
pub struct Args {
    /// A run's folder
    run: PathBuf,
    /// Where to write them [default: the run's own folder]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Say what changed since this run
    #[arg(long, value_name = "RUN")]
    baseline: Option<PathBuf>,
    /// Leave out the machine's name, its paths and the logs, for publishing
    #[arg(long, requires = "out")]
    redact: bool,
}

pub fn report(args: &Args) -> Outcome {
    let (mut run, source) = (store::open(&args.run)?, store::folder_of(&args.run));
    if let Some(baseline) = &args.baseline {
        compare_with(&mut run, &store::open(baseline)?);
    }
    let folder = args.out.as_ref().unwrap_or(&source);
    let in_place = folder.canonicalize().ok() == source.canonicalize().ok();
    if args.redact {
        if in_place {
            return Err(
                anyhow::anyhow!("--redact would overwrite the run itself; name another folder with --out").into()
            );
        }
        run = report::redact(run).map_err(harness_fault)?;
    }
    let destination = if in_place { Destination::of_run(folder) } else { Destination::claim(folder)? };
    if !in_place {
        destination.clear().map_err(harness_fault)?;
        if !args.redact {
            destination.copy_logs(&source).map_err(harness_fault)?;
        }
    }
    let digest = report::Digest::of(&run);
    print(&report::overview(&digest, screen()))?;
    publish(&digest, &destination)?;
    Ok(Status::AsExpected)
}
