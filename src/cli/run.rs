use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::anyhow;

use super::output::{note, print, shown};
use super::planning::Planned;
use super::publish::{Baseline, compare_with, place, publish};
use super::resume::Resumed;
use super::selection::Selection;
use super::session::{Building, Session, new_run};
use super::signals::Signals;
use super::submit::Submitter;
use super::{Outcome, Status, harness_fault, word};
use crate::cluster::{bundle, slurm};
use crate::execute::Goal;
use crate::model::{Part, Request, Run, Shard, Target, shell_word};
use crate::report::{self, Digest};
use crate::store::{self, RunWriter, Runs, WorkFolder};
use crate::{config, judge, plan};

/// Build, run and judge the cells of a matrix, and write its reports
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  offmatrix run
  offmatrix run 'declare-globals*' --only link=shared,family=gcc
  offmatrix run --baseline reports/latest --require-toolchain 'gcc-*' --require-device=nvidia
  offmatrix run --resume reports/latest")]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Only the cells that were unexpected in the latest run
    #[arg(long, conflicts_with_all = ["shard", "resume"])]
    failed: bool,
    /// The run's folder [default: reports/<run id> beside the matrix]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    building: Building,
    /// Fail if a cell is built but cannot be run; with a value, only a cell of that target
    #[arg(long, value_name = "TARGET", num_args = 0..=1, require_equals = true, value_delimiter = ',', value_parser = word::<Target>)]
    require_device: Option<Vec<Target>>,
    #[command(flatten)]
    baseline: Baseline,
    /// Complete this run: only its `error` cells are run, with the options that it had
    #[arg(long, value_name = "RUN")]
    resume: Option<PathBuf>,
    /// Only this part of the cells, such as 2/3; `report` merges the parts
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Run what `offmatrix bundle` has built, in place of a matrix
    #[arg(long, value_name = "FILE", conflicts_with = "arch")]
    bundle: Option<PathBuf>,
    /// Run the cells as a Slurm job array, as the matrix's [slurm] table says
    #[arg(long)]
    slurm: bool,
}

