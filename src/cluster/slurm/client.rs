//! `sbatch`, `squeue` and `scancel`. Jobs are found by a name that no other has, which holds even
//! if `sbatch` never got to print an id, or the id has since gone to another job.

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use super::order::SCRIPT;
use crate::cache::digest;
use crate::cluster::MISREAD_BY_THE_LOADER;
use crate::config::SlurmSettings;
use crate::model::{Run, shortened};
use crate::process::Shell;
use crate::store::WorkFolder;

/// Holds what `sbatch --parsable` printed: `ID` or `ID;CLUSTER`.
const JOB_FILE: &str = "job";
const ENDINGS: [&str; 10] = [
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "REVOKED",
    "TIMEOUT",
];

pub struct JobArray {
    pub folder: PathBuf,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TaskState {
    pub state: String,
    pub reason: Option<String>,
    pub node: Option<String>,
}

impl TaskState {
    pub fn has_ended(&self) -> bool {
        ENDINGS.contains(&self.state.as_str())
    }
}

impl fmt::Display for TaskState {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.state)?;
        self.reason.iter().try_for_each(|reason| write!(f, " ({reason})"))?;
        self.node.iter().try_for_each(|node| write!(f, " on {node}"))
    }
}

/// What would otherwise show only after the builds and the wait in the queue.
pub fn check_usable(work_root: &Path) -> anyhow::Result<()> {
    let root = std::path::absolute(work_root)?;
    let is_plain = root.to_str().is_some_and(|root| !root.contains(MISREAD_BY_THE_LOADER) && !root.contains('\\'));
    ensure!(is_plain, "Slurm or the loader would misread the path {}; name another --work-dir", root.display());
    ["sbatch", "squeue", "scancel"].into_iter().try_for_each(|name| locate(name).map(drop))
}

fn locate(name: &str) -> anyhow::Result<PathBuf> {
    Shell::default().which(name).with_context(|| format!("{name} was not found; run this where jobs can be submitted"))
}

fn call(name: &str, args: &[String]) -> anyhow::Result<String> {
    let mut shell = Shell::untouched();
    // These would hide or spare our tasks, or make sbatch wait. A site's SBATCH_ACCOUNT and the like stay.
    let interferes =
        |name: &String| name.starts_with("SQUEUE_") || name.starts_with("SCANCEL_") || name == "SBATCH_WAIT";
    shell.changes.extend(Shell::default().names().filter(interferes).map(|name| (name, None)));
    let answer = shell.ask_in(&std::env::current_dir()?, &locate(name)?, args);
    ensure!(answer.success, "{}", shortened(&answer.text.split_whitespace().collect::<Vec<_>>().join(" "), 500));
    Ok(answer.text)
}

impl JobArray {
    pub fn new(folder: PathBuf) -> Self {
        let name = format!("offmatrix-{}", &digest(&(&folder, std::time::SystemTime::now(), std::process::id()))[..10]);
        Self { folder, name }
    }

    pub fn log(&self, task: usize) -> PathBuf {
        self.folder.join(format!("task-{task}.log"))
    }

    pub fn submit(&self, settings: &SlurmSettings, tasks: usize) -> anyhow::Result<()> {
        let printed = call("sbatch", &sbatch_arguments(&self.folder, &self.name, settings, tasks))?;
        // A site's filters may print remarks around it.
        let is_job = |line: &&str| line.split(';').next().is_some_and(|id| id.parse::<u64>().is_ok());
        let job =
            printed.lines().rfind(is_job).with_context(|| format!("sbatch gave no job id: {}", printed.trim()))?;
        Ok(std::fs::write(self.folder.join(JOB_FILE), job)?)
    }

    fn job(&self) -> Option<(String, Option<String>)> {
        let job = std::fs::read_to_string(self.folder.join(JOB_FILE)).ok()?;
        let mut parts = job.split(';').map(String::from);
        Some((parts.next()?, parts.next()))
    }

