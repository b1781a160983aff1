//! The analysis that every format shows: what changed, what fails, which axis is to blame, what works.

use std::collections::{BTreeMap, HashSet};

use indexmap::IndexMap;

use super::blame::{nearest, separate};
use super::changes::stable_message;
use crate::model::{CellResult, Change, ChangeKind, Run, Stage, Verdict, counted};

pub struct Digest<'a> {
    pub run: &'a Run,
    /// The one thing to know about the run.
    pub lead: String,
    pub counts: BTreeMap<Verdict, usize>,
    pub changes: Vec<ChangeGroup<'a>>,
    /// Those with a newly failing cell first.
    pub unexpected: Vec<Finding<'a>>,
    pub known: Vec<Finding<'a>>,
    /// Why some cells are not plain passes: skipped, not run, flaky, or not fully checked.
    pub notes: Vec<String>,
}

/// Cells of one case that fail for one cause.
pub struct Finding<'a> {
    /// Never empty; the first stands for all.
    pub cells: Vec<&'a CellResult>,
    /// Such as "fails when link=shared".
    pub blame: String,
    /// The nearest good cell, and such as "passes with link=static".
    pub alternative: Option<(&'a CellResult, String)>,
    pub is_new: bool,
}

impl<'a> Finding<'a> {
    pub fn first(&self) -> &'a CellResult {
        self.cells[0]
    }

    /// Blame and alternative as one sentence.
    pub fn verdict(&self) -> String {
        self.alternative.as_ref().map_or(self.blame.clone(), |(_, works)| format!("{}; {works}", self.blame))
    }
}

/// Changes of one kind.
pub struct ChangeGroup<'a> {
    pub kind: ChangeKind,
    pub changes: Vec<&'a Change>,
    /// Such as "stencil when link=shared (2 cells): pass → fail at output".
    pub text: String,
}

type Cases<'a> = IndexMap<&'a str, Vec<&'a CellResult>>;

fn grouped<K: std::hash::Hash + Eq, T>(items: impl Iterator<Item = T>, key: impl Fn(&T) -> K) -> IndexMap<K, Vec<T>> {
    let mut groups: IndexMap<K, Vec<T>> = IndexMap::new();
    items.for_each(|item| groups.entry(key(&item)).or_default().push(item));
    groups
}

impl<'a> Digest<'a> {
    pub fn of(run: &'a Run) -> Self {
        let cases: Cases = grouped(run.cells.iter(), |cell| cell.case.as_str());
        let all_changes = || run.comparison.iter().flat_map(|comparison| &comparison.changes);
        let new: HashSet<&str> =
            all_changes().filter(|change| change.kind.is_regression()).map(|change| change.id.as_str()).collect();
        let findings = |wanted: fn(Verdict) -> bool| -> Vec<Finding> {
            let groups = grouped(run.cells.iter().filter(|cell| wanted(cell.verdict)), |cell| cause(cell));
            groups.into_values().map(|cells| finding(run, &cases, cells, &new)).collect()
        };
        let mut unexpected = findings(Verdict::is_unexpected);
        unexpected.sort_by_key(|finding| !finding.is_new);

        let mut digest = Self {
            run,
            lead: String::new(),
            counts: grouped(run.cells.iter(), |cell| cell.verdict)
                .into_iter()
                .map(|(verdict, cells)| (verdict, cells.len()))
                .collect(),
            changes: grouped(all_changes(), |change| change.kind)
                .into_iter()
                .flat_map(|(kind, changes)| change_groups(kind, changes, &cases))
                .collect(),
            unexpected,
            known: findings(|verdict| verdict == Verdict::Xfail),
            notes: notes(run),
        };
        let shard = run.shard.as_ref().map(|part| format!("Shard {} alone. ", part.shard));
        digest.lead = shard.unwrap_or_default() + &digest.lead();
        digest
    }

    pub fn is_red(&self) -> bool {
        !self.unexpected.is_empty() || !self.run.problems.is_empty()
    }

    /// Such as "655 cells: 2 fail, 120 pass, 533 skipped".
    pub fn tally(&self) -> String {
        let parts: Vec<_> = self.counts.iter().map(|(verdict, count)| format!("{count} {verdict}")).collect();
        let reused = self.run.cells.iter().filter(|cell| cell.cached).count();
        let reused = if reused == 0 { String::new() } else { format!(" ({} reused)", counted(reused, "build")) };
        let colon = if parts.is_empty() { "" } else { ": " };
        format!("{}{colon}{}{reused}", counted(self.run.cells.len(), "cell"), parts.join(", "))
    }

