//! `junit.xml`. Only a program that ran and met its expectations counts as passed.

use std::time::Duration;

use indexmap::IndexMap;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::text::{command_line, inert};
use crate::model::{CellResult, Run, Verdict};

/// quick-junit would delete tabs.
fn xml_text(text: &str) -> String {
    inert(text).replace('\t', "    ")
}

pub fn write(run: &Run, file: &mut dyn std::io::Write) -> anyhow::Result<()> {
    let mut suites: IndexMap<&str, TestSuite> = IndexMap::new();
    for cell in &run.cells {
        suites
            .entry(&cell.toolchain)
            .or_insert_with(|| TestSuite::new(xml_text(&cell.toolchain)))
            .add_test_case(test_case(cell));
    }
    for problem in &run.problems {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_message(xml_text(problem));
        suites
            .entry("")
            .or_insert_with(|| TestSuite::new("offmatrix"))
            .add_test_case(TestCase::new(xml_text(problem), status));
    }
    let mut report = Report::new("offmatrix");
    report.set_time(Duration::try_from_secs_f64(run.seconds).unwrap_or_default()).add_test_suites(suites.into_values());
    Ok(report.serialize(file)?)
}

fn test_case(cell: &CellResult) -> TestCase {
    let mut status = match cell.verdict {
        Verdict::Pass | Verdict::Flaky => TestCaseStatus::success(),
        Verdict::Xfail | Verdict::Built | Verdict::Skipped => TestCaseStatus::skipped(),
        Verdict::Fail | Verdict::Timeout | Verdict::Xpass => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Verdict::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
    };
    let summary = xml_text(&format!("{}: {}", cell.outcome(), cell.message));
    status.set_message(summary.clone()).set_type(cell.verdict.to_string());
    if cell.verdict.is_unexpected() {
        status.set_description(xml_text(&details(cell)));
    }
    let mut case = TestCase::new(xml_text(&cell.id), status);
    case.set_classname(xml_text(&cell.case)).set_time(Duration::try_from_secs_f64(cell.seconds).unwrap_or_default());
    if cell.verdict == Verdict::Flaky {
        case.set_system_out(summary);
    }
    case
}

fn details(cell: &CellResult) -> String {
    let mut lines = Vec::new();
    for mismatch in &cell.mismatches {
        lines.extend([format!("{}: {}", mismatch.stage, mismatch.message)].into_iter().chain(mismatch.diff.clone()));
    }
    lines.extend(cell.diagnoses.first().map(|found| format!("cause: {}\ncure: {}", found.cause, found.cure)));
    for step in cell.steps.iter().filter(|step| step.failed()) {
        lines.push(format!("$ {}\n{}{}", command_line(&step.env, &step.command), step.stdout.text, step.stderr.text));
    }
    lines.join("\n")
}
