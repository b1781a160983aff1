//! A run's failures as `known` rules, each as narrow as the cells that it is made from.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use toml::Value;

use crate::judge::independent;
use crate::model::{CellResult, Check, Mismatch, Run, Stage};
use crate::report::stable_parts;

#[derive(PartialEq, Eq, Hash)]
struct Failure<'a> {
    toolchain: &'a str,
    stage: Stage,
    pattern: String,
    reason: String,
}

type Selector<'a> = BTreeMap<&'a str, BTreeSet<&'a str>>;

/// The rules as TOML, and the number of cells that they cover.
pub fn known_rules(run: &Run) -> (String, usize) {
    let failed: Vec<_> = run.cells.iter().filter(|cell| cell.verdict.is_failure()).collect();
    let mut groups: IndexMap<Failure, Vec<&CellResult>> = IndexMap::new();
    for cell in &failed {
        for mismatch in independent(&cell.mismatches, cell.mismatches.first().is_some_and(|first| first.has_cause)) {
            let cells = groups.entry(failure(cell, mismatch)).or_default();
            if cells.last().is_none_or(|last| last.id != cell.id) {
                cells.push(cell);
            }
        }
    }

    let mut text =
        "# Expected failures, written by `offmatrix adopt`. Review each rule, and give it its real reason.\n"
            .to_owned();
    for (failure, cells) in groups {
        let version = run.toolchain(failure.toolchain).and_then(|toolchain| toolchain.version.as_ref());
        for selector in selectors(&cells) {
            text += &format!("\n[[known]]\nwhen.toolchain = {}\n", Value::from(failure.toolchain));
            for (key, values) in selector {
                text += &format!("when.{} = {}\n", toml_edit::Key::new(key), list(&values));
            }
            text += &format!(
                "stage = \"{}\"\nmatches = {}\nreason = {}\n",
                failure.stage,
                Value::from(&*failure.pattern),
                Value::from(&*failure.reason)
            );
            text.extend(version.map(|version| format!("strict = \"{}\"\n", version.major())));
        }
    }
    (text, failed.len())
}

fn failure<'a>(cell: &'a CellResult, mismatch: &Mismatch) -> Failure<'a> {
    let (message, cut) =
        mismatch.message.strip_suffix('…').map_or((&*mismatch.message, false), |message| (message, true));
    let escape = |part: &str| regex::escape(part).replace("\\-", "-").replace("\\#", "#").replace("\\&", "&");
    let pattern = match mismatch.check {
        Check::Timeout => "timed out".to_owned(),
        // Anchored, so that "status 1" does not also accept "status 13".
        _ => format!(
            "^{}{}",
            stable_parts(message, Some(mismatch.stage)).map(escape).collect::<Vec<_>>().join(".*"),
            if cut { "" } else { "$" }
        ),
    };
    let diagnosis = cell.diagnoses.first().filter(|_| Some(mismatch.stage) == cell.stage);
    let reason = format!("Not reviewed yet. {}", diagnosis.map_or(&mismatch.message, |diagnosis| &diagnosis.cause));
    Failure { toolchain: &cell.toolchain, stage: mismatch.stage, pattern, reason }
}

/// One selector if it selects exactly these cells, and otherwise one for each combination of axes.
fn selectors<'a>(cells: &[&'a CellResult]) -> Vec<Selector<'a>> {
    let covering = |cells: &[&'a CellResult]| {
        let mut selector = Selector::new();
        for cell in cells {
            selector.entry("case").or_default().insert(&cell.case);
            cell.axes.iter().for_each(|(axis, value)| _ = selector.entry(axis).or_default().insert(value));
        }
        selector
    };
    let whole = covering(cells);
    let same_axes = cells.iter().all(|cell| cell.axes.len() + 1 == whole.len());
    if same_axes
        && whole.values().try_fold(1_usize, |count, values| count.checked_mul(values.len())) == Some(cells.len())
    {
        return vec![whole];
    }
    let mut by_axes: IndexMap<_, Vec<&CellResult>> = IndexMap::new();
    cells.iter().for_each(|cell| by_axes.entry(&cell.axes).or_default().push(cell));
    by_axes.values().map(|cells| covering(cells)).collect()
}

/// Long lists get a line for each item, so that a fixed test is a one-line change.
fn list(values: &BTreeSet<&str>) -> String {
    let quoted: Vec<String> = values.iter().map(|value| Value::from(*value).to_string()).collect();
    match &quoted[..] {
        [only] => only.clone(),
        _ if quoted.concat().len() < 60 => format!("[{}]", quoted.join(", ")),
        _ => format!("[\n  {},\n]", quoted.join(",\n  ")),
    }
}
