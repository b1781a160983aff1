//! The file format as users write it. The doc comments are the descriptions in the JSON Schema.
//!
//! A required key is an `Option` all the same: `conform` reports it, and loading goes on without it.

use std::sync::LazyLock;

use indexmap::IndexMap;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Deserialize;

use super::BuildSite;
use super::shapes::{At, AxisEntry, Flags, Folder, Name, SelectorTable, Size, Table, Text, Time, Variables, Words};
use crate::model::{
    CountRange, EventPattern, Evidence, Family, Glob, Model, Pattern, RunPolicy, Stage, Target, TraceSource,
    VersionRange,
};

pub static SCHEMA: LazyLock<serde_json::Value> = LazyLock::new(|| {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<File>().to_value()
});

/// An offmatrix matrix, or a file that one includes.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(title = "offmatrix matrix")]
pub struct File {
    /// More files of this format: paths or globs, relative to this file.
    pub include: Vec<Name>,
    pub run: RunTable,
    pub slurm: SlurmTable,
    /// Compilers and an offload target, by name.
    pub toolchains: Table<ToolchainTable>,
    /// The ways in which builds vary: link, rdc, main_linker, library_linker, or your own.
    pub axes: Table<AxisEntry>,
    /// Programs and what they must do, by name.
    pub cases: Table<CaseTable>,
    /// Cells to leave out.
    pub exclude: Vec<At<SelectorTable>>,
    pub adjust: Vec<AdjustTable>,
    pub known: Vec<At<KnownTable>>,
    /// Your own entries for the catalogue of diagnoses, by name.
    pub diagnoses: Table<DiagnosisTable>,
}

/// Settings for the whole run.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RunTable {
    /// The limit for each program. Default: 60s.
    pub timeout: Option<Time>,
    /// The limit for each build command. Default: 10m.
    pub build_timeout: Option<Time>,
    /// Programs at once on each GPU. Default: 1.
    #[schemars(range(min = 1, max = 1024))]
    pub gpu_slots: Option<u32>,
    /// How often a program that fails is run again. Default: 0.
    #[schemars(range(max = 100))]
    pub retries: Option<u32>,
    /// Bytes kept of each output stream. Default: 4194304.
    #[schemars(range(min = 1024, max = 1073741824))]
    pub output_limit: Option<usize>,
    /// The size of the build cache, such as "500 MB". Default: 2 GB.
    pub cache_size: Option<Size>,
    /// How many runs stay in reports/. Default: 30.
    #[schemars(range(min = 1))]
    pub keep_runs: Option<usize>,
    /// Environment variables for every program.
    pub env: Variables,
}

/// How `run --slurm` uses the cluster.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SlurmTable {
    pub partition: Option<Text>,
    pub account: Option<Text>,
    /// For each task: a number, or a type and a number such as "a100:1".
    pub gpus: Option<Text>,
    /// Cores for each task.
    #[schemars(range(min = 1))]
    pub cpus: Option<u32>,
    /// The limit for each task, such as "30m" or "1:30:00".
    pub time: Option<Time>,
    /// How many tasks the job array has at most. Default: 8.
    #[schemars(range(min = 1, max = 1000))]
    pub tasks: Option<usize>,
    /// How many of them may run at once. Default: all.
    #[schemars(range(min = 1))]
    pub max_running: Option<usize>,
    /// More arguments for sbatch.
    pub args: Option<Words>,
    /// Where cells are built. Default: here, which is the submitting machine.
    pub build: Option<BuildSite>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("required" = ["family", "target"]))]
