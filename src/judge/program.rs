//! The stages `load`, `run` and `output`.

use std::sync::LazyLock;

use regex::Regex;

use super::build::headline;
use super::{Findings, Ran, text};
use crate::model::{Cell, Check, Exit, Mismatch, Stage, StreamExpect, Tolerance, regex, shortened};
use crate::process::Capture;

/// Returns whether the program got far enough for its trace to mean anything.
pub fn check(cell: &Cell, ran: &Ran, findings: &mut Findings) -> bool {
    static LOADER: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?m)(error while loading shared libraries|symbol lookup error|version `[^']+' not found|^(Import|ModuleNotFound)Error:|^OSError: .*(undefined symbol|shared object)).*",
        )
    });
    let (expect, outcome) = (&cell.expect, ran.outcome);
    // The folder has a new name in every run, and `headline` cannot tell where one with a space ends.
    let stderr = String::from_utf8_lossy(&outcome.stderr.kept()).replace(&format!("{}/", ran.folder.display()), "");
    let ending = format!("the program {}", outcome.exit);
    let with_cause = |ending: String| match headline(&stderr) {
        Some(cause) => {
            Mismatch { has_cause: true, ..Mismatch::new(Stage::Run, Check::Exit, format!("{ending}: {cause}")) }
        }
        None => Mismatch::new(Stage::Run, Check::Exit, ending),
    };
    let status = match outcome.exit {
        Exit::Code(status) => status,
        Exit::Fault(_) => {
            findings.fault = Some((None, ending));
            return false;
        }
        Exit::TimedOut(_) => {
            findings.add(Stage::Run, Check::Timeout, ending);
            return false;
        }
        // A crash loses buffered output, so a diff would only mislead.
        Exit::Signal(_) => {
            findings.mismatches.push(with_cause(ending));
            return false;
        }
    };
    if let Some(cause) = LOADER.find(&stderr).filter(|_| status != 0) {
        let cause = headline(cause.as_str()).unwrap_or_else(|| shortened(cause.as_str(), 240));
        findings.add(Stage::Load, Check::Exit, cause);
        return false;
    }
    let expected_status = expect.exit.unwrap_or(0);
    if status != i32::from(expected_status) {
        let ending = if expected_status == 0 { ending } else { format!("{ending}, not {expected_status}") };
        findings.mismatches.push(with_cause(ending));
    }

    let tolerance = expect.tolerance.unwrap_or_default();
    check_stream(("stdout", Check::Stdout), &expect.stdout, &outcome.stdout, tolerance, findings);
    check_stream(("stderr", Check::Stderr), &expect.stderr, &outcome.stderr, tolerance, findings);
    match (ran.reference, outcome.stdout.whole()) {
        (Some(Err(reason)), _) => {
            findings.fault = Some((Some(Stage::Output), format!("`same_as` has nothing to compare with: {reason}")))
        }
        (Some(Ok(_)), None) => findings.add(Stage::Output, Check::SameAs, cut_off("stdout", &outcome.stdout)),
        (Some(Ok((id, reference))), Some(stdout)) => {
            let first = findings.mismatches.len();
            let difference = text::compare(reference, stdout, tolerance);
            findings.mismatches.extend(
                difference.map(|found| mismatch(Check::SameAs, &format!("stdout differs from that of {id}"), found)),
            );
            findings.attribute(first, stdout);
        }
        (None, _) => {}
    }
    true
}

fn mismatch(check: Check, subject: &str, difference: text::Difference) -> Mismatch {
    Mismatch {
        diff: Some(difference.diff),
        ..Mismatch::new(Stage::Output, check, format!("{subject} {}", difference.summary))
    }
}

fn cut_off(name: &str, capture: &Capture) -> String {
    format!("{name} was cut off, so it cannot be checked: it had {} bytes; raise `output_limit`", capture.total())
}

fn check_stream(
    (name, check): (&str, Check),
    expect: &StreamExpect,
    capture: &Capture,
    tolerance: Tolerance,
    findings: &mut Findings,
) {
    if expect.equals.is_none() && expect.matches.is_empty() && expect.forbids.is_empty() {
        return;
    }
    let Some(actual) = capture.whole() else { return findings.add(Stage::Output, check, cut_off(name, capture)) };
    let first = findings.mismatches.len();
    let difference = expect.equals.as_ref().and_then(|expected| text::compare(&expected.bytes, actual, tolerance));
    findings.mismatches.extend(difference.map(|found| mismatch(check, &format!("{name} differs"), found)));
    for pattern in expect.matches.iter().filter(|pattern| !pattern.is_match(actual)) {
        findings.add(Stage::Output, check, format!("{name} does not match `{pattern}`"));
    }
    findings.attribute(first, actual);
    for line in expect.forbids.iter().filter_map(|pattern| pattern.matching_line(actual)) {
        findings.add(Stage::Output, check, format!("{name} holds what is forbidden: {}", shortened(&line, 240)));
        findings.attribute(findings.mismatches.len() - 1, line.as_bytes());
    }
}
