use std::io::{BufRead, Read};
use std::path::PathBuf;

use anyhow::Context;

use super::files::open_input;
use super::output::{Format, print, print_json, screen};
use super::selection::MatrixFile;
use super::{Outcome, Status};
use crate::diagnose::Diagnoser;
use crate::report;

const BLOCK_BYTES: u64 = 1024 * 1024;

/// Diagnose a build or run log from anywhere: its cause and its cure
#[derive(clap::Args)]
#[command(
    after_help = "The matrix's own [diagnoses] are used too, if there is one.\n\nExample:\n  make 2>&1 | offmatrix explain -"
)]
pub struct Args {
    /// The log; - is stdin
    file: PathBuf,
    #[command(flatten)]
    matrix: MatrixFile,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn explain(args: &Args) -> Outcome {
    let own = args.matrix.diagnoses()?;
    let (mut input, mut diagnoser) = (open_input(&args.file)?, Diagnoser::new(&own));
    let mut block = Vec::new();
    loop {
        block.clear();
        let read = input.by_ref().take(BLOCK_BYTES).read_to_end(&mut block);
        let read = read.and_then(|_| input.by_ref().take(BLOCK_BYTES).read_until(b'\n', &mut block));
        read.with_context(|| format!("cannot read {}", args.file.display()))?;
        if block.is_empty() {
            break;
        }
        diagnoser.read(&block);
    }

    let found = diagnoser.finish();
    match args.format {
        Format::Json => print_json(&serde_json::json!({ "diagnoses": found }))?,
        Format::Text if found.is_empty() => print("No known failure was found in this log.\n")?,
        Format::Text => print(&report::diagnoses(&found, screen()))?,
    }
    Ok(Status::AsExpected)
}
