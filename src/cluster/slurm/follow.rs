//! Watches a job array to its end, and takes each cell into the run as its task records it.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use tokio_util::sync::CancellationToken;

use super::client::{JobArray, TaskState};
use super::order::{Order, task_folder};
use crate::model::{CellResult, Run, counted, shortened};
use crate::store::{self, RunWriter};

const TICK: Duration = Duration::from_millis(250);
/// The controller serves a whole site, so it is asked ever more seldom.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// How long the files of a task that ended well may take to show on a network file system.
const FILE_DELAY: Duration = Duration::from_secs(65);
/// How long tasks that were stopped get to record their last cells.
const LAST_WORDS: Duration = Duration::from_secs(3);

pub enum Update<'a> {
    /// Such as "Slurm job 41: 2 running, 6 pending (Resources)".
    Queue(String),
    Trouble(String),
    Finished(&'a CellResult),
}

struct Task {
    number: usize,
    /// Indices into the run's cells.
    cells: Vec<usize>,
    state: Option<TaskState>,
    ended: Option<Instant>,
    /// How many answers in a row have not listed it. One alone may be a controller that is restarting.
    absences: u32,
    /// How far its files had got when they were last read.
    read: store::Extent,
}

struct Watch<'a> {
    array: &'a JobArray,
    run: &'a mut Run,
    writer: &'a mut RunWriter,
    tell: &'a mut dyn FnMut(Update),
    pause: Duration,
    next_query: Instant,
    query_failed: bool,
}

/// Afterwards each cell that did not end says why. Unless tasks may still be running, the array is closed.
pub fn follow(
    array: &JobArray,
    run: &mut Run,
    writer: &mut RunWriter,
    cancel: &CancellationToken,
    tell: &mut dyn FnMut(Update),
) -> anyhow::Result<()> {
    let places: HashMap<&str, usize> = run.cells.iter().enumerate().map(|(place, cell)| (&*cell.id, place)).collect();
    let task = |(ids, number): (Vec<String>, usize)| {
        let cells = ids.iter().filter_map(|id| places.get(id.as_str()).copied()).collect();
        Task { number, cells, state: None, ended: None, absences: 0, read: store::Extent::default() }
    };
    let mut tasks: Vec<Task> = Order::read(&array.folder)?.tasks.into_iter().zip(1..).map(task).collect();
    let mut watch =
        Watch { array, run, writer, tell, pause: FIRST_PAUSE, next_query: Instant::now(), query_failed: false };

    let (mut stopped, mut is_closed) = (None, true);
    loop {
        if cancel.is_cancelled() && stopped.is_none() {
            is_closed = array.cancel().inspect_err(|error| watch.cannot_cancel(error)).is_ok();
            stopped = Some(Instant::now());
            watch.ask_soon();
        }
        if Instant::now() >= watch.next_query {
            watch.query(&mut tasks);
        }
        tasks.iter_mut().try_for_each(|task| watch.collect(task))?;
        if tasks.iter().all(|task| watch.is_settled(task)) || stopped.is_some_and(|time| time.elapsed() > LAST_WORDS) {
            break;
        }
        std::thread::sleep(TICK);
    }

    if stopped.is_none() && tasks.iter().any(|task| task.state.is_none() && watch.is_waiting(task)) {
        // Should it be alive after all, it must not run beside the task that replaces it.
        is_closed = array.cancel().is_ok();
    }
    tasks.iter().try_for_each(|task| watch.explain_the_rest(task, stopped.is_some()))?;
    if is_closed {
        array.close(watch.run);
    }
    Ok(())
}