pub fn run(args: &Args) -> Outcome {
    let signals = Signals::watch()?;
    let resumed = args
        .resume
        .as_deref()
        .map(|path| Resumed::open(path, args.out.as_deref(), args.baseline.path.as_deref()))
        .transpose()?;
    let request = request(args, resumed.as_ref())?;
    let matrix =
        resumed.as_ref().map_or(args.selection.matrix.clone(), |resumed| resumed.matrix(&args.selection.matrix));
    let (runs, work_root) = (Runs::beside(&matrix.home()), args.building.work.path(&matrix.home()));
    // Before anything is written, because these may be the very folder that the run goes to.
    let baseline = args.baseline.open_if_there()?;
    let spared = args.baseline.path.as_ref().and_then(|path| path.canonicalize().ok());
    let latest = if args.failed { Some(store::open(&runs.latest())?) } else { None };
    let ids = resumed.as_ref().map_or_else(|| latest.as_ref().map(unexpected_ids), Resumed::ids);
    if request.slurm {
        slurm::check_installed().map_err(harness_fault)?;
    }

    let nothing_failed = ids.as_ref().is_some_and(|ids| ids.is_empty());
    let ids = ids.filter(|_| !nothing_failed);
    let create_work = || WorkFolder::create(&work_root).map_err(harness_fault);
    let cache_root = args.building.cache_root(&matrix.home());
    let (planned, work) = match &request.bundle {
        None => {
            (Planned::of_matrix(&mut matrix.load()?, &request, ids.clone(), cache_root.as_deref())?, create_work()?)
        }
        Some(file) => {
            let work = create_work()?;
            bundle::unpack(file, &work.path().join("bundle"))?;
            let mut planned = Planned::of_bundle(&work.path().join("bundle"), &request, ids.clone())?;
            // The table describes this site, so it is never the bundle's.
            if let (true, Ok(path)) = (request.slurm, matrix.path()) {
                planned.slurm = config::load(&path)?.slurm;
            }
            (planned, work)
        }
    };
    if nothing_failed {
        print(&format!("No cell was unexpected in {}, so nothing was run.\n", shown(&runs.latest())))?;
        return Ok(Status::AsExpected);
    }

    let latest = latest.or_else(|| baseline.is_none().then(|| store::open(&runs.latest()).ok()).flatten());
    let shard = args.shard.or(resumed.as_ref().and_then(Resumed::shard));
    let fresh = Run { request, ..part_of(&planned, shard) };
    signals.token();
    let is_new = resumed.is_none();
    let (mut run, destination) = match resumed {
        Some(resumed) => resumed.continue_as(fresh)?,
        None => place(fresh, args.out.as_deref(), &runs)?,
    };
    let mut writer = RunWriter::start(destination, &run).map_err(harness_fault)?;
    let is_kept_in_reports = is_new && args.out.is_none();
    if is_kept_in_reports {
        // At once, or after a kill the last run's reports would pass for this one's.
        runs.set_latest(&run.id).unwrap_or_else(|error| note(&format!("note: {error:#}")));
    }

    let earlier = baseline.as_ref().or(latest.as_ref());
    let session = Session { earlier, ..Session::new(&planned, &signals, &args.building.jobs, work.path()) };
    if run.request.slurm {
        Submitter { session: &session, work_root: &work_root, cache_root, ids }.carry_out(&mut run, &mut writer)?;
    } else {
        session.carry_out(Goal::Judge, &mut run, &writer)?;
    }
    let keep_runs = planned.keep_runs;
    drop(planned);
    work.finish();

    run.problems.extend(judge::shortfalls(&run));
    match (baseline, &args.baseline.path) {
        (Some(baseline), _) => compare_with(&mut run, &baseline),
        (None, path) => {
            run.notes.extend(
                path.iter().map(|path| format!("There is no baseline at {}, so nothing was compared.", shown(path))),
            );
            latest.into_iter().filter(|_| is_new).for_each(|latest| report::inherit_history(&mut run, &latest));
        }
    }
    publish(&Digest::of(&run), &writer.destination)?;
    if run.cells.iter().any(|cell| cell.interrupted) {
        note(&format!("To run the rest: offmatrix run --resume {}", shell_word(&shown(writer.destination.path()))));
    }
    if is_kept_in_reports {
        runs.prune(keep_runs, spared.as_deref()).unwrap_or_else(|error| note(&format!("note: {error:#}")));
    }
    Ok(signals.status().unwrap_or_else(|| args.baseline.status(&run)))
}

fn unexpected_ids(run: &Run) -> HashSet<String> {
    run.cells.iter().filter(|cell| cell.verdict.is_unexpected()).map(|cell| cell.id.clone()).collect()
}

fn request(args: &Args, resumed: Option<&Resumed>) -> anyhow::Result<Request> {
    let bundle = args
        .bundle
        .as_deref()
        .map(|file| config::real_path(file).map_err(|error| anyhow!("cannot read {}: {error}", file.display())));
    let request = Request {
        cells: args.selection.choice(),
        failed: args.failed,
        require_toolchain: args.building.require_toolchain.clone(),
        require_device: args.require_device.clone(),
        bundle: bundle.transpose()?,
        slurm: args.slurm,
    };
    Ok(match resumed {
        Some(resumed) => resumed.completed(request),
        None => request,
    })
}

fn part_of(planned: &Planned, shard: Option<Shard>) -> Run {
    let Some(shard) = shard else { return new_run(planned, &planned.chosen) };
    let cells = plan::shard(&planned.plan, &planned.chosen, shard);
    let positions = cells.iter().filter_map(|cell| planned.chosen.binary_search(cell).ok()).collect();
    Run { shard: Some(Part { shard, total: planned.chosen.len(), positions }), ..new_run(planned, &cells) }
}
