//! A whole, valid configuration. All paths in it are absolute.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;

use crate::model::{
    CaseInfo, DiagnosisRule, Env, Expect, Family, Known, Language, Limits, Model, RunPolicy, Selector, Stdin, Target,
    TraceSource, VersionRange,
};

#[derive(Debug, Default)]
pub struct Matrix {
    pub path: PathBuf,
    /// Of all that its files say but for `[slurm]`, which may change when a run is resumed.
    pub digest: String,
    pub run: RunSettings,
    pub slurm: SlurmSettings,
    pub toolchains: Vec<ToolchainSpec>,
    pub axes: BTreeMap<String, Axis>,
    pub cases: Vec<Case>,
    pub rules: Rules,
    pub diagnoses: Vec<DiagnosisRule>,
}

#[derive(Clone, Debug)]
pub struct RunSettings {
    pub timeout: Duration,
    pub build_timeout: Duration,
    pub limits: Limits,
    pub cache_size: u64,
    pub keep_runs: usize,
    pub env: Env,
    /// Whether the programs are built here for another machine to run. No key sets it.
    pub elsewhere: bool,
}

impl Default for RunSettings {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(60),
            build_timeout: Duration::from_secs(600),
            limits: Limits::default(),
            cache_size: 2_000_000_000,
            keep_runs: 30,
            env: Env::new(),
            elsewhere: false,
        }
    }
}

/// What is absent is left to the cluster's defaults.
#[derive(Clone, Debug, Default)]
pub struct SlurmSettings {
    pub partition: Option<String>,
    pub account: Option<String>,
    pub gpus: Option<String>,
    pub cpus: Option<u32>,
    pub time: Option<Duration>,
    pub tasks: Option<usize>,
    pub max_running: Option<usize>,
    pub args: Vec<String>,
    pub build: BuildSite,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BuildSite {
    #[default]
    Here,
    Nodes,
}

#[derive(Clone, Debug)]
pub struct ToolchainSpec {
    pub name: String,
    pub family: Family,
    pub target: Target,
    /// A bare name is looked up on PATH.
    pub compilers: BTreeMap<Language, PathBuf>,
    pub arch: Option<String>,
    pub modules: Vec<String>,
    pub launcher: Vec<String>,
    pub run: RunPolicy,
    pub required: bool,
    pub trace: Option<TraceSource>,
    pub cupti: Option<PathBuf>,
    /// The switches of a `generic` compiler.
    pub model_flags: BTreeMap<Model, Vec<String>>,
    pub rdc_flags: Option<Vec<String>>,
    pub nordc_flags: Option<Vec<String>>,
    pub settings: Settings,
}

/// What a toolchain, an axis value, a case or an `adjust` rule adds to a cell.
#[derive(Clone, Debug, Default, Hash)]
pub struct Settings {
    pub flags: Vec<String>,
    pub link_flags: Vec<String>,
    pub main_link_flags: Vec<String>,
    pub language_flags: BTreeMap<Language, Vec<String>>,
    pub link_language: Option<Language>,
    pub env: Env,
    pub args: Vec<String>,
    pub vars: BTreeMap<String, String>,
}

impl Settings {
    pub fn add(&mut self, more: &Self) {
        self.flags.extend_from_slice(&more.flags);
        self.link_flags.extend_from_slice(&more.link_flags);
        self.main_link_flags.extend_from_slice(&more.main_link_flags);
        for (language, flags) in &more.language_flags {
            self.language_flags.entry(*language).or_default().extend_from_slice(flags);
        }
        self.link_language = more.link_language.or(self.link_language);
        self.env.extend(more.env.clone());
        self.args.extend_from_slice(&more.args);
        self.vars.extend(more.vars.clone());
    }
}

/// An axis's values in the order written. Those of a built-in axis have empty settings.
pub type Axis = IndexMap<String, Settings>;

#[derive(Clone, Debug)]
pub struct Case {
    pub info: CaseInfo,
    pub build: Build,
    pub languages: Vec<Language>,
    pub has_directive_kernels: bool,
    pub has_cuda_kernels: bool,
    /// These replace the matrix's axes of the same names. An empty one removes the axis.
    pub axes: BTreeMap<String, Axis>,
    pub requires: Vec<String>,
    pub settings: Settings,
    pub stdin: Option<Stdin>,
    pub timeout: Option<Duration>,
    pub exclusive: bool,
    pub expect: Arc<Expect>,
    pub same_as: Option<Selector>,
    pub rules: Arc<Rules>,
}

#[derive(Clone, Debug)]
pub enum Build {
    Sources(Sources),
    /// The user's own commands, and the program that they make.
    Commands {
        commands: Vec<Vec<String>>,
        program: String,
    },
}

#[derive(Clone, Debug)]
pub struct Sources {
    /// Each after those that it needs.
    pub libraries: Vec<Library>,
    pub main: Vec<Source>,
    /// The language in which the program's entry point is written.
    pub entry: Language,
}

#[derive(Clone, Debug)]
pub struct Library {
    /// Absent for the one that the key `library` defines.
    pub name: Option<String>,
    pub sources: Vec<Source>,
    /// Indices of earlier libraries.
    pub needs: Vec<usize>,
}

#[derive(Clone, Debug)]
pub struct Source {
    pub path: PathBuf,
    pub language: Language,
}

#[derive(Debug, Default)]
pub struct Rules {
    pub exclude: Vec<Selector>,
    pub adjust: Vec<Adjust>,
    pub known: Vec<KnownRule>,
}

#[derive(Debug)]
pub struct Adjust {
    pub when: Selector,
    pub settings: Settings,
    pub expect: Option<Expect>,
}

#[derive(Debug)]
pub struct KnownRule {
    pub when: Selector,
    pub known: Known,
    /// Outside these versions the rule is not strict.
    pub strict_versions: Option<VersionRange>,
}
