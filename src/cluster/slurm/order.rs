//! What the submitter leaves for its tasks in the array's folder.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::{Deserialize, Serialize};

use crate::execute::ReferenceOutput;
use crate::model::{PlanId, Request, shell_line};
use crate::store::publish;

/// The hidden command by which this same program becomes a task.
pub const TASK_COMMAND: &str = "task";
const ORDER: &str = "order.json";
pub(super) const SCRIPT: &str = "task.sh";

/// It has no version, because the tasks run a copy of the program that wrote it.
#[derive(Serialize, Deserialize)]
pub struct Order {
    pub source: Source,
    pub request: Request,
    /// The cells of the whole plan, where an earlier run's failures chose them.
    pub ids: Option<HashSet<String>>,
    pub plan: PlanId,
    /// The ids of each task's cells.
    pub tasks: Vec<Vec<String>>,
    pub earlier_outputs: BTreeMap<String, ReferenceOutput>,
}

#[derive(Serialize, Deserialize)]
pub enum Source {
    /// Unpacked in this folder.
    Bundle(PathBuf),
    Matrix {
        path: PathBuf,
        cache_root: Option<PathBuf>,
    },
}

/// Where a task stores its run. Tasks count from 1.
pub fn task_folder(array: &Path, number: usize) -> PathBuf {
    array.join(format!("task-{number}"))
}

impl Order {
    pub fn write(&self, array: &Path) -> anyhow::Result<()> {
        // Ours may be on no shared file system, or be replaced while the job waits.
        let program = array.join("offmatrix");
        std::fs::copy("/proc/self/exe", &program).with_context(|| format!("cannot write {}", program.display()))?;
        let command = [&program, Path::new(TASK_COMMAND), array].map(|word| word.to_string_lossy().into_owned());
        publish(&array.join(SCRIPT), |file| Ok(writeln!(file, "#!/bin/sh\nexec {}", shell_line(&command))?))?;
        publish(&array.join(ORDER), |file| Ok(serde_json::to_writer(file, self)?))
    }

    pub fn read(array: &Path) -> anyhow::Result<Self> {
        let read = || anyhow::Ok(serde_json::from_slice(&std::fs::read(array.join(ORDER))?)?);
        read().with_context(|| format!("cannot read {}", array.join(ORDER).display()))
    }
}
