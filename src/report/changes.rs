//! What changed between two runs.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use crate::model::{CellResult, Change, ChangeKind, Comparison, Counts, Run, Stage, Verdict, VersionChange, regex};

const HISTORY_LENGTH: usize = 14;

pub fn stable_message(cell: &CellResult) -> String {
    stable_parts(&cell.message, cell.stage).collect()
}

/// A message around what differs from one build to the next: temporary names, addresses, lines.
pub fn stable_parts(message: &str, stage: Option<Stage>) -> impl Iterator<Item = &str> {
    static VOLATILE: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"0x[0-9a-fA-F]+|\bcc[A-Za-z0-9]{6}\b|tmpxft_[0-9a-f_-]+|(-[0-9a-f]{6})+\.[a-z]+\b|_[0-9a-f]{8}_|:[0-9]+(:[0-9]+)?:|pid[ =][0-9]+",
        )
    });
    // From the stage `output` on, a message quotes the program's answer, in which every digit matters.
    static IN_ANSWERS: LazyLock<Regex> = LazyLock::new(|| regex(r"0x[0-9a-f]{12}\b|had [0-9]+ bytes"));
    if stage >= Some(Stage::Output) { IN_ANSWERS.split(message) } else { VOLATILE.split(message) }
}

fn fails(cell: &CellResult) -> bool {
    cell.verdict.is_unexpected() && cell.verdict != Verdict::Error
}

/// How far the cell got: whether it was built, and whether it was run.
fn depth(cell: &CellResult) -> u8 {
    match cell.verdict {
        Verdict::Skipped => 0,
        Verdict::Built => 1,
        _ if cell.stage.is_some_and(|stage| stage <= Stage::Link) && cell.attempts == 0 => 1,
        _ => 2,
    }
}

/// Without bookkeeping where both runs left it out.
fn compared_counts(old: &CellResult, new: &CellResult) -> (Counts, Counts) {
    old.trace.payload.zip(new.trace.payload).unwrap_or((old.trace.counts, new.trace.counts))
}

fn count_changes(old: &CellResult, new: &CellResult) -> Option<(String, String)> {
    let (before, after) = compared_counts(old, new);
    let pairs = before.labelled().into_iter().zip(after.labelled());
    let changed =
        pairs.filter_map(|((label, before), (_, after))| Some((label, before?, after?))).filter(|(_, a, b)| a != b);
    let (before, after): (Vec<_>, Vec<_>) =
        changed.map(|(label, a, b)| (format!("{label} {a}"), format!("{label} {b}"))).unzip();
    // Two sources count the same run differently.
    (!before.is_empty() && old.trace.source == new.trace.source).then(|| (before.join(", "), after.join(", ")))
}

fn classify(old: &CellResult, new: &CellResult) -> Option<(ChangeKind, String, String)> {
    let same_outcome = (old.verdict, old.stage) == (new.verdict, new.stage);
    let explained = |cell: &CellResult| format!("{}: {}", cell.outcome(), cell.message);
    let kind = match () {
        () if fails(old) && fails(new) && (old.verdict == Verdict::Xpass) == (new.verdict == Verdict::Xpass) => {
            let differs = !same_outcome || stable_message(old) != stable_message(new);
            return differs.then(|| (ChangeKind::FailingDifferently, explained(old), explained(new)));
        }
        () if same_outcome => {
            return count_changes(old, new).map(|(before, after)| (ChangeKind::TraceChanged, before, after));
        }
        () if new.verdict.is_unexpected() => ChangeKind::NewlyFailing,
        () if new.verdict == Verdict::Xfail => ChangeKind::VerdictChanged,
        () if depth(new) < depth(old) && old.verdict != Verdict::Error => ChangeKind::NoLongerRun,
        () if matches!(old.verdict, Verdict::Fail | Verdict::Timeout | Verdict::Xfail)
            && new.verdict != Verdict::Flaky =>
        {
            ChangeKind::Fixed
        }
        () => ChangeKind::VerdictChanged,
    };
    Some((kind, old.outcome(), new.outcome()))
}

