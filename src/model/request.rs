//! Which run this is: what was asked for, of which plan, and which part of it.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Glob, Target};

/// The options that decide a run's cells and its verdict as a whole, kept so that it can be resumed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    pub cells: Choice,
    /// Whether only an earlier run's failures were taken.
    pub failed: bool,
    pub require_toolchain: Vec<Glob>,
    /// An empty list requires the device of every cell.
    pub require_device: Option<Vec<Target>>,
    pub bundle: Option<PathBuf>,
    pub slurm: bool,
    /// Its real path, unless this run has replaced it.
    pub baseline: Option<PathBuf>,
    pub regressions_only: bool,
}

/// As on the command line.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Choice {
    pub names: Vec<Glob>,
    pub only: Vec<String>,
    pub skip: Vec<String>,
    pub arch: Vec<String>,
}

/// Hashes of all that makes a plan what it is. None depends on a path, so checkouts on two machines agree.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PlanId {
    pub matrix: String,
    pub cells: String,
    pub sources: String,
    pub toolchains: String,
}

impl PlanId {
    pub fn difference(&self, other: &Self) -> Option<&'static str> {
        let parts = [
            (self.matrix == other.matrix, "the matrix differs"),
            (self.cells == other.cells, "other cells are selected"),
            (self.sources == other.sources, "a source, an input, an expected output or a bundled file differs"),
            (self.toolchains == other.toolchains, "a compiler is missing, or has another version or architecture"),
        ];
        parts.into_iter().find(|(same, _)| !same).map(|(_, difference)| difference)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shard {
    /// From 1.
    pub index: u16,
    pub count: u16,
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers =
            text.split_once('/').and_then(|(index, count)| index.trim().parse().ok().zip(count.trim().parse().ok()));
        match numbers {
            Some((index, count)) if (1..=count).contains(&index) => Ok(Self { index, count }),
            _ => Err("write I/N with I from 1 to N, such as 2/3".to_owned()),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

/// The part of its plan that a shard's run holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Part {
    #[serde(flatten)]
    pub shard: Shard,
    /// How many cells the whole plan has.
    pub total: usize,
    /// Where each of the run's cells stands among those.
    pub positions: Vec<usize>,
}

/// The latest job array of a run on Slurm.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Submission {
    /// No other job has it.
    pub job_name: String,
    /// Where its tasks write; absent once they have all ended and been read.
    pub folder: Option<PathBuf>,
    /// The [`PlanId::toolchains`] of the tasks, which may find other compilers than the submitter.
    pub toolchains: Option<String>,
}
