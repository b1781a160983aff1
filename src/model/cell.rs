//! The plan: cells, and the commands that build and run them. Bundles store it, so its names are fixed.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    Axes, CaseInfo, DiagnosisRule, Env, Expect, Known, Model, PlanId, RunPolicy, StepKind, Target, ToolchainInfo,
    TraceSource,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    pub id: PlanId,
    pub matrix: PathBuf,
    pub limits: Limits,
    pub diagnoses: Vec<DiagnosisRule>,
    /// What the user should know, though it fails nothing.
    pub notes: Vec<String>,
    pub toolchains: Vec<ToolchainInfo>,
    pub cases: Vec<CaseInfo>,
    /// Every distinct build step once, each after its inputs.
    pub steps: Vec<Step>,
    pub cells: Vec<Cell>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Limits {
    pub gpu_slots: u32,
    pub retries: u32,
    pub output_limit: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { gpu_slots: 1, retries: 0, output_limit: 4 * 1024 * 1024 }
    }
}

/// An index into [`Plan::steps`].
pub type StepId = usize;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cell {
    pub id: String,
    pub case: String,
    pub toolchain: String,
    pub axes: Axes,
    /// The defaults of the built-in axes that apply but are not in the matrix.
    pub implied_axes: Axes,
    /// Cells with the same number share builds or a reference, and so stay in one shard.
    pub group: usize,
    pub target: Target,
    pub model: Model,
    /// Many cells share one, so a bundle stores them apart.
    #[serde(skip)]
    pub expect: Arc<Expect>,
    pub known: Vec<Known>,
    pub reference: Option<Reference>,
    pub recipe: Result<Recipe, Obstacle>,
}

impl Cell {
    /// The index of the cell whose output it is compared with.
    pub fn referenced(&self) -> Option<usize> {
        if let Some(Reference::Cell(index)) = self.reference { Some(index) } else { None }
    }

    pub fn must_offload(&self) -> bool {
        self.expect.offload.unwrap_or(self.target != Target::Host && self.model != Model::None)
    }
}

/// The cell whose output `same_as` asks for.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reference {
    /// An index into [`Plan::cells`].
    Cell(usize),
    Itself,
    /// The selector matches no cell on this machine.
    Missing,
}

/// Why a cell cannot be built.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Obstacle {
    /// This toolchain can never build this case.
    Unsupported(String),
    /// Something is not installed.
    Missing(String),
    /// Something is not installed, and the toolchain is `required`.
    Required(String),
}

impl Obstacle {
    pub fn reason(&self) -> &str {
        let (Self::Unsupported(reason) | Self::Missing(reason) | Self::Required(reason)) = self;
        reason
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recipe {
    /// In the order in which a person would type them.
    pub build: Vec<StepId>,
    pub run: Step,
    /// Where Python stands in the run's command, and the name of one that would do on another machine.
    pub python: Option<(usize, String)>,
    /// Programs that it needs beside those in its command.
    pub requires: Vec<String>,
    pub policy: RunPolicy,
    /// Why the machine that a bundle came to cannot run it.
    #[serde(skip)]
    pub hindrance: Option<Obstacle>,
    pub exclusive: bool,
    pub stdin: Option<Stdin>,
    pub tracing: Tracing,
    /// Whether the sources hold a compute construct, as opposed to data directives alone.
    pub has_directive_kernels: bool,
    pub has_cuda_kernels: bool,
    /// Whether `inspect` knows every form in which this toolchain embeds device code.
    pub images_understood: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stdin {
    Text(String),
    File(PathBuf),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tracing {
    /// The runtime prints its events on stderr.
    Runtime(TraceSource),
    /// A probe, built by this step, writes them to a file.
    Cupti { probe: StepId, library: PathBuf },
    /// There is no source of evidence, for this reason.
    Unavailable(String),
}

impl Tracing {
    pub fn source(&self) -> Option<TraceSource> {
        match self {
            Self::Runtime(source) => Some(*source),
            Self::Cupti { .. } => Some(TraceSource::Cupti),
            Self::Unavailable(_) => None,
        }
    }
}

/// One command. It names products by bare file names, as if the whole cell were built in one folder.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Step {
    pub kind: StepKind,
    pub command: Vec<String>,
    pub env: Env,
    /// Folders to put ahead of those that a variable already lists, which are never stored.
    pub search_first: Env,
    /// What loading the toolchain's modules changed. It may hold anything, so it is never stored.
    #[serde(skip)]
    pub module_env: Arc<BTreeMap<String, Option<String>>>,
    pub place: Place,
    pub inputs: Vec<StepId>,
    /// Sources that offmatrix supplies, by file name.
    pub files: BTreeMap<String, String>,
    /// The file that the command must make.
    pub product: Option<String>,
    pub timeout: Duration,
}

impl Step {
    /// Its variables as reports show them.
    pub fn shown_env(&self) -> Env {
        self.search_first.clone().into_iter().chain(self.env.clone()).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    /// A new folder that holds only the products of its inputs, so cells can share the step.
    Apart,
    /// The folder of this name, in which all commands of a case's own build run.
    Own(String),
}
