//! A finished run, as `results.json` holds it. Fields may be added, but never renamed or removed.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{
    Axes, Binary, Comparison, Env, Family, Known, Model, Part, Pattern, PlanId, Request, Stage, Stdin, StepKind,
    Submission, Target, Tolerance, Trace, Verdict, Version,
};

pub const RUN_FORMAT: u32 = 1;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    pub format: u32,
    pub id: String,
    /// A token for each run whose cells it holds: its own, or its shards'. Unlike `id`, no two runs draw the same.
    pub origins: Vec<String>,
    /// Whether it has yet to draw its conclusions, or was killed before it could.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unfinished: bool,
    /// The version of offmatrix that made it.
    pub offmatrix: String,
    pub started: String,
    pub seconds: f64,
    pub matrix: PathBuf,
    pub request: Request,
    pub plan: PlanId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shard: Option<Part>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slurm: Option<Submission>,
    pub machine: Machine,
    pub toolchains: Vec<ToolchainInfo>,
    pub cases: Vec<CaseInfo>,
    /// What fails the run apart from its cells' verdicts, such as a required device that is absent.
    pub problems: Vec<String>,
    pub notes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Comparison>,
    /// The ids of the runs that the cells' histories come from, oldest first.
    pub earlier: Vec<String>,
    /// With `--failed`, the ids of the earlier failures that were not selected.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
    pub cells: Vec<CellResult>,
}

impl Run {
    pub fn toolchain(&self, name: &str) -> Option<&ToolchainInfo> {
        self.toolchains.iter().find(|toolchain| toolchain.name == name)
    }

    pub fn target_of(&self, cell: &CellResult) -> Option<Target> {
        self.toolchain(&cell.toolchain).map(|toolchain| toolchain.target)
    }

    pub fn is_on_host(&self, cell: &CellResult) -> bool {
        self.target_of(cell) == Some(Target::Host)
    }

