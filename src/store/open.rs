//! Reads a stored run.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use serde::Deserialize;

use super::{JOURNAL, RESULTS};
use crate::model::{CellResult, Output, RUN_FORMAT, Run, check_format};

pub fn holds_a_run(path: &Path) -> bool {
    path.is_file() || [RESULTS, JOURNAL].iter().any(|name| path.join(name).exists())
}

pub(super) fn ensure_a_run(path: &Path) -> anyhow::Result<()> {
    ensure!(holds_a_run(path), "there is no run at {}; name a folder that `offmatrix run` wrote", path.display());
    Ok(())
}

pub fn folder_of(path: &Path) -> PathBuf {
    if path.is_file() { Path::new(".").join(path).with_file_name("") } else { path.to_owned() }
}

pub fn is_same_run(one: &Path, other: &Path) -> bool {
    let [one, other] = [one, other].map(|path| folder_of(path).canonicalize().ok());
    one.is_some() && one == other
}

/// How much of a run has been written, to tell cheaply whether it is worth reading again.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Extent {
    journal_bytes: u64,
    pub is_complete: bool,
}

pub fn extent(folder: &Path) -> Extent {
    // Opened, because NFS may answer a bare question about the size from its cache.
    let journal = std::fs::File::open(folder.join(JOURNAL)).and_then(|file| file.metadata());
    Extent { journal_bytes: journal.map_or(0, |file| file.len()), is_complete: folder.join(RESULTS).exists() }
}

/// `path` is a run's folder or its `results.json`. A run that was killed is read from its journal.
pub fn open(path: &Path) -> anyhow::Result<Run> {
    ensure_a_run(path)?;
    let results = if path.is_file() { path.to_owned() } else { path.join(RESULTS) };
    let journal = path.join(JOURNAL);
    let read = |file: &Path, parse: fn(&[u8]) -> anyhow::Result<Run>| {
        let run = std::fs::read(file).map_err(Into::into).and_then(|bytes| parse(&bytes));
        run.with_context(|| format!("cannot read {}", file.display()))
    };
    if !results.is_file() {
        return read(&journal, parse_journal);
    }
    let mut run = read(&results, parse_run)?;
    // Where there are no locks, `report` may have written the results while the run was still going on.
    if run.cells.iter().any(|cell| cell.interrupted)
        && let Ok(later) = read(&journal, parse_journal)
    {
        let pairs = run.cells.iter_mut().zip(later.cells);
        let ended = pairs.filter(|(cell, later)| cell.id == later.id && cell.interrupted && !later.interrupted);
        ended.for_each(|(cell, later)| *cell = later);
        run.slurm = later
            .slurm
            .filter(|later| run.slurm.as_ref().is_none_or(|own| own.job_name != later.job_name))
            .or(run.slurm);
    }
    Ok(run)
}

/// The exact bytes that a command wrote, if the run in `folder` has all of them.
pub fn whole_output(folder: &Path, output: &Output) -> Option<Vec<u8>> {
    let bytes = match &output.file {
        Some(file) => std::fs::read(folder.join(file)).ok()?,
        None => output.text.clone().into_bytes(),
    };
    (!output.cut && bytes.len() as u64 == output.bytes).then_some(bytes)
}

fn parse_run(json: &[u8]) -> anyhow::Result<Run> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }

    let run = serde_json::from_slice::<Run>(json);
    let format = match &run {
        Ok(run) => run.format,
        Err(_) => serde_json::from_slice::<Header>(json)?.format,
    };
    ensure!(format > 0, "it is not the result of a run");
    check_format(format, RUN_FORMAT)?;
    Ok(run?)
}

fn parse_journal(journal: &[u8]) -> anyhow::Result<Run> {
    let mut lines = journal.split(|byte| *byte == b'\n');
    let mut run = parse_run(lines.next().unwrap_or_default())?;
    // A line that a kill cut short leaves its cell unfinished.
    let finished = lines.filter_map(|line| serde_json::from_slice::<CellResult>(line).ok());
    let mut finished: HashMap<_, _> = finished.map(|cell| (cell.id.clone(), cell)).collect();
    for cell in &mut run.cells {
        if let Some(result) = finished.remove(&cell.id) {
            *cell = result;
        }
    }
    Ok(run)
}
