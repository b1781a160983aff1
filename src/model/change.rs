//! How a run differs from an earlier one.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Comparison {
    /// The earlier run's id.
    pub baseline: String,
    pub changes: Vec<Change>,
    pub versions: Vec<VersionChange>,
}

impl Comparison {
    pub fn has_regression(&self) -> bool {
        self.changes.iter().any(|change| change.kind.is_regression())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    pub kind: ChangeKind,
    pub id: String,
    pub case: String,
    /// What differs, in words; absent on the side that lacks the cell.
    pub before: Option<String>,
    pub after: Option<String>,
}

/// In the order in which a reader should see them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    #[strum(to_string = "Newly failing")]
    NewlyFailing,
    #[strum(to_string = "Failing differently")]
    FailingDifferently,
    Fixed,
    #[strum(to_string = "No longer run")]
    NoLongerRun,
    #[strum(to_string = "Trace changed")]
    TraceChanged,
    #[strum(to_string = "Verdict changed")]
    VerdictChanged,
    New,
    Gone,
}

impl ChangeKind {
    pub fn is_regression(self) -> bool {
        self == Self::NewlyFailing
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct VersionChange {
    /// A toolchain, its CUDA toolkit, or a GPU's driver.
    pub subject: String,
    pub before: String,
    pub after: String,
}
