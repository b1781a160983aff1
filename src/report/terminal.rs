//! The end of a run on a terminal. The most important comes last, where the reader is looking.

use comfy_table::{Cell, Color, Table};
use console::Style;

use super::digest::{Digest, Finding};
use super::grid::Grid;
use super::text::{Page, Screen, one_line, verdict_style};
use crate::model::{Verdict, counted, shell_word};

const GRID_ROWS: usize = 70;
const LISTED: usize = 50;
const IDS_LISTED: usize = 3;
const DIFF_LINES: usize = 14;

pub fn overview(digest: &Digest, screen: Screen) -> String {
    let mut page = Page::new(screen);
    grid(&mut page, &Grid::of(digest.run, GRID_ROWS));
    page.gap();
    capped(&mut page, &digest.notes, |page, note| page.line("", note));
    changes(&mut page, digest);
    capped(&mut page, &digest.unexpected, finding);

    page.gap();
    digest
        .run
        .problems
        .iter()
        .filter(|problem| !digest.lead.ends_with(*problem))
        .for_each(|problem| page.line("error: ", problem));
    let style = if digest.is_red() { Style::new().red().bold() } else { Style::new().bold() };
    page.styled(&style, "", &digest.lead);
    page.line("", &format!("{}, in {:.1} s", digest.tally(), digest.run.seconds));
    page.finish()
}

pub fn changes_only(digest: &Digest, screen: Screen) -> String {
    let mut page = Page::new(screen);
    changes(&mut page, digest);
    let new: Vec<_> = digest.unexpected.iter().filter(|finding| finding.is_new).collect();
    capped(&mut page, &new, |page, found| finding(page, found));
    page.finish()
}

fn capped<T>(page: &mut Page, items: &[T], mut show: impl FnMut(&mut Page, &T)) {
    items.iter().take(LISTED).for_each(|item| show(page, item));
    if items.len() > LISTED {
        page.line("", &format!("… and {} more, in report.html", items.len() - LISTED));
    }
}

fn changes(page: &mut Page, digest: &Digest) {
    let Some((title, versions)) = digest.comparison_lines() else { return };
    page.heading(&title);
    capped(page, &digest.changes, |page, group| page.line(&format!("  {}: ", group.kind), &group.text));
    versions.iter().for_each(|version| page.line("  Version: ", version));
}

fn finding(page: &mut Page, finding: &Finding) {
    let first = finding.first();
    let subject =
        if first.verdict == Verdict::Error { counted(finding.cells.len(), "cell") } else { first.case.clone() };
    page.gap();
    page.styled(
        &verdict_style(first.verdict),
        &format!("{} ", first.verdict.symbol()),
        &format!("{subject} {}", finding.verdict()),
    );
    page.line("  ", &format!("{}: {}", first.outcome(), first.message));
    if let Some(diff) = first.mismatches.first().and_then(|mismatch| mismatch.diff.as_ref()) {
        page.diff("  ", &diff.lines().take(DIFF_LINES).collect::<Vec<_>>().join("\n"));
    }
    for mismatch in first.mismatches.iter().skip(1).take(IDS_LISTED) {
        page.line("  also: ", &mismatch.message);
    }
    if let Some(diagnosis) = first.diagnoses.first() {
        page.line("  cause: ", &diagnosis.cause);
        page.line("  cure:  ", &diagnosis.cure);
    }
    for cell in finding.cells.iter().take(IDS_LISTED) {
        page.verbatim("  offmatrix show ", &shell_word(&cell.id));
    }
    if finding.cells.len() > IDS_LISTED {
        page.line("  ", &format!("and {}", counted(finding.cells.len() - IDS_LISTED, "more cell")));
    }
}

fn colour(verdict: Verdict) -> Color {
    match verdict {
        _ if verdict.is_unexpected() => Color::Red,
        Verdict::Pass => Color::Green,
        Verdict::Built => Color::Cyan,
        Verdict::Skipped => Color::DarkGrey,
        _ => Color::Yellow,
    }
}

/// Toolchains that do not fit beside each other go into further tables.
pub fn grid(page: &mut Page, grid: &Grid) {
    const BORDER: usize = 3;
    let rows = grid.texts();
    let width_of = |column: usize| {
        let texts = rows.iter().map(|(_, entries)| entries[column].0.as_str()).chain([grid.toolchains[column]]);
        texts.map(console::measure_text_width).max().unwrap_or(0) + BORDER
    };
    let width = usize::from(page.screen.width);
    let label_width = rows.iter().map(|(label, _)| label.len()).max().unwrap_or(0).min(width * 2 / 5) + BORDER + 1;

    let mut start = 0;
    while start < grid.toolchains.len() {
        let mut used = label_width;
        let fitting = (start..grid.toolchains.len()).take_while(|column| {
            used += width_of(*column);
            used <= width
        });
        let columns = start..start + fitting.count().max(1);
        start = columns.end;

        let mut table = Table::new();
        table.set_header(["case"].iter().chain(&grid.toolchains[columns.clone()]).map(|name| one_line(name)));
        for (label, entries) in
            rows.iter().filter(|(_, entries)| entries[columns.clone()].iter().any(|entry| entry.1.is_some()))
        {
            let cells = entries[columns.clone()]
                .iter()
                .map(|(text, worst)| Cell::new(text).fg(worst.map_or(Color::Reset, colour)));
            table.add_row([Cell::new(one_line(label))].into_iter().chain(cells));
        }
        page.table(table);
    }
    grid.legend().iter().for_each(|legend| page.line("", legend));
}
