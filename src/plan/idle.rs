//! Finds `known` rules that select nothing. Each is a mistake, or has outlived its cells.

use std::collections::HashSet;

use super::expand::Point;
use crate::config::{KnownRule, Matrix, ToolchainSpec};
use crate::model::{Condition, Selector, counted, listed};
use crate::toolchain::Toolchain;

const LISTED: usize = 10;

pub fn idle_rules(matrix: &Matrix, toolchains: &[Toolchain], points: &[Point]) -> Vec<String> {
    // A toolchain that the filter leaves out was not looked for, and so has no points.
    let unsearched =
        matrix.toolchains.iter().filter(|spec| toolchains.iter().all(|found| found.spec.name != spec.name));
    let unsearched: Vec<_> = unsearched.collect();
    let mut used: HashSet<*const KnownRule> = HashSet::new();
    for point in points {
        for rule in matrix.rules.known.iter().chain(&point.case.rules.known) {
            if !used.contains(&std::ptr::from_ref(rule)) && may_select(&rule.when, point) {
                used.insert(rule);
            }
        }
    }
    let rules = matrix.rules.known.iter().chain(matrix.cases.iter().flat_map(|case| &case.rules.known));
    let is_for =
        |rule: &KnownRule, spec: &ToolchainSpec| rule.when.may_match_toolchain(&spec.name, spec.family, spec.target);
    let idle = rules.filter(|rule| used.insert(*rule) && !unsearched.iter().any(|spec| is_for(rule, spec)));
    // A library of cases brings rules for every compiler, and a list of those would bury the mistakes.
    let (mistaken, foreign): (Vec<_>, Vec<_>) =
        idle.partition(|rule| matrix.toolchains.iter().any(|spec| is_for(rule, spec)));
    let notes = [note(&mistaken, "", LISTED), note(&foreign, " for other toolchains than it has", 1)];
    notes.into_iter().flatten().collect()
}

fn note(rules: &[&KnownRule], kind: &str, at_most: usize) -> Option<String> {
    let places = listed(rules.iter().map(|rule| rule.known.origin.as_str()), at_most);
    let count = counted(rules.len(), "known rule");
    (!rules.is_empty()).then(|| format!("No cell of this matrix is selected by {count}{kind}: {places}"))
}

/// A compiler that is not installed could have any version.
fn may_select(selector: &Selector, point: &Point) -> bool {
    let facts = point.facts();
    let is_open =
        |condition: &Condition| matches!(condition, Condition::Version(_)) && point.toolchain.missing.is_some();
    selector.0.iter().all(|condition| is_open(condition) || condition.holds(&facts))
}
