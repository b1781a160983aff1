//! The earlier run with which a run is compared, and the exit status that follows.

use std::path::{Path, PathBuf};

use clap::ValueHint::DirPath;

use super::files::shown;
use super::{Status, run_path};
use crate::cache::named_in;
use crate::model::{Run, Shard, Verdict, storable};
use crate::store;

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
    /// For a run that is this shard, or whole, and goes to `out`.
    pub fn open_if_there(&self, shard: Option<Shard>, out: Option<&Path>) -> anyhow::Result<Option<Run>> {
        let Some(path) = &self.path else { return Ok(None) };
        if !store::holds_a_run(path) {
            // Taken for a first night, a wrong path would excuse every failure, every night.
            anyhow::ensure!(
                !(self.regressions_only && holds_files(path)) || out.is_some_and(|out| store::is_same_run(path, out)),
                "the baseline {} holds files, but no run; name the folder that has its results.json",
                shown(path)
            );
            return Ok(None);
        }
        let baseline = store::open(path)?;
        // It is most likely a part of this very run, whose failures would then count as old ones.
        if let Some(part) = baseline.shard.as_ref().filter(|part| Some(part.shard) != shard) {
            anyhow::bail!("the baseline {} is only shard {}; name a whole or a merged run", shown(path), part.shard);
        }
        Ok(Some(baseline))
    }

    /// What a run in `out` stores of it, for `--resume`.
    pub fn real_path(&self, out: Option<&Path>) -> anyhow::Result<Option<PathBuf>> {
        let real = self.path.as_ref().and_then(|path| path.canonicalize().ok());
        real.iter().try_for_each(|path| storable(path).map(drop))?;
        Ok(real.filter(|path| out.is_none_or(|out| !store::is_same_run(out, path))))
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

fn holds_files(folder: &Path) -> bool {
    named_in(folder, |name| !name.starts_with('.')).next().is_some()
}
