//! What `run` and `report` both do with a finished run.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::files::shown;
use super::output::{in_github_actions, note, print, print_exactly, screen};
use super::{Failure, harness_fault};
use crate::model::Run;
use crate::report::{self, Digest};
use crate::store::{self, Destination, Runs};

/// Gives the run its folder: `out`, or a new one among `runs`, whose name becomes its id.
pub fn place(mut run: Run, out: Option<&Path>, runs: &Runs) -> Result<(Run, Destination), Failure> {
    let Some(folder) = out else {
        let folder;
        (run.id, folder) = runs.create(&store::new_id()).map_err(harness_fault)?;
        return Ok((run, Destination::claim(&folder).map_err(harness_fault)?));
    };
    Ok((run, Destination::claim(folder)?))
}

pub fn publish(digest: &Digest, destination: &Destination) -> Result<(), Failure> {
    // Each is attempted even if the other fails: the disk may be full, or the terminal gone.
    let written = report::write_all(digest, destination).map_err(harness_fault);
    print(&report::overview(digest, screen())).and(written)?;
    print(&format!("Report: {}\n", shown(&destination.path().join(store::HTML))))?;
    if !in_github_actions() {
        return Ok(());
    }
    if let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY") {
        let file = std::fs::File::options().create(true).append(true).open(path);
        if let Err(error) = file.and_then(|mut file| file.write_all(report::markdown(digest).as_bytes())) {
            note(&format!("note: cannot write the step summary: {error}"));
        }
    }
    let workspace = std::env::var_os("GITHUB_WORKSPACE").map(PathBuf::from).or(std::env::current_dir().ok());
    print_exactly(&report::annotations(digest, &workspace.unwrap_or_default()))
}
