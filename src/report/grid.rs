//! Cases against toolchains, as finely as fits in a number of rows.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use crate::model::{CellResult, Run, Verdict};

pub struct Grid<'a> {
    /// Without those whose every cell was skipped; a note says why.
    pub toolchains: Vec<&'a str>,
    pub rows: IndexMap<String, BTreeMap<&'a str, Entry>>,
    pub rows_left_out: usize,
}

#[derive(Default)]
pub struct Entry(pub BTreeMap<Verdict, usize>);

/// An entry as it is shown, and its worst verdict.
pub type EntryText = (String, Option<Verdict>);

impl Entry {
    pub fn worst(&self) -> Option<Verdict> {
        self.0.keys().next().copied()
    }
}

impl<'a> Grid<'a> {
    pub fn of(run: &'a Run, row_limit: usize) -> Self {
        let used =
            |name: &&str| run.cells.iter().any(|cell| cell.toolchain == *name && cell.verdict != Verdict::Skipped);
        let toolchains: Vec<&str> =
            run.toolchains.iter().map(|toolchain| toolchain.name.as_str()).filter(used).collect();
        let by_cell = |cell: &CellResult| format!("{} {}", cell.case, cell.axes_text()).trim_end().to_owned();
        let by_case = |cell: &CellResult| cell.case.clone();
        let by_suite =
            |cell: &CellResult| cell.case.split_once('/').map_or(cell.case.clone(), |(suite, _)| format!("{suite}/*"));

        let mut rows = IndexMap::new();
        for label in [by_cell as fn(&CellResult) -> String, by_case, by_suite] {
            rows.clear();
            for cell in run.cells.iter().filter(|cell| toolchains.contains(&cell.toolchain.as_str())) {
                let row: &mut BTreeMap<&str, Entry> = rows.entry(label(cell)).or_default();
                *row.entry(&cell.toolchain).or_default().0.entry(cell.verdict).or_default() += 1;
            }
            if rows.len() <= row_limit {
                break;
            }
        }
        let rows_left_out = rows.len().saturating_sub(row_limit);
        if rows_left_out > 0 {
            rows.sort_by_cached_key(|_, row| row.values().filter_map(Entry::worst).min());
            rows.truncate(row_limit);
        }
        Self { toolchains, rows, rows_left_out }
    }

    /// Whether entries stand for several cells, and so show counts in place of words.
    pub fn is_condensed(&self) -> bool {
        self.rows.values().flat_map(BTreeMap::values).any(|entry| entry.0.values().sum::<usize>() > 1)
    }

    /// Each row's label and entries.
    pub fn texts(&self) -> Vec<(&str, Vec<EntryText>)> {
        let condensed = self.is_condensed();
        let text = |entry: &Entry| {
            let part = |(verdict, count): (&Verdict, &usize)| match condensed {
                true => format!("{}{count}", verdict.symbol()),
                false => format!("{} {verdict}", verdict.symbol()),
            };
            (entry.0.iter().map(part).collect::<Vec<_>>().join(" "), entry.worst())
        };
        let entries = |row: &BTreeMap<&str, Entry>| {
            self.toolchains.iter().map(|name| row.get(name).map(text).unwrap_or_default()).collect()
        };
        self.rows.iter().map(|(label, row)| (label.as_str(), entries(row))).collect()
    }

    /// What the reader needs to know to read it.
    pub fn legend(&self) -> Option<String> {
        let verdicts: std::collections::BTreeSet<_> =
            self.rows.values().flat_map(BTreeMap::values).flat_map(|entry| entry.0.keys()).collect();
        let symbols =
            verdicts.iter().filter(|_| self.is_condensed()).map(|verdict| format!("{} {verdict}", verdict.symbol()));
        let rest = (self.rows_left_out > 0).then(|| format!("{} more rows are in report.html", self.rows_left_out));
        Some(symbols.chain(rest).collect::<Vec<_>>().join("   ")).filter(|legend| !legend.is_empty())
    }
}
