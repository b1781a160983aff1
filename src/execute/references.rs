//! The outputs with which `same_as` compares, also from cells that ended in an earlier start of the run.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use crate::model::{CellResult, Plan};
use crate::store::whole_output;

/// What a cell printed for `same_as`, or why that cannot be used.
pub type ReferenceOutput = Result<Vec<u8>, String>;

pub fn as_reference(result: &CellResult, stdout: Option<Vec<u8>>) -> ReferenceOutput {
    if !result.verdict.is_success() {
        return Err(format!("{} is {}", result.id, result.outcome()));
    }
    stdout.ok_or_else(|| format!("the output of {} was cut off", result.id))
}

/// The outputs that the chosen cells need from `results`, whose logs are in `folder`.
pub fn earlier_outputs(
    plan: &Plan,
    chosen: &[usize],
    results: &[CellResult],
    folder: &Path,
) -> BTreeMap<String, ReferenceOutput> {
    needed(plan, chosen, results).filter_map(|result| Some((result.id.clone(), stored(result, folder)?))).collect()
}

/// The ids of those that [`earlier_outputs`] cannot give, and which must be run again.
pub fn lost_references(plan: &Plan, chosen: &[usize], results: &[CellResult], folder: &Path) -> HashSet<String> {
    let lost = needed(plan, chosen, results).filter(|result| stored(result, folder).is_none());
    lost.map(|result| result.id.clone()).collect()
}

fn needed<'a>(plan: &'a Plan, chosen: &[usize], results: &'a [CellResult]) -> impl Iterator<Item = &'a CellResult> {
    let references = chosen.iter().filter_map(|index| plan.cells[*index].referenced());
    let ids: HashSet<&str> =
        references.filter(|index| chosen.binary_search(index).is_err()).map(|index| &*plan.cells[index].id).collect();
    results.iter().filter(move |result| ids.contains(&*result.id))
}

/// `None` if its log is masked or gone.
fn stored(result: &CellResult, folder: &Path) -> Option<ReferenceOutput> {
    let stdout = result.execution().and_then(|step| whole_output(folder, &step.stdout));
    let is_lost =
        stdout.is_none() && result.verdict.is_success() && result.execution().is_some_and(|step| !step.stdout.cut);
    (!is_lost).then(|| as_reference(result, stdout))
}
