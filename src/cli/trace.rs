use std::path::PathBuf;

use anyhow::Context;

use super::files::open_input;
use super::output::{Format, print, print_json, screen};
use super::{Outcome, Status};
use crate::report;
use crate::trace::Summary;

/// Summarise a trace from anywhere: totals, kernels, and the variables that move most
#[derive(clap::Args)]
#[command(after_help = "\
The format is detected: PGI_ACC_NOTIFY and its later names, *_ACC_TIME, LIBOMPTARGET_INFO,
GOMP_DEBUG, GCN_DEBUG, CRAY_ACC_DEBUG=2, or a .trace file of a stored run.

Example:
  NVCOMPILER_ACC_NOTIFY=3 ./solver 2>&1 | offmatrix trace -")]
pub struct Args {
    /// The log; - is stdin
    file: PathBuf,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn trace(args: &Args) -> Outcome {
    let summary =
        Summary::read(open_input(&args.file)?).with_context(|| format!("cannot read {}", args.file.display()))?;
    match args.format {
        Format::Json => print_json(&summary)?,
        Format::Text => print(&report::trace_summary(&summary, screen()))?,
    }
    Ok(Status::AsExpected)
}
