use std::path::PathBuf;

use anyhow::{Context, anyhow};

use super::building::Building;
use super::files::shown;
use super::output::{print, screen};
use super::planning::Planned;
use super::selection::Selection;
use super::session::{Session, new_run, pending};
use super::signals::Signals;
use super::{Outcome, Status, harness_fault};
use crate::cluster::bundle::{Contents, Reach, is_a_bundle};
use crate::execute::Goal;
use crate::model::{Request, Verdict};
use crate::report;
use crate::store::{Destination, RunWriter, WorkFolder};

/// Build the cells here, and pack them for `run --bundle` on a machine with no compilers
#[derive(clap::Args)]
#[command(after_help = "\
A cell that fails to build keeps its verdict in the bundle, and does not change this command's status.

Example:
  offmatrix bundle --only target=nvidia --arch sm_90 --out nightly.bundle")]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// The file to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// The level of zstd, from 1 (fastest) to 22 (smallest)
    #[arg(long, value_name = "LEVEL", default_value_t = 3, value_parser = clap::value_parser!(i32).range(1..=22))]
    compression: i32,
    #[command(flatten)]
    building: Building,
}

pub fn bundle(args: &Args) -> Outcome {
    let signals = Signals::watch()?;
    let is_free =
        args.out.metadata().ok().is_none_or(|file| file.is_file() && (file.len() == 0 || is_a_bundle(&args.out)));
    if !is_free {
        return Err(anyhow!("{} exists and is no bundle; name another file", shown(&args.out)).into());
    }
    let (mut matrix, building) = (args.selection.matrix.load()?, &args.building);
    let request = Request {
        cells: args.selection.choice(),
        require_toolchain: building.require_toolchain.clone(),
        ..Request::default()
    };
    matrix.run.elsewhere = true;
    let cache_root = building.cache_root(&matrix.path);
    let planned = Planned::of_matrix(&mut matrix, &request, None, cache_root.as_deref())?;
    let folder = args.out.with_file_name("");
    std::fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;

    let work = WorkFolder::create(&building.work.path(&matrix.path)).map_err(harness_fault)?;
    let mut run = new_run(&planned, &planned.chosen);
    let writer = Destination::claim(&work.path().join("run")).and_then(|place| RunWriter::start(place, &run));
    let session = Session::new(&planned, &signals, &building.jobs, work.path());
    let built = session.carry_out(Goal::Build, &mut run, &writer.map_err(harness_fault)?)?;
    if let Some(status) = signals.status() {
        return Ok(status);
    }
    let skipped = run
        .cells
        .iter()
        .all(|cell| cell.verdict == Verdict::Skipped)
        .then(|| format!("every cell was skipped: {}", run.cells[0].message));
    if let Some(problem) = skipped.or(run.problems.pop()) {
        return Err(harness_fault(anyhow!("no bundle was written, because {problem}")));
    }

    let runnable = pending(&planned.plan, &run);
    let contents = Contents::gather(&planned.plan, &built, &runnable, Reach::Anywhere, &planned.machine.system);
    let contents = contents.map_err(harness_fault)?;
    if let Err(error) = contents.write_file(&args.out, args.compression, signals.token()) {
        return signals.status().ok_or_else(|| harness_fault(error));
    }
    work.finish();
    let size = args.out.metadata().map_or(0, |file| file.len());
    print(&report::packing_list(&run, &contents.libraries(), (&shown(&args.out), size), screen()))?;
    let could_not_build = run.cells.iter().any(|cell| cell.verdict == Verdict::Error && !cell.interrupted);
    Ok(if could_not_build { Status::CannotJudge } else { Status::AsExpected })
}
