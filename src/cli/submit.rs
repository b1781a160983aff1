//! `run --slurm`: builds what is to be built here, and hands the rest to a job array.

use std::time::Instant;

use super::output::note;
use super::planning::Ids;
use super::progress::Progress;
use super::session::{Session, pending};
use super::site::Site;
use super::{Failure, harness_fault};
use crate::cluster::bundle::{self, Contents, Reach};
use crate::cluster::slurm::{self, JobArray, Order, Source, Update};
use crate::config::BuildSite;
use crate::execute::{self, Event, Goal};
use crate::model::{Run, Submission, counted};
use crate::plan;
use crate::store::{RunWriter, WorkFolder};

const DEFAULT_TASKS: usize = 8;

pub struct Submitter<'a> {
    pub session: &'a Session<'a>,
    pub site: &'a Site,
    pub ids: Ids,
}

impl Submitter<'_> {
    pub fn carry_out(&self, run: &mut Run, writer: &mut RunWriter) -> Result<(), Failure> {
        let (planned, cancel) = (self.session.planned, self.session.signals.token());
        // The tasks of a submitter that was killed have gone on without it.
        if let Some(Submission { job_name, folder: Some(folder), .. }) = run.slurm.clone()
            && Order::read(&folder).is_ok()
        {
            self.follow(&JobArray { folder, name: job_name }, run, writer)?;
        }
        let builds_here = run.request.bundle.is_none() && planned.slurm.build == BuildSite::Here;
        let built = (builds_here && !cancel.is_cancelled())
            .then(|| self.session.carry_out(Goal::Build, run, writer))
            .transpose()?;
        let cells = pending(&planned.plan, run);
        if cells.is_empty() || cancel.is_cancelled() {
            return Ok(());
        }

        let array = JobArray::new(WorkFolder::create_lasting(&self.site.work_root).map_err(harness_fault)?);
        match self.submit(&array, &cells, built.as_deref(), run, writer) {
            Ok(()) => self.follow(&array, run, writer),
            Err(error) => {
                // sbatch may have lost only the answer.
                let _ = array.cancel();
                array.close(run);
                let unfinished = run.cells.iter_mut().filter(|cell| cell.interrupted);
                unfinished.for_each(|cell| cell.message = format!("the job could not be submitted: {error:#}"));
                Ok(())
            }
        }
    }

    fn submit(
        &self,
        array: &JobArray,
        cells: &[usize],
        built: Option<&[Option<execute::Made>]>,
        run: &mut Run,
        writer: &mut RunWriter,
    ) -> anyhow::Result<()> {
        let (planned, root) = (self.session.planned, array.folder.join("bundle"));
        let plan = &planned.plan;
        let source = match (&run.request.bundle, built) {
            (Some(file), _) => bundle::unpack(file, &root).map(|()| Source::Bundle(root))?,
            (None, Some(built)) => {
                Contents::gather(plan, built, cells, Reach::SharedFiles, &planned.machine.system)?
                    .write_folder(&root)?;
                Source::Bundle(root)
            }
            (None, None) => {
                let cache_root = self.site.cache_root.as_ref().map(std::path::absolute).transpose()?;
                Source::Matrix { path: plan.matrix.clone(), cache_root }
            }
        };
        let parts = plan::split(plan, cells, planned.slurm.tasks.unwrap_or(DEFAULT_TASKS));
        let ids = |part: &Vec<usize>| part.iter().map(|index| plan.cells[*index].id.clone()).collect();
        let order = Order {
            source,
            request: run.request.clone(),
            ids: self.ids.clone(),
            plan: plan.id.clone(),
            tasks: parts.iter().filter(|part| !part.is_empty()).map(ids).collect(),
            earlier_outputs: execute::earlier_outputs(plan, cells, &run.cells, writer.destination.path()),
        };
        order.write(&array.folder)?;

        // Recorded first, so that no kill can leave a job of which the run knows nothing.
        let submission = run.slurm.get_or_insert_default();
        (submission.job_name, submission.folder) = (array.name.clone(), Some(array.folder.clone()));
        writer.restart(run)?;
        array.submit(&planned.slurm, order.tasks.len())?;
        let (cells, tasks) = (counted(cells.len(), "cell"), counted(order.tasks.len(), "task"));
        note(&format!("Submitted {cells} in {tasks} as Slurm job {}", array.id()));
        Ok(())
    }

    fn follow(&self, array: &JobArray, run: &mut Run, writer: &mut RunWriter) -> Result<(), Failure> {
        let start = Instant::now();
        let mut progress = Progress::new(run.cells.iter().filter(|cell| cell.interrupted).count());
        let mut show = |update: Update| match update {
            Update::Queue(status) => progress.status(status),
            Update::Trouble(text) => progress.say(&format!("note: {text}")),
            Update::Finished(cell) => progress.show(&Event::Finished(cell)),
        };
        let followed = slurm::follow(array, run, writer, self.session.signals.token(), &mut show);
        run.seconds += execute::seconds_since(start);
        followed.map_err(|error| harness_fault(error.context("the job goes on, and --resume will collect it")))
    }
}
