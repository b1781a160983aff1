//! Reads a stored run.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use serde::Deserialize;

use super::{JOURNAL, RESULTS};
use crate::model::{CellResult, RUN_FORMAT, Run};

pub fn holds_a_run(path: &Path) -> bool {
    path.is_file() || [RESULTS, JOURNAL].iter().any(|name| path.join(name).exists())
}

pub fn folder_of(path: &Path) -> PathBuf {
    if path.is_file() { Path::new(".").join(path).with_file_name("") } else { path.to_owned() }
}

/// `path` is a run's folder or its `results.json`. A run that was killed is read from its journal.
pub fn open(path: &Path) -> anyhow::Result<Run> {
    let results = if path.is_file() { path.to_owned() } else { path.join(RESULTS) };
    let journal = path.join(JOURNAL);
    let (file, parse): (_, fn(&[u8]) -> _) = match () {
        () if results.is_file() => (results, parse_run),
        () if journal.is_file() => (journal, parse_journal),
        () => bail!("there is no run at {}; name a folder that `offmatrix run` wrote", path.display()),
    };
    let read = || parse(&std::fs::read(&file)?);
    read().with_context(|| format!("cannot read {}", file.display()))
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
    match format {
        0 => bail!("it is not the result of a run"),
        1..=RUN_FORMAT => Ok(run?),
        _ => bail!("it has format {format}, and this offmatrix reads up to {RUN_FORMAT}; install a newer one"),
    }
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
