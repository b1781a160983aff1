use super::building::WorkRoot;
use super::files::shown;
use super::output::print;
use super::selection::MatrixFile;
use super::{Outcome, Status, harness_fault};
use crate::store::WorkFolder;

/// Remove the build cache and the products of finished runs; stored runs stay
#[derive(clap::Args)]
#[command(after_help = "Example:\n  offmatrix clean --work-dir /scratch/offmatrix")]
pub struct Args {
    #[command(flatten)]
    matrix: MatrixFile,
    #[command(flatten)]
    work: WorkRoot,
}

pub fn clean(args: &Args) -> Outcome {
    let root = args.work.path(&args.matrix.home());
    crate::cache::remove(&root).and_then(|()| WorkFolder::remove_unused(&root)).map_err(harness_fault)?;
    print(&format!("Removed the cache and the finished builds in {}\n", shown(&root)))?;
    Ok(Status::AsExpected)
}
