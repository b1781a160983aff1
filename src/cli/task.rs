use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context, anyhow};

use super::building::Jobs;
use super::planning::Planned;
use super::session::{Session, new_run};
use super::signals::Signals;
use super::{Outcome, Status, harness_fault};
use crate::cluster::slurm::{Order, Source, task_folder};
use crate::config;
use crate::execute::Goal;
use crate::model::PlanId;
use crate::store::{Destination, RunWriter};

/// One task of the job array that `run --slurm` submits
#[derive(clap::Args)]
pub struct Args {
    array: PathBuf,
}

/// Its status is 0 whatever the verdicts, so that Slurm's state tells only whether it got to its end.
pub fn task(args: &Args) -> Outcome {
    let signals = Signals::watch()?;
    let order = Order::read(&args.array)?;
    let number = std::env::var("SLURM_ARRAY_TASK_ID").ok().and_then(|number| number.parse::<usize>().ok());
    let own = number.and_then(|number| Some((number, order.tasks.get(number.checked_sub(1)?)?)));
    let (number, ids) = own.context("this is no task of a job array; use `offmatrix run --slurm`")?;

    let planned = match &order.source {
        Source::Bundle(root) => Planned::of_bundle(root, &order.request, order.ids)?,
        Source::Matrix { path, cache_root } => {
            Planned::of_matrix(&mut config::load(path)?, &order.request, order.ids, cache_root.as_deref())?
        }
    };
    // The nodes may well have compilers that the submitting machine lacks.
    let expected = PlanId { toolchains: planned.plan.id.toolchains.clone(), ..order.plan };
    if let Some(difference) = expected.difference(&planned.plan.id) {
        return Err(anyhow!("the plan on this node is not the one that was submitted: {difference}").into());
    }

    let ids: HashSet<&String> = ids.iter().collect();
    let cells: Vec<usize> =
        planned.chosen.iter().copied().filter(|index| ids.contains(&planned.plan.cells[*index].id)).collect();
    let mut run = new_run(&planned, &cells);
    run.machine.host = std::env::var("SLURMD_NODENAME").unwrap_or(run.machine.host);
    let folder = task_folder(&args.array, number);
    signals.token();
    let writer = Destination::claim(&folder).and_then(|place| RunWriter::start(place, &run)).map_err(harness_fault)?;
    // A new one, in case a site makes the task start again.
    let work = tempfile::Builder::new().prefix("work-").tempdir_in(&folder).map_err(harness_fault)?.keep();
    let jobs = Jobs::default();
    let session = Session { outputs: order.earlier_outputs, ..Session::new(&planned, &signals, &jobs, &work) };
    session.carry_out(Goal::Judge, &mut run, &writer)?;
    writer.destination.write_results(&run).map_err(harness_fault)?;
    Ok(signals.status().unwrap_or(Status::AsExpected))
}
