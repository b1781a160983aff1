//! All that a run knows of one cell, for `offmatrix show`.

use std::path::Path;

use super::text::{Page, Screen, command_line, size, verdict_style};
use crate::model::{CellResult, Diagnosis, Output, Run, StepKind, StepResult, Trace};

const EVENTS_SHOWN: usize = 40;

pub fn cell_account(run: &Run, cell: &CellResult, folder: &Path, screen: Screen) -> String {
    let mut page = Page::new(screen);
    page.heading(&cell.id);
    page.styled(
        &verdict_style(cell.verdict),
        "",
        &format!("{} {}: {}", cell.verdict.symbol(), cell.outcome(), cell.message),
    );
    if let Some(case) = run.case(&cell.case).filter(|case| !case.description.is_empty()) {
        page.line("case:      ", &case.description);
    }
    if let Some(toolchain) = run.toolchain(&cell.toolchain) {
        page.line("toolchain: ", &toolchain.summary());
    }
    cell.host.iter().for_each(|host| page.line("machine:   ", host));
    if let Some(rule) = &cell.known {
        page.line("known:     ", &format!("{} The rule is at {}.", rule.explanation(), rule.origin));
    }

    if !cell.mismatches.is_empty() {
        page.heading("Mismatches");
    }
    for mismatch in &cell.mismatches {
        page.line("  ", &format!("{}: {}", mismatch.stage, mismatch.message));
        mismatch.diff.iter().for_each(|diff| page.diff("  ", diff));
    }
    if !cell.unchecked.is_empty() {
        page.heading("Unchecked, and so not met");
    }
    cell.unchecked.iter().for_each(|expectation| page.line("  ", expectation));
    if !cell.diagnoses.is_empty() {
        page.heading("Diagnosis");
        describe(&mut page, &cell.diagnoses);
    }

    if !cell.steps.is_empty() {
        page.heading("Steps");
    }
    cell.steps.iter().for_each(|each| step(&mut page, each, folder));
    if !cell.binaries.is_empty() {
        page.heading("Device images");
    }
    for binary in &cell.binaries {
        page.line("  ", &format!("{}: {}", binary.file, binary.contents()));
    }
    trace(&mut page, &cell.trace, folder);
    page.finish()
}

pub fn diagnoses(found: &[Diagnosis], screen: Screen) -> String {
    let mut page = Page::new(screen);
    describe(&mut page, found);
    page.finish()
}

fn describe(page: &mut Page, found: &[Diagnosis]) {
    for (position, diagnosis) in found.iter().enumerate() {
        if position > 0 {
            page.gap();
        }
        page.quote("  ", &diagnosis.line);
        page.line("  cause: ", &diagnosis.cause);
        page.line("  cure:  ", &diagnosis.cure);
    }
}

fn step(page: &mut Page, step: &StepResult, folder: &Path) {
    page.verbatim("  $ ", &command_line(&step.env, &step.command));
    step.reuse.iter().for_each(|reuse| page.verbatim("    ", &reuse.to_string()));
    let mut stream = |name: &str, output: &Output| {
        if !output.is_empty() {
            let whole = output
                .file
                .as_ref()
                .map(|file| format!(" ({}, in {})", size(output.bytes), folder.join(file).display()));
            page.verbatim("    ", &format!("{name}{}:", whole.unwrap_or_default()));
            page.quote("    ", &output.text);
        }
    };
    stream("stdout", &step.stdout);
    stream("stderr", &step.stderr);
    match (&step.exit, &step.folder) {
        (None, _) => page.line("    ", "not run"),
        (Some(exit), Some(place)) if step.failed() || step.kind == StepKind::Run => {
            page.verbatim("    ", &format!("{exit} after {:.2} s, in {}", step.seconds, place.display()));
        }
        _ => {}
    }
}

fn trace(page: &mut Page, trace: &Trace, folder: &Path) {
    let Some(source) = trace.source else { return };
    page.heading(&format!("Trace, from {source}"));
    page.line("  ", &trace.counts.to_string());
    if let Some(payload) = trace.payload.filter(|payload| *payload != trace.counts) {
        page.line("  ", &format!("without what the case ignores: {payload}"));
    }
    for event in trace.events.iter().take(EVENTS_SHOWN) {
        page.verbatim("    ", &event.to_string());
    }
    let more = trace.events.len().saturating_sub(EVENTS_SHOWN) as u64 + trace.events_omitted;
    if more > 0 {
        page.line("    ", &format!("… and {more} more"));
    }
    trace.file.iter().for_each(|file| page.verbatim("  its lines are in ", &folder.join(file).to_string_lossy()));
}
