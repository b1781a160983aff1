//! What `offmatrix bundle` has packed.

use std::collections::{BTreeMap, BTreeSet};

use super::digest::notes;
use super::text::{Page, Screen, size, verdict_style};
use crate::model::{Run, counted, shell_word};

const LISTED: usize = 20;

/// The run's cells that have not ended are those that are ready to run.
pub fn packing_list(run: &Run, libraries: &BTreeSet<String>, (file, bytes): (&str, u64), screen: Screen) -> String {
    let mut page = Page::new(screen);
    let settled = || run.cells.iter().filter(|cell| !cell.interrupted);
    for cell in settled().filter(|cell| cell.verdict.is_unexpected()).take(LISTED) {
        page.styled(&verdict_style(cell.verdict), &format!("{} ", cell.verdict.symbol()), &cell.id);
        page.line("  ", &format!("{}: {}", cell.outcome(), cell.message));
    }
    page.gap();
    notes(run).iter().for_each(|note| page.line("", note));
    run.toolchains
        .iter()
        .filter(|toolchain| toolchain.missing.is_none())
        .for_each(|toolchain| page.line(&format!("{}: ", toolchain.name), &toolchain.summary()));
    if !libraries.is_empty() {
        page.line("Libraries: ", &Vec::from_iter(libraries.iter().map(String::as_str)).join(", "));
    }

    let mut counts = BTreeMap::new();
    settled().for_each(|cell| *counts.entry(cell.verdict).or_insert(0) += 1);
    let others: String = counts.iter().map(|(verdict, count)| format!(", {count} {verdict}")).collect();
    let ready = run.cells.len() - settled().count();
    page.heading(&format!(
        "Wrote {file} ({}) with {}: {ready} ready to run{others}",
        size(bytes),
        counted(run.cells.len(), "cell")
    ));
    page.verbatim("Next, on the other machine: offmatrix run --bundle ", &shell_word(file));
    page.finish()
}
