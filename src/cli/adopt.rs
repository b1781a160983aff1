use std::path::PathBuf;

use super::files::{create_new, shown};
use super::output::{note, print};
use super::selection::StoredRun;
use super::{Outcome, Status};
use crate::amend::known_rules;
use crate::model::{Verdict, counted};

/// Turn a stored run's failures into narrow `known` rules, to review and commit
#[derive(clap::Args)]
#[command(after_help = "Example:\n  offmatrix adopt --out known.toml    then add \"known.toml\" to `include`")]
pub struct Args {
    /// A new file for the rules [default: stdout]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    stored: StoredRun,
}

pub fn adopt(args: &Args) -> Outcome {
    let (run, _) = args.stored.open()?;
    let left = run.cells.iter().filter(|cell| matches!(cell.verdict, Verdict::Error | Verdict::Xpass)).count();
    if left > 0 {
        note(&format!("note: no rule can excuse the {} with `error` or `xpass`", counted(left, "cell")));
    }
    match (known_rules(&run), &args.out) {
        ((_, 0), _) => note("No cell of that run failed."),
        ((rules, _), None) => print(&rules)?,
        ((rules, cells), Some(path)) => {
            create_new(path, rules.as_bytes())?;
            print(&format!(
                "Wrote rules for {} to {}. Review them, and add the file to the matrix's `include`.\n",
                counted(cells, "cell"),
                shown(path)
            ))?;
        }
    }
    Ok(Status::AsExpected)
}
