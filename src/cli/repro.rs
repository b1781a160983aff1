use std::path::PathBuf;

use super::files::shown;
use super::output::{note, print};
use super::selection::{StoredRun, find_cell};
use super::{Outcome, Status};
use crate::repro;

/// Write a stand-alone reproducer of one cell: its sources and repro.sh
#[derive(clap::Args)]
#[command(after_help = "Example:\n  offmatrix repro declare-globals-acc/gcc-nvidia/link=shared --out lost-update")]
pub struct Args {
    /// The cell's id, or a part that only its id has
    cell: String,
    /// A new or empty folder
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    stored: StoredRun,
}

pub fn repro(args: &Args) -> Outcome {
    let (run, _) = args.stored.open()?;
    for warning in repro::write(&run, find_cell(&run, &args.cell)?, &args.out)? {
        note(&format!("note: {warning}"));
    }
    print(&format!("Wrote {}\n", shown(&args.out.join("repro.sh"))))?;
    Ok(Status::AsExpected)
}