    /// The line above the changes, and one for each version that differs.
    pub fn comparison_lines(&self) -> Option<(String, Vec<String>)> {
        let comparison = self.run.comparison.as_ref()?;
        let title = if self.changes.is_empty() { "No cell has changed since" } else { "Changes since" };
        let versions = comparison
            .versions
            .iter()
            .map(|change| format!("{}: {} → {}", change.subject, change.before, change.after));
        Some((format!("{title} {}", comparison.baseline), versions.collect()))
    }

    fn lead(&self) -> String {
        let and_more =
            |others: usize, noun| if others == 0 { String::new() } else { format!(" (and {})", counted(others, noun)) };
        let about = |finding: &Finding| match finding.first().verdict {
            Verdict::Error => {
                format!("{} could not be judged: {}", counted(finding.cells.len(), "cell"), finding.first().message)
            }
            _ => format!("{} {}", finding.first().case, finding.blame),
        };
        let new = self.unexpected.iter().filter(|finding| finding.is_new).count();
        let still: usize = self.unexpected.iter().map(|finding| finding.cells.len()).sum();
        let notable = self.changes.first().filter(|group| group.kind <= ChangeKind::TraceChanged);
        match (self.unexpected.first(), self.run.problems.first(), notable) {
            (Some(finding), ..) if finding.is_new => {
                format!("Newly failing: {}{}", about(finding), and_more(new - 1, "more new failure"))
            }
            (_, Some(problem), _) => format!("Failed: {problem}"),
            (_, _, Some(group)) => {
                let others = self.changes.iter().filter(|other| other.kind == group.kind).count() - 1;
                let rest =
                    if still == 0 { String::new() } else { format!("; {} still unexpected", counted(still, "cell")) };
                format!("{}: {}{}{rest}", group.kind, group.text, and_more(others, "more case"))
            }
            (Some(finding), ..) => {
                let state = if self.run.comparison.is_some() { "Still failing" } else { "Failed" };
                format!("{state}: {}{}", about(finding), and_more(self.unexpected.len() - 1, "more failure"))
            }
            (None, ..) => {
                let count = |verdict| self.counts.get(&verdict).copied().unwrap_or(0);
                match (count(Verdict::Pass) + count(Verdict::Flaky), count(Verdict::Built) + count(Verdict::Skipped)) {
                    (0, 0) => "Nothing unexpected, but no cell passed".to_owned(),
                    (passed, 0) => format!("All as expected: {} passed", counted(passed, "cell")),
                    (passed, unrun) => {
                        format!("Nothing unexpected: {} passed, and {unrun} did not run", counted(passed, "cell"))
                    }
                }
            }
        }
    }
}

/// What cells must share to be one finding. An error is seldom a case's own, so those group across cases.
fn cause(cell: &CellResult) -> (Option<&str>, Verdict, Option<Stage>, String) {
    let by_kind = cell.diagnoses.first().filter(|_| cell.stage.is_some_and(|stage| stage < Stage::Output));
    let text = match (&cell.known, by_kind) {
        (Some(rule), _) => rule.reason.clone(),
        (None, Some(diagnosis)) => diagnosis.id.clone(),
        (None, None) => stable_message(cell),
    };
    ((cell.verdict != Verdict::Error).then_some(&cell.case), cell.verdict, cell.stage, text)
}

fn finding<'a>(run: &Run, cases: &Cases<'a>, cells: Vec<&'a CellResult>, new: &HashSet<&str>) -> Finding<'a> {
    let first = cells[0];
    let is_new = cells.iter().any(|cell| new.contains(cell.id.as_str()));
    let plain = |blame: &str| Finding { blame: blame.to_owned(), alternative: None, is_new, cells: cells.clone() };
    match first.verdict {
        Verdict::Error => return plain("could not be judged"),
        Verdict::Xpass => return plain("passes where a known rule says that it fails"),
        _ => {}
    }

    // A cell that was only built is evidence about the build, and none about the run.
    let in_build = first.stage.is_some_and(|stage| stage <= Stage::Link);
    let siblings = &cases[first.case.as_str()];
    let among =
        |wanted: &dyn Fn(&CellResult) -> bool| siblings.iter().copied().filter(|cell| wanted(cell)).collect::<Vec<_>>();
    let good = among(&|cell| cell.verdict.is_success() || in_build && cell.verdict == Verdict::Built);
    // One that failed later got through the build as well.
    let got_further = |cell: &CellResult| in_build && cell.attempts > 0 && !cell.verdict.is_success();
    let unaffected = [good.clone(), among(&got_further)].concat();
    let untested = among(&|cell| match cell.verdict {
        Verdict::Skipped => run.toolchain(&cell.toolchain).is_some_and(|toolchain| toolchain.missing.is_none()),
        verdict => verdict == Verdict::Error || !in_build && verdict == Verdict::Built,
    });
    let blame = match separate(&cells, &unaffected, &untested) {
        Some(found) if found.untested == 0 => format!("fails when {}", found.condition),
        Some(found) => format!("fails when {} ({} not run)", found.condition, counted(found.untested, "such cell")),
        None if siblings.len() == 1 => "fails in its only cell".to_owned(),
        None if good.is_empty() => {
            let toolchains: Vec<&str> = grouped(cells.iter(), |cell| cell.toolchain.as_str()).into_keys().collect();
            format!("fails in {} of {}, and passes in none", counted(cells.len(), "cell"), toolchains.join(", "))
        }
        None => format!("fails in {} that no short condition describes", counted(cells.len(), "cell")),
    };
    let alternative = nearest(run, &cells, &good).map(|(cell, difference)| {
        (cell, format!("{} with {difference}", if cell.verdict == Verdict::Built { "builds" } else { "passes" }))
    });
    Finding { cells, blame, alternative, is_new }
}

