//! Carries out a plan for whichever command made it: signals, progress and the journal.

use std::cell::Cell;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};

use anyhow::Context;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::output::note;
use super::progress::Progress;
use super::selection::{MatrixFile, Planned};
use super::{Failure, Status, harness_fault};
use crate::config::Matrix;
use crate::execute::{self, Event, Job};
use crate::model::{RUN_FORMAT, Run};
use crate::plan::Filter;
use crate::store::{Destination, RunWriter, WorkFolder};
use crate::toolchain::Toolchain;

#[derive(clap::Args)]
pub struct Jobs {
    /// Commands at once [default: the cores that this process may use]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    jobs: Option<u16>,
}

#[derive(clap::Args)]
pub struct WorkRoot {
    /// Where builds and their cache are kept [default: .offmatrix beside the matrix]
    #[arg(long, value_name = "DIR")]
    work_dir: Option<PathBuf>,
}

impl WorkRoot {
    pub fn path(&self, matrix: &MatrixFile) -> anyhow::Result<PathBuf> {
        self.work_dir.clone().map_or_else(|| Ok(WorkFolder::default_root(&matrix.path()?)), Ok)
    }
}

/// A temporary folder for a run that leaves nothing behind.
pub struct Scratch(tempfile::TempDir);

pub struct Finished {
    pub run: Run,
    pub toolchains: Vec<Toolchain>,
    pub signalled: Option<Status>,
}

impl Scratch {
    pub fn new() -> Result<Self, Failure> {
        let folder = tempfile::Builder::new().prefix("offmatrix-").tempdir();
        folder.context("cannot make a temporary folder; set TMPDIR").map(Self).map_err(harness_fault)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn run(&self, matrix: Matrix, destination: Option<Destination>, jobs: &Jobs) -> Result<Finished, Failure> {
        let planned = Planned::new(matrix, &Filter::default(), None)?;
        let mut run = new_run(&planned);
        let destination = destination.map_or_else(|| Destination::claim(&self.path().join("run")), Ok);
        let writer = destination.and_then(|destination| RunWriter::start(destination, &run)).map_err(harness_fault)?;
        let signalled = carry_out(&planned, &mut run, &writer, &self.path().join("work"), jobs, None)?;
        Ok(Finished { run, toolchains: planned.toolchains, signalled })
    }
}

/// The run as it stands before any cell has ended.
pub fn new_run(planned: &Planned) -> Run {
    let started = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    Run {
        format: RUN_FORMAT,
        id: started.replace(':', ""),
        offmatrix: env!("CARGO_PKG_VERSION").to_owned(),
        started,
        matrix: planned.matrix.path.clone(),
        machine: planned.machine.clone(),
        toolchains: planned.plan.toolchains.clone(),
        cases: planned.plan.cases.clone(),
        cells: planned.plan.cells.iter().map(execute::unfinished).collect(),
        ..Run::default()
    }
}

/// Fills in the run's cells. Returns the status to end with if a signal cut it short.
pub fn carry_out(
    planned: &Planned,
    run: &mut Run,
    writer: &RunWriter,
    work_root: &Path,
    jobs: &Jobs,
    earlier: Option<&Run>,
) -> Result<Option<Status>, Failure> {
    let work = WorkFolder::create(work_root).map_err(harness_fault)?;
    let (cancel, signalled, start) = (CancellationToken::new(), Cell::new(None), Instant::now());
    let cores = || std::thread::available_parallelism().map_or(1, NonZero::get);
    let earlier_seconds =
        earlier.iter().flat_map(|run| &run.cells).map(|cell| (cell.id.as_str(), cell.seconds)).collect();
    let job = Job {
        cache: planned.cache.as_deref(),
        earlier_seconds: &earlier_seconds,
        plan: &planned.plan,
        settings: &planned.matrix.run,
        diagnoses: &planned.matrix.diagnoses,
        jobs: jobs.jobs.map_or_else(cores, usize::from),
        gpus: &planned.machine.gpus,
        work: work.path(),
        writer,
        cancel: &cancel,
    };

    let (mut progress, mut lost) = (Progress::new(run.cells.len()), None);
    let mut on_event = |event: Event| {
        progress.show(&event);
        if let (Event::Finished(cell), None) = (event, &lost) {
            lost = writer.record(cell).inspect_err(|_| cancel.cancel()).err();
        }
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(harness_fault)?;
    let cells = runtime.block_on(async {
        tokio::select! {
            // Signals first, so that their handlers are in place before any child starts.
            biased;
            result = watch_signals(&cancel, &signalled) => result.map(|()| None),
            cells = execute::execute(job, &mut on_event) => Ok(Some(cells)),
        }
    });
    drop(progress);
    work.finish();
    planned.cache.iter().for_each(|cache| cache.trim(planned.matrix.run.cache_size));

    run.seconds = start.elapsed().as_millis() as f64 / 1000.0;
    run.problems.extend(lost.map(|error| format!("{error:#}")));
    match (cells.map_err(harness_fault)?, signalled.get()) {
        (Some(cells), _) => run.cells = cells,
        (None, status) => {
            let error = anyhow::anyhow!("stopped at once; `offmatrix report` can still render what had ended");
            return Err(Failure(status.unwrap_or(Status::CannotJudge), error));
        }
    }
    Ok(signalled.get())
}

/// The first signal stops the steps in good order. Returning, at the second, drops and so kills them.
async fn watch_signals(cancel: &CancellationToken, signalled: &Cell<Option<Status>>) -> std::io::Result<()> {
    let kinds = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()];
    let mut streams = kinds.into_iter().map(signal).collect::<Result<Vec<_>, _>>()?;
    loop {
        let (_, which, _) =
            futures_util::future::select_all(streams.iter_mut().map(|stream| Box::pin(stream.recv()))).await;
        let status = u8::try_from(kinds[which].as_raw_value()).map_or(Status::CannotJudge, Status::Signalled);
        if signalled.replace(Some(status)).is_some() {
            return Ok(());
        }
        note("stopping; signal again to stop at once");
        cancel.cancel();
    }
}
