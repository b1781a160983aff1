use super::files::shown;
use super::output::{print, screen};
use super::selection::{RunFolder, Selection};
use super::{Outcome, Status, harness_fault};
use crate::amend::{Blessing, blessings};
use crate::report::Page;

/// Take a stored run's output and traces as the expected ones
#[derive(clap::Args)]
#[command(after_help = "\
It shows each change. It refuses an expectation if one of its cells crashed or ran on the host, or
if its cells disagree; narrow the selection to those that you trust.

Examples:
  offmatrix bless --dry-run
  offmatrix bless stencil --only toolchain=gcc-host")]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    run: RunFolder,
    /// Show the changes, but write nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn bless(args: &Args) -> Outcome {
    let (run, folder) = args.run.open(&args.selection.matrix)?;
    let plan = args.selection.plan_only()?.plan;
    let blessings = blessings(&plan, &run, &folder);
    if !args.dry_run {
        Blessing::apply(&blessings).map_err(harness_fault)?;
    }

    let mut page = Page::new(screen());
    for blessing in &blessings {
        match &blessing.change {
            Ok((_, diff)) => {
                let verb = if args.dry_run { "Would change" } else { "Changed" };
                page.heading(&format!("{verb} the {} in {}", blessing.subject, shown(blessing.file())));
                page.diff("  ", diff);
            }
            Err(reason) => {
                page.heading(&format!("Refused the {}", blessing.subject));
                page.line("  ", reason);
            }
        }
    }
    if blessings.is_empty() {
        page.line("", "Nothing to change: no cell that ran differs from an exact text or a trace file.");
    }
    print(&page.finish())?;
    Ok(if blessings.iter().all(|blessing| blessing.change.is_ok()) { Status::AsExpected } else { Status::Failed })
}
