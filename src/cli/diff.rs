use std::path::PathBuf;

use clap::ValueHint::DirPath;

use super::output::{Format, print, print_json, screen};
use super::{Outcome, Status, run_path};
use crate::report::{self, Digest};
use crate::store;

/// Say what changed between two runs; the status is 1 if a cell is newly failing
#[derive(clap::Args)]
#[command(after_help = "Example:\n  offmatrix diff last-night reports/latest")]
pub struct Args {
    /// The earlier run's folder
    #[arg(value_parser = run_path(), value_hint = DirPath)]
    old: PathBuf,
    /// The later run's folder
    #[arg(value_parser = run_path(), value_hint = DirPath)]
    new: PathBuf,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn diff(args: &Args) -> Outcome {
    let (old, mut new) = (store::open(&args.old)?, store::open(&args.new)?);
    let comparison = report::compare(&old, &new);
    let status = if comparison.has_regression() { Status::Failed } else { Status::AsExpected };
    match args.format {
        Format::Json => print_json(&comparison)?,
        Format::Text => {
            new.comparison = Some(comparison);
            print(&report::changes_only(&Digest::of(&new), screen()))?;
        }
    }
    Ok(status)
}