pub struct ToolchainTable {
    pub family: Option<Family>,
    /// Where offloaded code runs.
    pub target: Option<At<Target>>,
    /// The C compiler. Default: the best of the family that is installed.
    pub cc: Option<Name>,
    /// The C++ compiler.
    pub cxx: Option<Name>,
    /// The Fortran compiler.
    pub fc: Option<Name>,
    /// The nvcc for .cu sources.
    pub cuda: Option<Name>,
    /// Such as sm_80 or gfx90a. Default: that of the GPU present.
    pub arch: Option<Name>,
    /// Environment modules to load first.
    pub modules: Words,
    /// The prefix of the run command, such as ["mpirun", "-n", "2"].
    pub launcher: Words,
    /// Whether programs are run. Default: auto, which is when the device is present.
    pub run: Option<RunPolicy>,
    /// Whether its absence is an error rather than a skip.
    pub required: bool,
    /// The source of evidence. Default: the best available.
    pub trace: Option<At<TraceSource>>,
    /// The path of libcupti.so, if it is not beside nvcc.
    pub cupti: Option<Name>,
    /// For the family generic: the flags that turn OpenACC on.
    pub openacc_flags: Option<At<Flags>>,
    /// For the family generic: the flags that turn OpenMP offloading on.
    pub openmp_flags: Option<At<Flags>>,
    /// For the family generic: the flags for rdc=rdc.
    pub rdc_flags: Option<At<Flags>>,
    /// For the family generic: the flags for rdc=nordc.
    pub nordc_flags: Option<At<Flags>>,
    #[serde(flatten)]
    pub settings: SettingsTable,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SettingsTable {
    /// Given to compile and link.
    pub flags: Flags,
    /// Given to the link alone, after the objects.
    pub link_flags: Flags,
    /// Given to the link of `main` alone, and not to that of a library.
    pub main_link_flags: Flags,
    /// Given when compiling C.
    pub c_flags: Flags,
    /// Given when compiling C++.
    pub cxx_flags: Flags,
    /// Given when compiling Fortran and CUDA Fortran.
    pub fortran_flags: Flags,
    /// Given to nvcc when compiling .cu sources.
    pub cuda_flags: Flags,
    /// Folders to search for headers, relative to this file.
    pub include_dirs: Vec<Folder>,
    /// Whose driver links. Default: chosen from the sources.
    pub link_language: Option<LinkLanguage>,
    /// Environment variables for the program; a toolchain's reach its compilers too.
    pub env: Variables,
    /// The program's arguments.
    pub args: Words,
    /// Values for {NAME} in the commands of `build`.
    pub vars: Variables,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LinkLanguage {
    C,
    #[serde(rename = "c++")]
    Cxx,
    Fortran,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CaseTable {
    /// What it tests, and why a user cares.
    pub description: String,
    /// Default: what the sources use.
    pub model: Option<Model>,
    /// The sources of a library, compiled in this order.
    pub library: Vec<Name>,
    /// Several libraries, by name.
    pub libraries: Table<LibraryTable>,
    /// The sources of the program.
    pub main: Option<At<Vec<Name>>>,
    /// Globs of one-file programs; each becomes the case CASE/STEM.
    pub each: Option<At<Vec<Name>>>,
    /// Commands that replace the built-in recipe.
    pub build: Option<At<Vec<At<Words>>>>,
    /// The program that `build` makes.
    pub program: Option<Name>,
    /// Programs that must be on PATH; without them the case is skipped.
    pub requires: Vec<String>,
    pub tags: Vec<Name>,
    /// Replaces the matrix's values of these axes, or adds axes.
    pub axes: Table<AxisEntry>,
    /// Cells to leave out.
    pub exclude: Vec<At<SelectorTable>>,
    /// Text for the program's standard input.
    pub stdin: Option<String>,
    /// A file for the program's standard input.
    pub stdin_file: Option<Name>,
    /// The limit for the program.
    pub timeout: Option<Time>,
    /// Whether it needs the GPU to itself.
    pub exclusive: bool,
    pub expect: ExpectTable,
    pub adjust: Vec<AdjustTable>,
    pub known: Vec<At<KnownTable>>,
    #[serde(flatten)]
    pub settings: SettingsTable,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("required" = ["sources"]))]
pub struct LibraryTable {
    /// Compiled in this order.
    #[schemars(length(min = 1))]
    pub sources: Vec<Name>,
    /// The libraries that it uses.
    pub needs: Vec<Name>,
}

/// What the program must do.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ExpectTable {
    /// The exit status. Default: 0.
    pub exit: Option<u8>,
    /// An exit status by which the program skips itself.
    pub skip_exit: Option<At<u8>>,
    pub stdout: Option<Name>,
    pub stdout_file: Option<Name>,
    /// Regular expressions that must all match.
    pub stdout_matches: Vec<Pattern>,
    /// Regular expressions that must not match.
    pub stdout_forbids: Vec<Pattern>,
    pub stderr: Option<Name>,
    pub stderr_file: Option<Name>,
    /// Regular expressions that must all match.
    pub stderr_matches: Vec<Pattern>,
    /// Regular expressions that must not match.
    pub stderr_forbids: Vec<Pattern>,
    /// Selects the cell of this case whose stdout must be equalled.
    pub same_as: Option<At<SelectorTable>>,
    /// Relative, for the numbers in the output.
    #[schemars(range(min = 0, max = 1))]
    pub tolerance: Option<f64>,
    /// For numbers near zero.
    #[schemars(range(min = 0))]
    pub absolute_tolerance: Option<f64>,
    /// Regular expressions that the build's output must match.
    pub build_matches: Vec<Pattern>,
    /// Regular expressions that the build's output must not match.
    pub build_forbids: Vec<Pattern>,
    /// Whether a kernel must run on the device. Default: true, unless target is host or model is none.
    pub offload: Option<bool>,
    pub launches: Option<CountRange>,
    pub uploads: Option<CountRange>,
    pub downloads: Option<CountRange>,
    pub bytes_up: Option<CountRange>,
    pub bytes_down: Option<CountRange>,
    /// Counts and bytes by kind and name, such as "upload x" = 1.
    #[schemars(extend("propertyNames" = { "format": "event" }))]
    pub events: IndexMap<String, EventEntry>,
    /// Events that must occur in this order.
    pub order: Vec<EventPattern>,
    /// A file with the whole normalised trace.
    pub trace_file: Option<Name>,
    pub ignore: Option<IgnoreTable>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum EventEntry {
    Count(CountRange),
    Measures { count: Option<CountRange>, bytes: Option<CountRange> },
}

/// Transfers that trace expectations do not count.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct IgnoreTable {
    /// Those that the runtime names as its own, such as array descriptors.
    pub bookkeeping: bool,
    /// Globs of variable names.
    pub variables: Vec<Glob>,
    /// Those of fewer bytes than this.
    pub smaller_than: Option<u64>,
}

/// Settings and expectations for some cells only.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("required" = ["when"]))]
pub struct AdjustTable {
    pub when: SelectorTable,
    pub expect: Option<ExpectTable>,
    #[serde(flatten)]
    pub settings: SettingsTable,
}

/// An expected failure.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("required" = ["stage", "matches", "reason"]))]
pub struct KnownTable {
    /// The cells that it applies to. Default: all.
    pub when: SelectorTable,
    pub stage: Option<Stage>,
    /// A regular expression over what that stage printed and the cell's message.
    pub matches: Option<At<Pattern>>,
    pub reason: Option<At<Text>>,
    /// Whether passing fails the run: true (the default), false, or the versions for which it does.
    pub strict: Option<Strict>,
    /// Whether the failure was measured (the default), reported by others, or only inferred.
    pub evidence: Option<Evidence>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Strict {
    Always(bool),
    For(VersionRange),
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("required" = ["matches", "cause", "cure"]))]
pub struct DiagnosisTable {
    /// Regular expressions, of which any may match a line of the log.
    #[schemars(length(min = 1))]
    pub matches: Vec<Pattern>,
    pub cause: String,
    pub cure: String,
}