pub fn compare(old: &Run, new: &Run) -> Comparison {
    let old_cells: HashMap<&str, &CellResult> = old.cells.iter().map(|cell| (cell.id.as_str(), cell)).collect();
    let new_ids: HashSet<&str> = new.cells.iter().map(|cell| cell.id.as_str()).collect();
    let change = |cell: &CellResult, kind, before, after| Change {
        kind,
        id: cell.id.clone(),
        case: cell.case.clone(),
        before,
        after,
    };

    // A run that was killed never said which of its failures were new.
    let is_unreported = old.comparison.is_none() && (old.unfinished || old.cells.iter().any(|cell| cell.interrupted));
    let present = new.cells.iter().filter_map(|cell| match old_cells.get(cell.id.as_str()) {
        Some(old) if is_unreported && fails(old) && fails(cell) => {
            Some(change(cell, ChangeKind::NewlyFailing, None, Some(cell.outcome())))
        }
        Some(old) => classify(old, cell).map(|(kind, before, after)| change(cell, kind, Some(before), Some(after))),
        None if cell.verdict.is_unexpected() => {
            Some(change(cell, ChangeKind::NewlyFailing, None, Some(cell.outcome())))
        }
        None => Some(change(cell, ChangeKind::New, None, Some(cell.outcome()))),
    });
    // What a shard lacks is in another.
    let gone = old.cells.iter().filter(|cell| new.shard.is_none() && !new_ids.contains(cell.id.as_str()));
    let mut changes: Vec<_> =
        present.chain(gone.map(|cell| change(cell, ChangeKind::Gone, Some(cell.outcome()), None))).collect();
    changes.sort_by_key(|change| change.kind);

    let before = versions(old);
    let versions = versions(new).into_iter().filter_map(|(subject, after)| {
        let before = before.get(&subject).filter(|before| **before != after)?.clone();
        Some(VersionChange { subject, before, after })
    });
    Comparison { baseline: old.id.clone(), changes, versions: versions.collect() }
}

/// Stores the comparison in the run, with its cells' histories.
pub fn compare_with(run: &mut Run, baseline: &Run) {
    let mut comparison = compare(baseline, run);
    let is_the_same_night = run.origins.iter().any(|origin| baseline.origins.contains(origin));
    let Some(first) = baseline.comparison.as_ref().filter(|_| is_the_same_night) else {
        run.comparison = Some(comparison);
        return inherit_history(run, baseline);
    };

    // Shards are merged again after a retry or a resume, and their regressions must not have become old ones.
    let mut since: HashMap<String, Change> =
        comparison.changes.drain(..).map(|change| (change.id.clone(), change)).collect();
    for change in &first.changes {
        let stands = |later: &Change| matches!(later.kind, ChangeKind::FailingDifferently | ChangeKind::TraceChanged);
        comparison.changes.push(since.remove(&change.id).filter(|later| !stands(later)).unwrap_or(change.clone()));
    }
    comparison.changes.extend(run.cells.iter().filter_map(|cell| since.remove(&cell.id)));
    comparison.changes.sort_by_key(|change| change.kind);
    run.comparison = Some(Comparison { changes: comparison.changes, ..first.clone() });

    let histories: HashMap<&String, _> = baseline.cells.iter().map(|cell| (&cell.id, &cell.history)).collect();
    for cell in &mut run.cells {
        cell.history = histories.get(&cell.id).map_or_else(Vec::new, |history| history.to_vec());
    }
    run.earlier.clone_from(&baseline.earlier);
}

fn versions(run: &Run) -> BTreeMap<String, String> {
    let mut versions = BTreeMap::new();
    for toolchain in &run.toolchains {
        let absent = if toolchain.missing.is_some() { "not installed" } else { "unknown" };
        versions
            .insert(toolchain.name.clone(), toolchain.version.as_ref().map_or(absent.to_owned(), ToString::to_string));
        versions.extend(
            toolchain.cuda_version.iter().map(|version| (format!("CUDA for {}", toolchain.name), version.to_string())),
        );
    }
    for target in run.toolchains.iter().map(|toolchain| toolchain.target).filter(|target| target.is_gpu()) {
        let gpu = run.machine.gpus.iter().find(|gpu| gpu.target == target);
        versions.insert(target.device().to_owned(), gpu.map_or("none".to_owned(), |gpu| gpu.name.clone()));
        versions.extend(gpu.and_then(|gpu| Some((format!("{} driver", target.device()), gpu.driver.clone()?))));
    }
    versions
}

/// Each run carries its cells' earlier verdicts, so one stored run is enough for the whole strip.
pub fn inherit_history(run: &mut Run, previous: &Run) {
    fn latest<T>(mut items: Vec<T>) -> Vec<T> {
        items.split_off(items.len().saturating_sub(HISTORY_LENGTH))
    }
    run.earlier = latest([&previous.earlier[..], std::slice::from_ref(&previous.id)].concat());
    let cells: HashMap<&str, &CellResult> = previous.cells.iter().map(|cell| (cell.id.as_str(), cell)).collect();
    for cell in &mut run.cells {
        cell.history = cells
            .get(cell.id.as_str())
            .map_or_else(Vec::new, |old| latest([&old.history[..], &[old.verdict]].concat()));
    }
}
