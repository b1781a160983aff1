//! What `run` and `report` both do with a finished run.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::ValueHint::DirPath;

use super::output::{in_github_actions, note, print, print_exactly, screen, shown};
use super::{Failure, Status, harness_fault, run_path};
use crate::model::{Run, Shard, Verdict};
use crate::report::{self, Digest};
use crate::store::{self, Destination, Runs};

#[derive(Clone, Default, clap::Args)]
pub struct Baseline {
    /// Say what changed since this run; if it does not exist, that is a note
    #[arg(id = "baseline", long, value_name = "RUN", value_parser = run_path(), value_hint = DirPath)]
    pub path: Option<PathBuf>,
    /// Fail only for cells that did not fail in the baseline
    #[arg(long, requires = "baseline")]
    pub regressions_only: bool,
}

impl Baseline {
    /// For a run that is this shard, or whole.
    pub fn open_if_there(&self, shard: Option<Shard>) -> anyhow::Result<Option<Run>> {
        let Some(path) = self.path.as_deref().filter(|path| store::holds_a_run(path)) else { return Ok(None) };
        let baseline = store::open(path)?;
        // It is most likely a part of this very run, whose failures would then count as old ones.
        if let Some(part) = baseline.shard.as_ref().filter(|part| Some(part.shard) != shard) {
            anyhow::bail!("the baseline {} is only shard {}; name a whole or a merged run", shown(path), part.shard);
        }
        Ok(Some(baseline))
    }

    pub fn status(&self, run: &Run) -> Status {
        let regressed = run.comparison.as_ref().is_some_and(|comparison| comparison.has_regression());
        match run.cells.iter().map(|cell| cell.verdict).min() {
            Some(Verdict::Error) => Status::CannotJudge,
            _ if !run.problems.is_empty() => Status::CannotJudge,
            Some(worst) if worst.is_unexpected() && (regressed || !self.regressions_only) => Status::Failed,
            _ => Status::AsExpected,
        }
    }
}

/// Gives the run its folder: `out`, or a new one among `runs`, whose name becomes its id.
pub fn place(mut run: Run, out: Option<&Path>, runs: &Runs) -> Result<(Run, Destination), Failure> {
    let Some(folder) = out else {
        let folder;
        (run.id, folder) = runs.create(&store::new_id()).map_err(harness_fault)?;
        return Ok((run, Destination::claim(&folder).map_err(harness_fault)?));
    };
    Ok((run, Destination::claim(folder)?))
}

pub fn compare_with(run: &mut Run, baseline: &Run) {
    run.comparison = Some(report::compare(baseline, run));
    report::inherit_history(run, baseline);
}

pub fn publish(digest: &Digest, destination: &Destination) -> Result<(), Failure> {
    // Each is attempted even if the other fails: the disk may be full, or the terminal gone.
    let written = report::write_all(digest, destination).map_err(harness_fault);
    print(&report::overview(digest, screen())).and(written)?;
    print(&format!("Report: {}\n", shown(&destination.path().join(store::HTML))))?;
    if !in_github_actions() {
        return Ok(());
    }
    if let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY") {
        let file = std::fs::File::options().create(true).append(true).open(path);
        if let Err(error) = file.and_then(|mut file| file.write_all(report::markdown(digest).as_bytes())) {
            note(&format!("note: cannot write the step summary: {error}"));
        }
    }
    let workspace = std::env::var_os("GITHUB_WORKSPACE").map(PathBuf::from).or(std::env::current_dir().ok());
    print_exactly(&report::annotations(digest, &workspace.unwrap_or_default()))
}
