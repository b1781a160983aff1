//! The shortest condition that separates some cells of a case from others.

use std::collections::BTreeSet;

use crate::model::{CellResult, Run};

/// More keys than any real case has; the search tries every subset of them.
const KEY_LIMIT: usize = 10;
const ALTERNATIVE_LIMIT: usize = 3;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Key<'a> {
    Toolchain,
    Axis(&'a str),
}

impl Key<'_> {
    fn value<'c>(&self, cell: &'c CellResult) -> Option<&'c str> {
        match self {
            Self::Toolchain => Some(&cell.toolchain),
            Self::Axis(axis) => cell.axes.get(*axis).map(String::as_str),
        }
    }
}

/// Each key has one of its values.
struct Condition<'a>(Vec<(Key<'a>, BTreeSet<&'a str>)>);

impl Condition<'_> {
    fn holds(&self, cell: &CellResult) -> bool {
        self.0.iter().all(|(key, values)| key.value(cell).is_some_and(|value| values.contains(value)))
    }

    fn count(&self, cells: &[&CellResult]) -> usize {
        cells.iter().filter(|cell| self.holds(cell)).count()
    }

    fn text(&self) -> String {
        let part = |(key, values): &(Key, BTreeSet<&str>)| {
            let name = if let Key::Axis(axis) = key { axis } else { "toolchain" };
            format!("{name}={}", values.iter().copied().collect::<Vec<_>>().join("|"))
        };
        self.0.iter().map(part).collect::<Vec<_>>().join(" and ")
    }
}

pub struct Separation {
    /// Such as "link=shared and rdc=rdc".
    pub condition: String,
    /// Cells that meet the condition but gave no evidence either way.
    pub untested: usize,
}

/// Every condition that holds for all of `cells`, as narrow as its keys allow.
fn conditions<'a>(cells: &[&'a CellResult]) -> impl Iterator<Item = Condition<'a>> {
    let axes = cells.first().into_iter().flat_map(|cell| cell.axes.keys()).map(|axis| Key::Axis(axis));
    let parts = std::iter::once(Key::Toolchain).chain(axes).filter_map(|key| {
        let values = cells.iter().map(|cell| key.value(cell)).collect::<Option<BTreeSet<_>>>()?;
        Some((key, values))
    });
    let parts: Vec<_> = parts.take(KEY_LIMIT).collect();
    (1..1_u32 << parts.len()).map(move |subset| {
        Condition(
            parts.iter().enumerate().filter(|(at, _)| subset >> at & 1 == 1).map(|(_, part)| part.clone()).collect(),
        )
    })
}

/// A condition that holds for all of `chosen` and none of `others`. Of equally short ones it takes
/// that which claims least about `untested`. `None` if there are no others, or nothing short fits.
pub fn separate(chosen: &[&CellResult], others: &[&CellResult], untested: &[&CellResult]) -> Option<Separation> {
    if others.is_empty() {
        return None;
    }
    let excludes_others = |condition: &Condition| !others.iter().any(|cell| condition.holds(cell));
    let cost = |condition: &Condition| {
        (
            condition.0.len(),
            condition.count(untested),
            condition.0.iter().map(|(_, values)| values.len()).sum::<usize>(),
        )
    };

    let mut alternatives = Vec::from_iter(conditions(chosen).filter(excludes_others).min_by_key(cost));
    let mut uncovered = if alternatives.is_empty() { chosen.to_vec() } else { Vec::new() };
    while let Some(seed) = uncovered.first() {
        let candidates = conditions(std::slice::from_ref(seed)).filter(excludes_others);
        let best =
            candidates.min_by_key(|condition| (uncovered.len() - condition.count(&uncovered), cost(condition)))?;
        uncovered.retain(|cell| !best.holds(cell));
        alternatives.push(best);
        if alternatives.len() > ALTERNATIVE_LIMIT {
            return None;
        }
    }
    Some(Separation {
        condition: alternatives.iter().map(Condition::text).collect::<Vec<_>>().join(", or when "),
        untested: untested.iter().filter(|cell| alternatives.iter().any(|condition| condition.holds(cell))).count(),
    })
}

/// The cell of `good` that is nearest to one of `bad`, and what differs: "link=static".
pub fn nearest<'a>(run: &Run, bad: &[&CellResult], good: &[&'a CellResult]) -> Option<(&'a CellResult, String)> {
    /// Beyond a few, further failing cells seldom have a nearer neighbour, and the pairs add up.
    const COMPARED: usize = 20;
    let differing = |bad: &CellResult, good: &'a CellResult| {
        let axes = bad.axes.clone();
        good.axes.iter().filter(move |(axis, value)| axes.get(*axis) != Some(value))
    };
    let pairs = bad.iter().take(COMPARED).flat_map(|bad| good.iter().map(move |good| (*bad, *good)));
    // Giving up the GPU is the last resort, and changing the compiler the one before.
    let (bad, good) = pairs.min_by_key(|(bad, good)| {
        (run.is_on_host(good) && !run.is_on_host(bad), bad.toolchain != good.toolchain, differing(bad, good).count())
    })?;
    let toolchain = (bad.toolchain != good.toolchain).then(|| format!("toolchain={}", good.toolchain));
    let parts: Vec<_> =
        toolchain.into_iter().chain(differing(bad, good).map(|(axis, value)| format!("{axis}={value}"))).collect();
    Some((good, if parts.is_empty() { good.id.clone() } else { parts.join(" and ") }))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From lines such as "fail gcc shared rdc".
    fn condition(lines: &[&str]) -> Option<(String, usize)> {
        let cell = |line: &&str| -> CellResult {
            let words: Vec<_> = line.split(' ').collect();
            let axes: std::collections::BTreeMap<_, _> = ["link", "rdc"].into_iter().zip(words[2..].iter()).collect();
            let json = serde_json::json!({ "id": line, "case": "c", "toolchain": words[1], "axes": axes, "verdict": words[0],
                "message": "", "cached": false, "trace": {} });
            serde_json::from_value(json).unwrap()
        };
        let cells: Vec<_> = lines.iter().map(cell).collect();
        let of = |verdict: &str| cells.iter().filter(|cell| cell.id.starts_with(verdict)).collect::<Vec<_>>();
        separate(&of("fail"), &of("pass"), &of("built")).map(|found| (found.condition, found.untested))
    }

    #[test]
    fn names_only_the_keys_that_matter() {
        let cells = [
            "fail a shared rdc",
            "fail b shared rdc",
            "pass a shared nordc",
            "pass a static rdc",
            "pass b static nordc",
        ];
        assert_eq!(condition(&cells), Some(("link=shared and rdc=rdc".into(), 0)));
        let cells = ["fail a shared", "fail a dlopen", "pass a static", "built b shared"];
        assert_eq!(condition(&cells), Some(("link=dlopen|shared".into(), 1)));
    }

    #[test]
    fn prefers_the_claim_that_cells_which_ran_support() {
        let cells = ["fail nv static nordc", "built nv static rdc", "pass gcc static"];
        assert_eq!(condition(&cells), Some(("rdc=nordc".into(), 0)));
    }

    #[test]
    fn gives_alternatives_where_no_one_condition_fits() {
        let cells = ["fail a shared rdc", "fail a static nordc", "pass a shared nordc", "pass a static rdc"];
        assert_eq!(condition(&cells).unwrap().0, "link=shared and rdc=rdc, or when link=static and rdc=nordc");
    }

    #[test]
    fn blames_nothing_without_a_cell_that_passes() {
        assert_eq!(condition(&["fail a shared", "built a static"]), None);
    }
}