    pub fn case(&self, name: &str) -> Option<&CaseInfo> {
        self.cases.iter().find(|case| case.name == name)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Machine {
    /// For a run that was spread over several, their names with commas between.
    pub host: String,
    pub system: String,
    pub gpus: Vec<Gpu>,
    /// Inherited variables that steer offloading; never the whole environment.
    pub env: Env,
}

impl Machine {
    pub fn hosts(&self) -> impl Iterator<Item = &str> {
        self.host.split(", ").filter(|host| !host.is_empty())
    }

    /// Takes in another machine on which a part of the run was made.
    pub fn join(&mut self, other: &Self) {
        let hosts: BTreeSet<&str> = self.hosts().chain(other.hosts()).collect();
        self.host = Vec::from_iter(hosts).join(", ");
        let new: Vec<Gpu> = other.gpus.iter().filter(|gpu| !self.gpus.contains(gpu)).cloned().collect();
        self.gpus.extend(new);
        self.env.extend(other.env.clone());
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gpu {
    pub target: Target,
    /// What the target's visibility variable calls it.
    pub id: String,
    pub name: String,
    pub arch: Option<String>,
    pub driver: Option<String>,
}

impl Gpu {
    pub fn summary(&self) -> String {
        let details = self.arch.iter().cloned().chain(self.driver.iter().map(|driver| format!("driver {driver}")));
        [self.name.clone()].into_iter().chain(details).collect::<Vec<_>>().join(", ")
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolchainInfo {
    pub name: String,
    pub family: Family,
    pub target: Target,
    pub version: Option<Version>,
    pub arch: Option<String>,
    /// By the key that names each in the matrix: `cc`, `cxx`, `fc`, `cuda`.
    pub compilers: BTreeMap<String, PathBuf>,
    pub cuda_version: Option<Version>,
    pub cupti: Option<PathBuf>,
    pub modules: Vec<String>,
    pub required: bool,
    /// Why it cannot be used here, and what to install.
    pub missing: Option<String>,
}

impl ToolchainInfo {
    /// Such as "gcc 12.2.0 for the NVIDIA GPU (sm_80), with CUDA 12.9".
    pub fn summary(&self) -> String {
        if let Some(missing) = &self.missing {
            return format!("not usable: {missing}");
        }
        let version = self.version.as_ref().map_or("of unknown version".to_owned(), Version::to_string);
        let arch = self.arch.as_ref().map(|arch| format!(" ({arch})")).unwrap_or_default();
        let cuda = self
            .cuda_version
            .as_ref()
            .filter(|_| self.family != Family::Nvcc)
            .map(|cuda| format!(", with CUDA {cuda}"));
        format!("{} {version} for the {}{arch}{}", self.family, self.target.device(), cuda.unwrap_or_default())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CaseInfo {
    pub name: String,
    pub description: String,
    pub model: Model,
    pub tags: Vec<String>,
    /// The file that defines it.
    pub file: PathBuf,
    pub sources: Vec<PathBuf>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CellResult {
    pub id: String,
    pub case: String,
    pub toolchain: String,
    pub axes: Axes,
    pub verdict: Verdict,
    pub stage: Option<Stage>,
    pub message: String,
    /// Whether its whole build came from the cache. Its program is always run again.
    pub cached: bool,
    pub trace: Trace,
    /// Whether it is an `error` only because its run ended before it did.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub interrupted: bool,
    /// Where it was judged, in a run that was spread over several machines.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    #[serde(default)]
    pub seconds: f64,
    /// How many times the program was started.
    #[serde(default)]
    pub attempts: u32,
    #[serde(default)]
    pub mismatches: Vec<Mismatch>,
    /// Expectations that the cell's trace source cannot check. They were not met.
    #[serde(default)]
    pub unchecked: Vec<String>,
    /// The rule behind an `xfail` or `xpass`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub known: Option<Known>,
    #[serde(default)]
    pub diagnoses: Vec<Diagnosis>,
    /// Its verdicts in the last of [`Run::earlier`], oldest first.
    #[serde(default)]
    pub history: Vec<Verdict>,
    #[serde(default)]
    pub expected: Expected,
    #[serde(default)]
    pub binaries: Vec<Binary>,
    #[serde(default)]
    pub steps: Vec<StepResult>,
}

impl CellResult {
    /// The verdict with its stage: "fail at link".
    pub fn outcome(&self) -> String {
        match self.stage {
            Some(stage) => format!("{} at {stage}", self.verdict),
            None => self.verdict.to_string(),
        }
    }

    /// As in its id: "link=shared,rdc=rdc".
    pub fn axes_text(&self) -> String {
        self.axes.iter().map(|(axis, value)| format!("{axis}={value}")).collect::<Vec<_>>().join(",")
    }

    /// The files inside the run's folder that it refers to.
    pub fn logs(&self) -> impl Iterator<Item = &str> {
        let outputs = self.steps.iter().flat_map(|step| [&step.stdout.file, &step.stderr.file]);
        outputs.chain([&self.trace.file]).filter_map(Option::as_deref)
    }

    /// The program's step, if it was started.
    pub fn execution(&self) -> Option<&StepResult> {
        self.steps.iter().find(|step| step.kind == StepKind::Run && step.exit.is_some())
    }
}

/// Enough of the case's expectations to reproduce the cell from the stored run alone.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Expected {
    pub exit: u8,
    pub offload: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdout: Option<String>,
    pub tolerance: Tolerance,
    /// The id of the cell that `same_as` chose.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub same_as: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Diagnosis {
    pub id: String,
    /// The line of the log that matched.
    pub line: String,
    pub cause: String,
    pub cure: String,
}

/// An entry that a user adds to the catalogue of diagnoses.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DiagnosisRule {
    pub id: String,
    pub matches: Vec<Pattern>,
    pub cause: String,
    pub cure: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mismatch {
    pub stage: Stage,
    pub check: Check,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    /// Whether the program's failure came with an error message.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_cause: bool,
    /// The output that it is about, for `known` rules to match. The steps store it.
    #[serde(skip)]
    pub printed: Vec<u8>,
}

impl Mismatch {
    pub fn new(stage: Stage, check: Check, message: impl Into<String>) -> Self {
        Self { stage, check, message: message.into(), diff: None, has_cause: false, printed: Vec::new() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    Exit,
    Timeout,
    Product,
    BuildOutput,
    Image,
    Stdout,
    Stderr,
    SameAs,
    Offload,
    Events,
    Order,
    TraceFile,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StepResult {
    pub kind: StepKind,
    pub command: Vec<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: Env,
    /// Sources that offmatrix supplied to the command.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stdin: Option<Stdin>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reuse: Option<Reuse>,
    /// Absent if the step was never reached.
    pub exit: Option<Exit>,
    pub seconds: f64,
    #[serde(default, skip_serializing_if = "Output::is_empty")]
    pub stdout: Output,
    #[serde(default, skip_serializing_if = "Output::is_empty")]
    pub stderr: Output,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reuse {
    Reused,
    /// With the reason.
    Rebuilt(String),
}

impl fmt::Display for Reuse {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Reused => f.write_str("reused from the cache"),
            Self::Rebuilt(reason) => write!(f, "built: {reason}"),
        }
    }
}

impl StepResult {
    pub fn failed(&self) -> bool {
        self.exit.as_ref().is_some_and(|exit| *exit != Exit::SUCCESS)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    Code(i32),
    /// By name, as the numbers differ between systems.
    Signal(String),
    /// The limit, as text.
    TimedOut(String),
    /// The harness could not start the command or see it to its end.
    Fault(String),
}

impl Exit {
    pub const SUCCESS: Self = Self::Code(0);
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exited with status {code}"),
            Self::Signal(signal) => write!(f, "was killed by {signal}"),
            Self::TimedOut(limit) => write!(f, "timed out after {limit}"),
            Self::Fault(fault) => f.write_str(fault),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Output {
    /// All of it if `file` is absent, and otherwise its start and end.
    pub text: String,
    /// How much the command wrote.
    pub bytes: u64,
    /// The exact bytes, up to the output limit, as a path inside the run's folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// Whether the command wrote more than the output limit.
    #[serde(default)]
    pub cut: bool,
}

impl Output {
    pub fn is_empty(&self) -> bool {
        self.bytes == 0
    }
}

/// Runs are stored as JSON, which cannot hold every path.
pub fn storable(path: &Path) -> anyhow::Result<&Path> {
    anyhow::ensure!(path.to_str().is_some(), "the path {} is not UTF-8; rename it, or use another", path.display());
    Ok(path)
}

/// `known` is the newest format of its kind that this program reads.
pub fn check_format(format: u32, known: u32) -> anyhow::Result<()> {
    anyhow::ensure!(
        format <= known,
        "it has format {format}, and this offmatrix reads up to {known}; install a newer one"
    );
    Ok(())
}