/// One for each case; or one in all if they are many, since the cause is then seldom the cases' own.
fn change_groups<'a>(kind: ChangeKind, changes: Vec<&'a Change>, cases: &Cases) -> Vec<ChangeGroup<'a>> {
    const CASES_LISTED: usize = 6;
    let by_case = grouped(changes.iter().copied(), |change| change.case.as_str());
    let cells_of = |case: &str| cases.get(case).cloned().unwrap_or_default();
    if by_case.len() <= CASES_LISTED {
        return by_case.into_iter().map(|(case, changes)| change_group(kind, case, changes, cells_of(case))).collect();
    }
    let names: Vec<&str> = by_case.keys().copied().take(3).collect();
    let subject = format!("{} and {} more cases", names.join(", "), by_case.len() - names.len());
    vec![change_group(kind, &subject, changes, by_case.keys().flat_map(|case| cells_of(case)).collect())]
}

fn change_group<'a>(
    kind: ChangeKind,
    case: &str,
    changes: Vec<&'a Change>,
    cells: Vec<&CellResult>,
) -> ChangeGroup<'a> {
    let ids: HashSet<&str> = changes.iter().map(|change| change.id.as_str()).collect();
    let siblings = cells.into_iter();
    let (changed, rest): (Vec<_>, Vec<_>) = siblings.partition(|cell| ids.contains(cell.id.as_str()));
    let (untested, same): (Vec<_>, Vec<_>) =
        rest.into_iter().partition(|cell| matches!(cell.verdict, Verdict::Skipped | Verdict::Built));
    let subject = match (separate(&changed, &same, &untested).filter(|_| !changed.is_empty()), &changes[..]) {
        (Some(found), _) => format!("{case} when {} ({})", found.condition, counted(changes.len(), "cell")),
        (None, [only]) => only.id.clone(),
        (None, _) => format!("{case} ({})", counted(changes.len(), "cell")),
    };

    let transitions = grouped(changes.iter(), |change| match (&change.before, &change.after) {
        (Some(before), Some(after)) => format!("{before} → {after}"),
        (before, after) => before.clone().or(after.clone()).unwrap_or_default(),
    });
    let mut shown: Vec<&str> = transitions.keys().take(2).map(String::as_str).collect();
    shown.extend((transitions.len() > 2).then_some("…"));
    ChangeGroup { kind, text: format!("{subject}: {}", shown.join("; ")), changes }
}

pub fn notes(run: &Run) -> Vec<String> {
    let remark = |cell: &'_ CellResult| match cell.verdict {
        Verdict::Built => Some(("built but", cell.message.clone())),
        Verdict::Skipped => Some(("skipped:", cell.message.clone())),
        Verdict::Flaky => Some(("flaky:", format!("{} {}", cell.id, cell.message))),
        // On the host there is no trace to check, as everyone expects.
        Verdict::Pass if !run.is_on_host(cell) => {
            let reason = cell.unchecked.first()?.split_once(": ")?.1;
            Some(("passed with expectations unchecked:", reason.to_owned()))
        }
        _ => None,
    };
    let remarks = run.cells.iter().filter_map(|cell| Some((remark(cell)?, cell.toolchain.as_str())));
    let note = |((what, why), cells): ((&str, String), Vec<(_, &str)>)| {
        let toolchains: Vec<&str> = grouped(cells.iter(), |(_, toolchain)| *toolchain).into_keys().collect();
        format!("{}: {} {what} {why}", toolchains.join(", "), counted(cells.len(), "cell"))
    };
    run.notes.iter().cloned().chain(grouped(remarks, |(remark, _)| remark.clone()).into_iter().map(note)).collect()
}
