//! What `run` and `report` both do with a finished run.

use std::io::Write;
use std::path::PathBuf;

use super::output::{in_github_actions, note, print, print_exactly, shown};
use super::{Failure, harness_fault};
use crate::model::Run;
use crate::report::{self, Digest};
use crate::store::{self, Destination};

pub fn compare_with(run: &mut Run, baseline: &Run) {
    run.comparison = Some(report::compare(baseline, run));
    report::inherit_history(run, baseline);
}

pub fn publish(digest: &Digest, destination: &Destination) -> Result<(), Failure> {
    report::write_all(digest, destination).map_err(harness_fault)?;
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