impl Watch<'_> {
    fn cannot_cancel(&mut self, error: &anyhow::Error) {
        let name = &self.array.name;
        (self.tell)(Update::Trouble(format!("the job may still be running; try `scancel --name={name}`: {error}")));
    }

    fn ask_soon(&mut self) {
        self.pause = FIRST_PAUSE;
        self.next_query = self.next_query.min(Instant::now() + FIRST_PAUSE);
    }

    /// A query that fails changes nothing.
    fn query(&mut self, tasks: &mut [Task]) {
        let states = self.array.states();
        self.next_query = Instant::now() + self.pause;
        self.pause = (self.pause * 3 / 2).min(LONGEST_PAUSE);
        let failed_before = std::mem::replace(&mut self.query_failed, states.is_err());
        let mut states = match states {
            Ok(states) => states,
            Err(_) if failed_before => return,
            Err(error) => {
                return (self.tell)(Update::Trouble(format!("squeue failed, and will be asked again: {error}")));
            }
        };
        for task in tasks.iter_mut() {
            let listed = states.remove(&task.number);
            task.absences = if listed.is_some() { 0 } else { task.absences + 1 };
            let is_forgotten = task.absences > 1;
            task.state = listed.or(task.state.take().filter(|earlier| earlier.has_ended() || !is_forgotten));
            let has_ended = task.state.as_ref().map_or(is_forgotten, TaskState::has_ended);
            task.ended = has_ended.then(|| task.ended.unwrap_or_else(Instant::now));
        }
        (self.tell)(Update::Queue(format!("Slurm job {}: {}", self.array.id(), summary(tasks))));
    }

    fn is_waiting(&self, task: &Task) -> bool {
        task.cells.iter().any(|place| self.run.cells[*place].interrupted)
    }

    fn is_settled(&self, task: &Task) -> bool {
        let ended_well = task.state.as_ref().is_some_and(|task| task.state == "COMPLETED");
        let patience = if ended_well { FILE_DELAY } else { LAST_WORDS };
        !self.is_waiting(task) || task.ended.is_some_and(|time| task.read.is_complete || time.elapsed() > patience)
    }

    fn collect(&mut self, task: &mut Task) -> anyhow::Result<()> {
        let folder = task_folder(&self.array.folder, task.number);
        let Some(extent) = self.is_waiting(task).then(|| store::extent(&folder)).filter(|extent| *extent != task.read)
        else {
            return Ok(());
        };
        // It may be half visible yet, and is then read again.
        let Ok(part) = store::open(&folder) else { return Ok(()) };
        task.read = extent;
        if extent.is_complete {
            self.ask_soon();
        }

        let known = &mut self.run.slurm.get_or_insert_default().toolchains;
        let is_first = known.is_none();
        let has_other_compilers = *known.get_or_insert_with(|| part.plan.toolchains.clone()) != part.plan.toolchains;
        if !has_other_compilers {
            self.run.toolchains = part.toolchains;
        }
        self.run.machine.join(&part.machine);
        let notes: Vec<_> = part.notes.into_iter().filter(|note| !self.run.notes.contains(note)).collect();
        self.run.notes.extend(notes);
        if is_first {
            // Before any cell, or after a kill the next task's compilers would pass for the first.
            self.writer.restart(self.run)?;
        }

        let mut results: HashMap<String, CellResult> =
            part.cells.into_iter().map(|cell| (cell.id.clone(), cell)).collect();
        for place in &task.cells {
            let cell = &mut self.run.cells[*place];
            // One that was interrupted is taken too, for its output so far, once the task has no more to say.
            let is_news = |result: &CellResult| cell.interrupted && (!result.interrupted || extent.is_complete);
            let Some(result) = results.remove(&cell.id).filter(is_news) else { continue };
            if has_other_compilers {
                cell.interrupted = false;
                cell.message = format!("{} has other compilers than the nodes before it", part.machine.host);
            } else {
                self.writer.destination.copy_logs(&result, &folder)?;
                *cell = CellResult { host: Some(part.machine.host.clone()), ..result };
            }
            if !cell.interrupted {
                self.writer.record(cell)?;
                (self.tell)(Update::Finished(cell));
            }
        }
        Ok(())
    }

    fn explain_the_rest(&mut self, task: &Task, stopped_by_us: bool) -> anyhow::Result<()> {
        let reason = match &task.state {
            _ if stopped_by_us => "the run was interrupted".to_owned(),
            Some(state) => state.to_string(),
            None => "Slurm no longer lists it".to_owned(),
        };
        let log = std::fs::read(self.array.log(task.number)).unwrap_or_default();
        let log = String::from_utf8_lossy(&store::masked(&log)).into_owned();
        let complaint =
            log.lines().rfind(|line| !line.starts_with('[') && !line.starts_with("stopping") && !line.is_empty());
        let complaint = complaint.filter(|_| !stopped_by_us).map(|line| format!("; {}", shortened(line, 300)));
        let message = format!(
            "Slurm task {}_{} ended first: {reason}{}",
            self.array.id(),
            task.number,
            complaint.unwrap_or_default()
        );
        for place in &task.cells {
            let cell = &mut self.run.cells[*place];
            if cell.interrupted {
                cell.message.clone_from(&message);
                self.writer.record(cell)?;
                (self.tell)(Update::Finished(cell));
            }
        }
        Ok(())
    }
}

fn summary(tasks: &[Task]) -> String {
    let mut counts: IndexMap<String, usize> = IndexMap::new();
    for task in tasks {
        let state = match &task.state {
            Some(TaskState { state, reason: Some(reason), .. }) => format!("{} ({reason})", state.to_lowercase()),
            Some(task) => task.state.to_lowercase(),
            None => "not listed".to_owned(),
        };
        *counts.entry(state).or_default() += 1;
    }
    counts.iter().map(|(state, count)| format!("{} {state}", counted(count, "task"))).collect::<Vec<_>>().join(", ")
}
