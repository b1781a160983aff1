//! `report.md`: failures first, in the markdown that GitHub and GitLab share.

use super::digest::{Digest, Finding};
use super::grid::Grid;
use super::text::{command_line, inert, one_line};
use crate::model::{Known, Verdict, counted, shortened};

/// GitHub drops a step summary over 1 MiB whole.
const SIZE_LIMIT: usize = 850_000;
const GRID_ROWS: usize = 300;
const IDS_LISTED: usize = 10;
const LOG_LINES: usize = 30;

/// Leaves out whole blocks once it is full, so that no fence or table is cut open.
#[derive(Default)]
struct Document {
    text: String,
    full: bool,
}

impl Document {
    fn add(&mut self, block: impl AsRef<str>) {
        self.full |= self.text.len() + block.as_ref().len() > SIZE_LIMIT;
        if !self.full {
            self.text.extend([block.as_ref(), "\n"]);
        }
    }

    fn heading(&mut self, text: &str) {
        self.add(format!("\n## {}\n", plain(text)));
    }

    fn table(&mut self, header: &[&str], rows: impl Iterator<Item = Vec<String>>) {
        self.add(format!("| {} |\n|{}", header.join(" | "), " --- |".repeat(header.len())));
        rows.for_each(|row| self.add(format!("| {} |", row.join(" | "))));
    }
}

/// Text with every mark escaped that could start markup, a link or a mention.
fn plain(text: &str) -> String {
    let mut escaped = String::new();
    for c in one_line(&shortened(text, 2000)).replace("://", ":\u{200b}//").replace("www.", "www\u{200b}.").chars() {
        match c {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            // A backslash does not stop a mention.
            '@' => escaped.push_str("@\u{200b}"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '!' | '$' | '{' | '}' => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// A fence is longer than any run of backticks inside it.
fn fenced(language: &str, text: &str) -> String {
    let text = inert(text);
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}\n", text.trim_end_matches('\n'))
}

pub fn markdown(digest: &Digest) -> String {
    let (run, mut page) = (digest.run, Document::default());
    page.add(format!("# {} {}\n", if digest.is_red() { "✗" } else { "○" }, plain(&digest.lead)));
    let place = if run.machine.host.is_empty() { String::new() } else { format!(" on {}", run.machine.host) };
    page.add(plain(&format!("{}. Run {}{place}, {:.0} s.", digest.tally(), run.id, run.seconds)));
    run.problems.iter().for_each(|problem| page.add(format!("\n**Error:** {}", plain(problem))));

    if let Some((title, versions)) = digest.comparison_lines() {
        page.heading(&title);
        digest.changes.iter().for_each(|group| page.add(format!("- **{}:** {}", group.kind, plain(&group.text))));
        versions.iter().for_each(|version| page.add(format!("- **Version:** {}", plain(version))));
    }
    if !digest.unexpected.is_empty() {
        page.heading("Unexpected");
        digest.unexpected.iter().for_each(|found| page.add(finding(found)));
    }
    if !digest.notes.is_empty() {
        page.heading("Not run, or not fully checked");
        digest.notes.iter().for_each(|note| page.add(format!("- {}", plain(note))));
    }
    grid(&mut page, &Grid::of(run, GRID_ROWS));
    known(&mut page, &digest.known);

    page.heading("Toolchains");
    page.table(
        &["toolchain", "what it is"],
        run.toolchains.iter().map(|toolchain| vec![plain(&toolchain.name), plain(&toolchain.summary())]),
    );
    run.machine.gpus.iter().for_each(|gpu| page.add(format!("\nGPU: {}", plain(&gpu.summary()))));
    if page.full {
        page.text.push_str("\n**This report was cut to fit; report.html has all of it.**\n");
    }
    page.text
}

fn finding(finding: &Finding) -> String {
    let first = finding.first();
    let subject =
        if first.verdict == Verdict::Error { counted(finding.cells.len(), "cell") } else { first.case.clone() };
    let mut blocks = vec![
        format!("### {} {}\n", first.verdict.symbol(), plain(&format!("{subject} {}", finding.verdict()))),
        format!("**{}:** {}\n", first.outcome(), plain(&first.message)),
    ];
    blocks
        .extend(first.mismatches.first().and_then(|mismatch| mismatch.diff.as_ref()).map(|diff| fenced("diff", diff)));
    blocks.extend(
        first
            .mismatches
            .iter()
            .skip(1)
            .take(IDS_LISTED)
            .map(|mismatch| format!("Also: {}\n", plain(&mismatch.message))),
    );
    blocks.extend(
        first
            .diagnoses
            .first()
            .map(|found| format!("**Cause:** {}\n\n**Cure:** {}\n", plain(&found.cause), plain(&found.cure))),
    );

    let mut ids: Vec<String> = finding.cells.iter().take(IDS_LISTED).map(|cell| cell.id.clone()).collect();
    ids.extend((finding.cells.len() > IDS_LISTED).then(|| format!("… and {} more", finding.cells.len() - IDS_LISTED)));
    blocks.push(fenced("text", &ids.join("\n")));
    if let Some(step) = first.steps.iter().find(|step| step.failed()) {
        let printed = step.stdout.text.lines().chain(step.stderr.text.lines()).map(|line| shortened(line, 300));
        let lines: Vec<_> = [format!("$ {}", shortened(&command_line(&step.env, &step.command), 2000))]
            .into_iter()
            .chain(printed.take(LOG_LINES))
            .collect();
        blocks.push(format!(
            "<details><summary>The command that failed</summary>\n\n{}\n</details>\n",
            fenced("text", &lines.join("\n"))
        ));
    }
    blocks.join("\n")
}

fn grid(page: &mut Document, grid: &Grid) {
    if grid.rows.is_empty() {
        return;
    }
    page.heading("Matrix");
    let names: Vec<String> = ["case"].iter().chain(&grid.toolchains).map(|name| plain(name)).collect();
    let rows = grid.texts().into_iter().map(|(label, entries)| {
        let entries = entries.into_iter().map(|(text, worst)| match worst {
            Some(worst) if worst.is_unexpected() => format!("**{}**", plain(&text)),
            _ => plain(&text),
        });
        [plain(label)].into_iter().chain(entries).collect()
    });
    page.table(&names.iter().map(String::as_str).collect::<Vec<_>>(), rows);
    grid.legend().iter().for_each(|legend| page.add(format!("\n{}", plain(&legend.replace("   ", " · ")))));
}

fn known(page: &mut Document, findings: &[Finding]) {
    if findings.is_empty() {
        return;
    }
    page.heading("Known failures");
    let rows = findings.iter().map(|finding| {
        let first = finding.first();
        let reason = first.known.as_ref().map(Known::explanation);
        let stage = first.stage.map(|stage| stage.to_string()).unwrap_or_default();
        [first.case.clone(), stage, finding.verdict(), reason.unwrap_or_default()]
            .iter()
            .map(|text| plain(text))
            .collect()
    });
    page.table(&["case", "stage", "when", "why"], rows);
}
