use super::output::{print, screen};
use super::selection::{StoredRun, find_cell};
use super::{Outcome, Status};
use crate::report;

/// Show one cell of a stored run: its commands, output, diff and trace
#[derive(clap::Args)]
#[command(after_help = "Example:\n  offmatrix show declare-globals/gcc-nvidia/link=shared")]
pub struct Args {
    /// The cell's id, or a part that only its id has
    cell: String,
    #[command(flatten)]
    stored: StoredRun,
}

pub fn show(args: &Args) -> Outcome {
    let (run, folder) = args.stored.open()?;
    print(&report::cell_account(&run, find_cell(&run, &args.cell)?, &folder, screen()))?;
    Ok(Status::AsExpected)
}