    pub fn id(&self) -> String {
        self.job().map_or(self.name.clone(), |(id, _)| id)
    }

    fn selection(&self) -> Vec<String> {
        let cluster = self.job().and_then(|(_, cluster)| cluster).map(|cluster| format!("--clusters={cluster}"));
        let user = rustix::process::getuid().as_raw();
        [format!("--name={}", self.name), format!("--user={user}")].into_iter().chain(cluster).collect()
    }

    /// By task, in one query. Slurm forgets a task some minutes after its end.
    pub fn states(&self) -> anyhow::Result<HashMap<usize, TaskState>> {
        let options = ["--noheader", "--array", "--all", "--states=all", "--format=task|%K|%T|%N|%r"].map(String::from);
        Ok(call("squeue", &[&self.selection()[..], &options].concat())?.lines().filter_map(task_state).collect())
    }

    /// For when no task is left that could write: a later run may then remove the folder.
    pub fn close(&self, run: &mut Run) {
        WorkFolder::release(&self.folder);
        run.slurm.iter_mut().for_each(|submission| submission.folder = None);
    }

    pub fn cancel(&self) -> anyhow::Result<()> {
        call("scancel", &self.selection()).map(drop)
    }
}

fn task_state(line: &str) -> Option<(usize, TaskState)> {
    let [task, state, node, reason] = line.trim().strip_prefix("task|")?.splitn(4, '|').collect::<Vec<_>>()[..] else {
        return None;
    };
    let given = |text: &str| (!["", "None", "(null)"].contains(&text)).then(|| text.to_owned());
    Some((task.parse().ok()?, TaskState { state: state.to_owned(), reason: given(reason), node: given(node) }))
}

/// Of two options the later wins, so the user's own may replace all but those that we rely on.
fn sbatch_arguments(folder: &Path, name: &str, settings: &SlurmSettings, tasks: usize) -> Vec<String> {
    let wishes = [
        ("export", Some("ALL".to_owned())),
        ("partition", settings.partition.clone()),
        ("account", settings.account.clone()),
        ("gres", settings.gpus.as_ref().filter(|gpus| *gpus != "0").map(|gpus| format!("gpu:{gpus}"))),
        ("cpus-per-task", settings.cpus.map(|cpus| cpus.to_string())),
        ("time", settings.time.map(|time| time.as_secs().max(1).div_ceil(60).to_string())),
    ];
    let wishes = wishes.into_iter().filter_map(|(option, value)| Some(format!("--{option}={}", value?)));
    let log = format!("{}/task-%a.log", folder.to_string_lossy().replace('%', "%%"));
    let throttle = settings.max_running.map(|most| format!("%{most}")).unwrap_or_default();
    let own = [
        "--parsable".to_owned(),
        // A lost task must end, so that its reason can be told.
        "--no-requeue".to_owned(),
        format!("--job-name={name}"),
        format!("--array=1-{tasks}{throttle}"),
        format!("--output={log}"),
        format!("--error={log}"),
        folder.join(SCRIPT).to_string_lossy().into_owned(),
    ];
    wishes.chain(settings.args.clone()).chain(own).collect()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_table_becomes_options_and_ours_come_last() {
        let settings = SlurmSettings {
            account: Some("physics".into()),
            gpus: Some("a100:2".into()),
            time: Some(Duration::from_secs(90)),
            max_running: Some(2),
            args: vec!["--qos=debug".into()],
            ..SlurmSettings::default()
        };
        assert_eq!(
            sbatch_arguments(Path::new("/100%"), "job", &settings, 3).join(" "),
            "--export=ALL --account=physics --gres=gpu:a100:2 --time=2 --qos=debug --parsable --no-requeue --job-name=job \
             --array=1-3%2 --output=/100%%/task-%a.log --error=/100%%/task-%a.log /100%/task.sh"
        );
    }
}
