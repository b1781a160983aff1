//! The command line: one file for each command, and for each step that several share. Wiring and exit codes.

mod adopt;
mod baseline;
mod bless;
mod building;
mod bundle;
mod clean;
mod describe;
mod diff;
mod doctor;
mod explain;
mod failed;
mod files;
mod init;
mod list;
mod output;
mod planning;
mod progress;
mod publish;
mod report;
mod repro;
mod resume;
mod run;
mod scratch;
mod selection;
mod session;
mod show;
mod signals;
mod site;
mod submit;
mod task;
mod trace;
mod trial;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{Parser, Subcommand};

use crate::cluster::slurm::TASK_COMMAND;
use crate::{process, store};

/// Builds GPU offload programs every way, runs them, and proves where they ran.
#[derive(Parser)]
#[command(version, max_term_width = 100, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "\
Examples:
  offmatrix try main.c kernels.c     find out how these must be built
  offmatrix init                     write a matrix for this machine
  offmatrix run                      run the nearest matrix.toml
  offmatrix run --only family=gcc    run a part of it
  offmatrix show CELL                see one cell's commands, output and trace

Exit status:
  0  all as expected        2  bad usage or configuration
  1  a cell failed          3  something could not be judged, or every cell was skipped
  128+N  ended by signal N";

#[derive(Subcommand)]
enum Command {
    Try(trial::Args),
    Init(init::Args),
    Doctor(doctor::Args),
    Run(run::Args),
    List(list::Args),
    Show(show::Args),
    Report(report::Args),
    Diff(diff::Args),
    Repro(repro::Args),
    Bless(bless::Args),
    Adopt(adopt::Args),
    Trace(trace::Args),
    Explain(explain::Args),
    Bundle(bundle::Args),
    Clean(clean::Args),
    /// Print the JSON Schema of matrix.toml, for editors
    #[command(after_help = "Example:\n  offmatrix schema > matrix.schema.json")]
    Schema,
    Completions(describe::Completions),
    /// Print the manual page
    #[command(after_help = "Example:\n  offmatrix man | man -l -")]
    Man,
    #[command(hide = true, name = TASK_COMMAND)]
    Task(task::Args),
    #[command(hide = true, name = process::GUARD_COMMAND)]
    Guard,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Status {
    AsExpected,
    Failed,
    BadUsage,
    CannotJudge,
    Signalled(u8),
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(match status {
            Status::AsExpected => 0,
            Status::Failed => 1,
            Status::BadUsage => 2,
            Status::CannotJudge => 3,
            Status::Signalled(signal) => 128 + signal,
        })
    }
}

/// An error is the user's to mend, unless it is marked as the harness's own with [`harness_fault`].
struct Failure(Status, anyhow::Error);

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(Status::BadUsage, error.into())
    }
}

fn harness_fault(error: impl Into<anyhow::Error>) -> Failure {
    Failure(Status::CannotJudge, error.into())
}

/// Parses a word of one of the fixed vocabularies.
fn word<T: std::str::FromStr + strum::VariantNames>(text: &str) -> Result<T, String> {
    text.to_lowercase().parse().map_err(|_| crate::model::suggestion(text, T::VARIANTS))
}

/// Parses every argument that may name a stored run.
fn run_path() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().map(|path| store::pinned(&path))
}

type Outcome = Result<Status, Failure>;

/// Runs the `offmatrix` command with this process's arguments.
pub fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Run(args) => run::run(&args),
        Command::List(args) => list::list(&args),
        Command::Show(args) => show::show(&args),
        Command::Report(args) => report::report(&args),
        Command::Diff(args) => diff::diff(&args),
        Command::Explain(args) => explain::explain(&args),
        Command::Repro(args) => repro::repro(&args),
        Command::Try(args) => trial::trial(&args),
        Command::Init(args) => init::init(&args),
        Command::Doctor(args) => doctor::doctor(&args),
        Command::Bless(args) => bless::bless(&args),
        Command::Adopt(args) => adopt::adopt(&args),
        Command::Clean(args) => clean::clean(&args),
        Command::Schema => describe::schema(),
        Command::Completions(args) => describe::completions(&args),
        Command::Man => describe::man(),
        Command::Trace(args) => trace::trace(&args),
        Command::Bundle(args) => bundle::bundle(&args),
        Command::Task(args) => task::task(&args),
        Command::Guard => {
            process::guard();
            Ok(Status::AsExpected)
        }
    };
    process::dismiss_guard();
    ExitCode::from(outcome.unwrap_or_else(|Failure(status, error)| {
        output::note(&format!("offmatrix: {error:#}"));
        status
    }))
}
