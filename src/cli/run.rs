use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::anyhow;
use clap::ValueHint::DirPath;

use super::baseline::Baseline;
use super::building::Building;
use super::files::shown;
use super::output::{note, print};
use super::planning::{Ids, Planned};
use super::publish::{place, publish};
use super::resume::Resumed;
use super::selection::Selection;
use super::session::{Session, new_run};
use super::signals::Signals;
use super::site::Site;
use super::submit::Submitter;
use super::{Failure, Outcome, Status, failed, harness_fault, run_path, word};
use crate::execute::Goal;
use crate::model::{Part, Request, Run, Shard, Target, shell_word, storable};
use crate::report::{self, Digest};
use crate::store::{self, Notice, RunWriter, WorkFolder};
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
    /// Only the cells that were unexpected in the latest run, or in the one that --out holds
    #[arg(long, conflicts_with_all = ["shard", "resume"])]
    failed: bool,
    /// The run's folder [default: reports/<run id> beside the matrix]
    #[arg(long, value_name = "DIR", value_parser = run_path(), value_hint = DirPath)]
    out: Option<PathBuf>,
    #[command(flatten)]
    building: Building,
    /// Fail if a cell is built but cannot be run; with a value, only a cell of that target
    #[arg(long, value_name = "TARGET", num_args = 0..=1, require_equals = true, value_delimiter = ',', value_parser = word::<Target>)]
    require_device: Option<Vec<Target>>,
    #[command(flatten)]
    baseline: Baseline,
    /// Complete this run: its `error` cells are run again, with the options that it had
    #[arg(long, value_name = "RUN", value_parser = run_path(), value_hint = DirPath)]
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

/// All that is settled before the earlier run is touched.
struct Prepared {
    planned: Planned,
    work: WorkFolder,
    request: Request,
    shard: Option<Shard>,
    ids: Ids,
    baseline: Baseline,
    /// The baseline's run. It is read first, because the new one may go to the very folder that holds it.
    compared: Option<Run>,
}

pub fn run(args: &Args) -> Outcome {
    let signals = Signals::watch()?;
    let resumed = args.resume.as_deref().map(|path| Resumed::open(path, args.out.as_deref())).transpose()?;
    let matrix = &args.selection.matrix;
    let site = Site::new(resumed.as_ref().map_or(matrix.clone(), |resumed| resumed.matrix(matrix)), &args.building);
    let last = args.out.clone().filter(|out| store::holds_a_run(out)).unwrap_or_else(|| site.runs.latest());
    // Before anything that can fail.
    let gives_notice = resumed.is_none() && !args.failed && store::holds_a_run(&last);
    let notice = gives_notice.then(|| Notice::give(&site.work_root, args.out.as_ref().unwrap_or(&last)));

    let Some(prepared) = prepare(args, &site, resumed.as_ref(), &last)? else {
        print(&format!("No cell was unexpected in {}, so nothing was run.\n", shown(&last)))?;
        return Ok(Status::AsExpected);
    };
    let Prepared { planned, work, request, shard, ids, baseline, compared } = prepared;
    let latest = (compared.is_none() && resumed.is_none()).then(|| store::open(&site.runs.latest()).ok()).flatten();

    signals.token();
    let is_kept_in_reports = resumed.is_none() && args.out.is_none();
    let fresh = Run { request, ..part_of(&planned, shard) };
    let (mut run, destination) = match resumed {
        Some(resumed) => resumed.continue_as(fresh, &planned.plan)?,
        None => place(fresh, args.out.as_deref(), &site.runs)?,
    };
    ids.iter().filter(|_| args.failed).for_each(|ids| failed::record_left_out(&mut run, ids.clone()));
    run.unfinished = true;
    let mut writer = RunWriter::start(destination, &run).map_err(harness_fault)?;
    // At once, or after a kill the last run's reports would pass for this one's.
    match is_kept_in_reports.then(|| site.runs.set_latest(&run.id)) {
        Some(Err(error)) => note(&format!("note: {error:#}")),
        _ => notice.into_iter().for_each(Notice::withdraw),
    }

    let earlier = compared.as_ref().or(latest.as_ref());
    let session = Session { earlier, ..Session::new(&planned, &signals, &args.building.jobs, work.path()) };
    if run.request.slurm {
        Submitter { session: &session, site: &site, ids }.carry_out(&mut run, &mut writer)?;
    } else {
        session.carry_out(Goal::Judge, &mut run, &writer)?;
    }
    let keep_runs = planned.keep_runs;
    drop(planned);
    work.finish();

    conclude(&mut run, &baseline, compared, latest);
    publish(&Digest::of(&run), &writer.destination)?;
    if run.cells.iter().any(|cell| cell.interrupted) {
        note(&format!("To run the rest: offmatrix run --resume {}", shell_word(&shown(writer.destination.path()))));
    }
    if is_kept_in_reports {
        let pruned = site.runs.prune(keep_runs, writer.destination.path(), run.request.baseline.as_deref());
        pruned.unwrap_or_else(|error| note(&format!("note: {error:#}")));
    }
    Ok(signals.status().unwrap_or_else(|| baseline.status(&run)))
}

/// `None` if `--failed` finds nothing to run in `last`.
fn prepare(args: &Args, site: &Site, resumed: Option<&Resumed>, last: &Path) -> Result<Option<Prepared>, Failure> {
    resumed.iter().try_for_each(|resumed| resumed.check_not_outdated(&site.work_root))?;
    let baseline = resumed.map_or(Ok(args.baseline.clone()), |resumed| resumed.baseline(&args.baseline))?;
    let request = request(args, &baseline, resumed)?;
    let shard = args.shard.or(resumed.and_then(Resumed::shard));
    let compared = baseline.open_if_there(shard, args.out.as_deref())?;
    let failures =
        args.failed.then(|| failed::ids_in(last, args.out.as_deref(), &request, &site.work_root)).transpose()?;
    if failures.as_ref().is_some_and(HashSet::is_empty) {
        // For the errors in its arguments.
        return site.plan(&request, None).map(|_| None);
    }
    let ids = resumed.map_or(failures, Resumed::ids);
    let (planned, work) = site.plan(&request, ids.clone())?;
    Ok(Some(Prepared { planned, work, request, shard, ids, baseline, compared }))
}

fn conclude(run: &mut Run, baseline: &Baseline, compared: Option<Run>, latest: Option<Run>) {
    run.unfinished = false;
    run.problems.extend(judge::shortfalls(run));
    if let Some(compared) = compared {
        return report::compare_with(run, &compared);
    }
    let absent = baseline.path.as_deref().map(shown);
    run.notes.extend(absent.map(|path| format!("There is no baseline at {path}, so nothing was compared.")));
    latest.iter().for_each(|latest| report::inherit_history(run, latest));
}

fn request(args: &Args, baseline: &Baseline, resumed: Option<&Resumed>) -> anyhow::Result<Request> {
    let bundle = args
        .bundle
        .as_deref()
        .map(|file| config::real_path(file).map_err(|error| anyhow!("cannot read {}: {error}", file.display())));
    args.bundle.iter().try_for_each(|path| storable(path).map(drop))?;
    let request = Request {
        cells: args.selection.choice(),
        failed: args.failed,
        require_toolchain: args.building.require_toolchain.clone(),
        require_device: args.require_device.clone(),
        bundle: bundle.transpose()?,
        slurm: args.slurm,
        baseline: baseline.real_path(args.out.as_deref())?,
        regressions_only: baseline.regressions_only,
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
