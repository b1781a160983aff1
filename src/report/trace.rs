//! A trace's summary on a terminal.

use comfy_table::{CellAlignment, Table};

use super::text::{Page, Screen, one_line, size};
use crate::model::counted;
use crate::trace::Summary;

const ROWS: usize = 15;

pub fn trace_summary(summary: &Summary, screen: Screen) -> String {
    let mut page = Page::new(screen);
    let Some(source) = summary.source else {
        page.line("", &format!("No trace was found in {}.", counted(summary.other_lines, "line")));
        page.line("", "Run the program with NVCOMPILER_ACC_NOTIFY=3, LIBOMPTARGET_INFO=48, GOMP_DEBUG=1 or CRAY_ACC_DEBUG=2, and keep its stderr.");
        return page.finish();
    };
    page.heading(&format!("{source}: {}", summary.counts));
    summary.notes.iter().for_each(|note| page.line("note: ", note));

    let kernels = summary.kernels.iter().map(|kernel| {
        let place = kernel.file.iter().cloned().chain(kernel.line.map(|line| format!("line {line}")));
        [kernel.name.clone(), place.collect::<Vec<_>>().join(", "), kernel.launches.to_string()]
    });
    table(&mut page, "Kernels", ["kernel", "first launched at", "launches"], 2, kernels);
    let variables = summary.variables.iter().map(|moved| {
        [
            moved.name.clone(),
            moved.uploads.to_string(),
            size(moved.bytes_up),
            moved.downloads.to_string(),
            size(moved.bytes_down),
        ]
    });
    table(&mut page, "Variables that move most", ["variable", "uploads", "up", "downloads", "down"], 1, variables);
    let repeated = summary.repeated.iter().map(|repeat| {
        let name = repeat.name.clone().unwrap_or_else(|| "(unnamed)".into());
        [
            name,
            repeat.kind.to_string(),
            repeat.times.to_string(),
            size(repeat.bytes),
            size(repeat.bytes.saturating_mul(repeat.times)),
        ]
    });
    table(
        &mut page,
        "Repeated transfers, which a data region may save",
        ["variable", "direction", "times", "each", "in all"],
        2,
        repeated,
    );

    if summary.other_lines > 0 {
        page.heading(&format!("{} outside the trace", counted(summary.other_lines, "line")));
        page.quote("", &summary.first_other_lines.iter().take(5).cloned().collect::<Vec<_>>().join("\n"));
    }
    page.finish()
}

fn table<const N: usize>(
    page: &mut Page,
    title: &str,
    header: [&str; N],
    first_number: usize,
    rows: impl ExactSizeIterator<Item = [String; N]>,
) {
    let total = rows.len();
    if total == 0 {
        return;
    }
    page.heading(&if total > ROWS { format!("{title} ({ROWS} of {total})") } else { title.to_owned() });
    let mut table = Table::new();
    table.set_header(header).add_rows(rows.take(ROWS).map(|row| row.map(|text| one_line(&text))));
    table.column_iter_mut().skip(first_number).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    page.table(table);
}
