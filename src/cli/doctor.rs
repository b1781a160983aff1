use std::path::PathBuf;

use anyhow::Context;

use super::building::Jobs;
use super::output::{Format, print, print_json, screen};
use super::scratch::Scratch;
use super::{Outcome, Status, harness_fault};
use crate::model::Verdict;
use crate::report::{Checkup, Examined};
use crate::{config, draft, toolchain};

/// Find this machine's compilers and GPUs, and prove each toolchain with a small program
#[derive(clap::Args)]
#[command(
    after_help = "The status is 1 if a toolchain is installed and does not work.\n\nExamples:\n  offmatrix doctor\n  offmatrix doctor -m site.toml"
)]
pub struct Args {
    /// Examine this file's toolchains [default: all that can be found]
    #[arg(short, long, value_name = "FILE")]
    matrix: Option<PathBuf>,
    #[command(flatten)]
    jobs: Jobs,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn doctor(args: &Args) -> Outcome {
    let scratch = Scratch::new()?;
    draft::PROBES
        .extract(scratch.path())
        .context("cannot write in the temporary folder; set TMPDIR")
        .map_err(harness_fault)?;
    let text = format!("include = [\"probes.toml\"]\n{}", draft::standard_toolchains());
    let mut matrix = config::load_text(&scratch.path().join("matrix.toml"), text)?;
    if let Some(path) = &args.matrix {
        let own = config::load(path)?;
        (matrix.toolchains, matrix.run, matrix.diagnoses) = (own.toolchains, own.run, own.diagnoses);
    }

    let finished = scratch.run(matrix, None, &args.jobs)?;
    let run = &finished.run;
    let traps =
        |name: &str| finished.toolchains.iter().find(|toolchain| toolchain.spec.name == name).map(toolchain::traps);
    let checkup = Checkup {
        machine: &run.machine,
        compilers: toolchain::installed_compilers(),
        toolchains: run
            .toolchains
            .iter()
            .map(|info| Examined::new(run, info, traps(&info.name).unwrap_or_default()))
            .collect(),
        warnings: toolchain::environment_traps(&run.machine),
    };
    match args.format {
        Format::Json => print_json(&checkup)?,
        Format::Text => print(&checkup.text(screen()))?,
    }
    Ok(finished.signalled.unwrap_or(match run.cells.iter().map(|cell| cell.verdict).min() {
        Some(Verdict::Error | Verdict::Skipped) | None => Status::CannotJudge,
        Some(worst) if worst.is_unexpected() => Status::Failed,
        Some(_) => Status::AsExpected,
    }))
}
