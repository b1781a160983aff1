//! One execution of a cell's program, with its trace kept apart from its own stderr.

use std::fs::File;
use std::io::{self, BufReader, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::build::seconds_since;
use super::slots::Sharing;
use super::{Event, Executor};
use crate::judge::Outcome;
use crate::model::{Cell, Env, Recipe, Stdin, Tracing};
use crate::process::{Capture, Ending, Launch, supervise};
use crate::trace::{Reader, Route, Tally};

/// What the probe prints before it ends a program whose events it cannot write.
const PROBE_LOST_EVENTS: &[u8] = b"offmatrix: cannot write the CUPTI trace";

pub struct Execution {
    pub outcome: Outcome,
    pub folder: PathBuf,
    pub tally: Option<Tally>,
    pub trace_log: Capture,
}

impl Executor<'_> {
    pub(super) async fn run_program(&self, cell: &Cell, recipe: &Recipe, sharing: Sharing) -> Execution {
        self.try_program(cell, recipe, sharing).await.unwrap_or_else(|error| Execution {
            outcome: Outcome::fault(format!("could not be run: {error}")),
            folder: self.job.work.to_owned(),
            tally: None,
            trace_log: Capture::default(),
        })
    }

    async fn try_program(&self, cell: &Cell, recipe: &Recipe, sharing: Sharing) -> io::Result<Execution> {
        let built = recipe.run.inputs.iter().zip(self.steps(&recipe.run.inputs, &cell.id).await);
        let inputs: Vec<_> = built.filter_map(|(id, done)| Some((&self.job.plan.steps[*id], &done?.made))).collect();
        let mut step = recipe.run.clone();
        let probe_folder = self.attach_probe(cell, recipe, &mut step.env).await?;

        // The GPU first, so that no core is held while waiting for it.
        let gpu = self.slots.gpu(cell.target, sharing).await;
        let _core = self.slots.core().await;
        self.send(Event::Started { cell: &cell.id, activity: "running" });
        if let (Some(id), Some(variable)) = (gpu.as_ref().and_then(|gpu| gpu.id), cell.target.visibility_variable()) {
            step.env.entry(variable.to_owned()).or_insert_with(|| id.to_owned());
        }
        let stage = self.stages.take(self.job.work, &step, &inputs)?;
        let folder = &stage.folder.clone();

        let [mut stdout, mut stderr, mut trace_log] = [(); 3].map(|()| Capture::new(self.job.plan.limits.output_limit));
        let mut sink =
            |route, bytes: &[u8]| if route == Route::Trace { trace_log.push(bytes) } else { stderr.push(bytes) };
        let mut reader = Reader::of(recipe.tracing.source().filter(|_| probe_folder.is_none()));
        let launch = Launch {
            step: &step,
            folder,
            stdin: recipe.stdin.as_ref().map(open).transpose()?,
            cancel: self.job.cancel,
        };
        let start = Instant::now();
        let Ending { exit, was_held_open } =
            supervise(launch, |bytes| stdout.push(bytes), |bytes| reader.feed(bytes, &mut sink)).await;
        let seconds = seconds_since(start);
        self.stages.give_back(stage, &step);
        let mut tally = reader.finish(&mut sink).pop();

        if let Some(probe_folder) = probe_folder {
            if memchr::memmem::find(&stderr.kept(), PROBE_LOST_EVENTS).is_some() {
                return Err(io::Error::other("its CUPTI trace could not be written"));
            }
            tally = read_probe_files(probe_folder.path(), recipe, &mut trace_log)?;
        }
        let outcome = Outcome { exit, stdout, stderr, seconds, made_product: true, was_held_open };
        Ok(Execution { outcome, folder: folder.to_owned(), tally, trace_log })
    }

    /// Builds the CUPTI probe if the cell uses it, and returns the folder for its files.
    async fn attach_probe(&self, cell: &Cell, recipe: &Recipe, env: &mut Env) -> io::Result<Option<tempfile::TempDir>> {
        let Tracing::Cupti { probe, library } = &recipe.tracing else { return Ok(None) };
        let built = self.steps(&[*probe], &cell.id).await.pop().flatten();
        let file = built
            .filter(|done| done.made.outcome.succeeded())
            .and_then(|done| Some(done.made.folder.join(done.made.products.keys().next()?)));
        let file = file.ok_or_else(|| {
            let cause = built.map(|done| done.record.stderr.text.lines().next().unwrap_or_default());
            io::Error::other(format!("the CUPTI probe could not be built: {}", cause.unwrap_or_default()))
        })?;
        let folder = tempfile::Builder::new().prefix("trace-").tempdir_in(self.job.work)?;
        for (name, path) in
            [("CUDA_INJECTION64_PATH", &*file), ("OFFMATRIX_CUPTI", library), ("OFFMATRIX_TRACE_DIR", folder.path())]
        {
            env.insert(name.to_owned(), path.to_string_lossy().into_owned());
        }
        Ok(Some(folder))
    }
}

fn open(stdin: &Stdin) -> io::Result<File> {
    match stdin {
        Stdin::File(path) => File::open(path),
        Stdin::Text(text) => {
            let mut file = tempfile::tempfile()?;
            file.write_all(text.as_bytes())?;
            file.rewind().map(|()| file)
        }
    }
}

/// No file means that the program never started CUDA, and so launched nothing.
fn read_probe_files(folder: &Path, recipe: &Recipe, log: &mut Capture) -> io::Result<Option<Tally>> {
    let mut paths = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    let mut reader = Reader::of(recipe.tracing.source());
    let mut sink = |_, bytes: &[u8]| log.push(bytes);
    for path in paths {
        reader.feed_all(BufReader::new(File::open(path)?), &mut sink)?;
    }
    Ok(reader.finish(&mut sink).pop())
}
