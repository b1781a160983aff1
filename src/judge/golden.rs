//! `trace_file`: the launches and transfers in order, one on each line, as `upload x 8000`.

use super::events::Evidence;
use super::{Findings, text};
use crate::model::{Cell, Check, Event, EventKind, ExpectedText, Mismatch, Stage, Trace};
use crate::trace::Reader;

const KINDS: [EventKind; 3] = [EventKind::Launch, EventKind::Upload, EventKind::Download];
/// Stands for a name that the source does not give. In the file, it accepts any name.
const ANY_NAME: &str = "?";

/// Kind, name and size.
fn parts(line: &[u8]) -> (String, String, Option<u64>) {
    let line = String::from_utf8_lossy(line);
    let (kind, rest) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
    let sized = rest.rsplit_once(' ').and_then(|(name, bytes)| Some((name, bytes.parse().ok()?)));
    (kind.to_owned(), sized.map_or(rest, |(name, _)| name).trim().to_owned(), sized.map(|(_, bytes)| bytes))
}

fn lines(evidence: &Evidence) -> Option<Vec<String>> {
    let compared = |event: &&Event| KINDS.contains(&event.kind) && evidence.is_payload(event) == Some(true);
    Some(evidence.tally.sequence()?.filter(compared).map(Event::to_string).collect())
}

/// The golden file for a stored trace and its log, unless the log lacks some of its events.
pub fn golden_text(cell: &Cell, trace: &Trace, log: &[u8]) -> Option<String> {
    let mut reader = Reader::of(trace.source);
    reader.feed(log, &mut |_, _| {});
    let tally = reader
        .finish(&mut |_, _| {})
        .pop()
        .filter(|tally| tally.counts(|_| true) == trace.counts && tally.gap.is_none())?;
    Some(lines(&Evidence::of(cell, &tally))?.into_iter().map(|line| line + "\n").collect())
}

pub fn check(file: &ExpectedText, evidence: &Evidence, findings: &mut Findings) {
    let tally = evidence.tally;
    let unsure = tally.groups().find(|group| evidence.is_payload(&group.event).is_none()).map(|group| group.event.kind);
    if let Some(kind) = unsure.or(evidence.gap.map(|_| EventKind::Launch)) {
        return findings.unchecked.push(format!("trace_file: {}", evidence.why_unsure(kind)));
    }
    let Some(actual) = lines(evidence) else {
        return findings.add(Stage::Trace, Check::TraceFile, "trace_file: the trace is too long to be checked");
    };
    let actual: Vec<&[u8]> = actual.iter().map(String::as_bytes).collect();

    let mut expected: Vec<_> = text::lines(&file.bytes).collect();
    expected.retain(|line| !line.trim_ascii().is_empty() && !line.starts_with(b"#"));
    if let Some(kind) = KINDS.into_iter().find(|kind| !tally.reports(*kind)) {
        expected.retain(|line| !parts(line).0.parse().is_ok_and(|kind| !tally.reports(kind)));
        findings.unchecked.push(format!("the transfers in trace_file: {}", evidence.why_unsure(kind)));
    }

    let agree = |expected: &[u8], actual: &[u8]| {
        let (expected, actual) = (parts(expected), parts(actual));
        (&expected.0, expected.2) == (&actual.0, actual.2)
            && (expected.1 == actual.1 || expected.1 == ANY_NAME || actual.1 == ANY_NAME)
    };
    if let Some(found) = text::compare_lines(expected.iter().copied(), actual.iter().copied(), agree) {
        let message = format!("the trace differs from trace_file {}", found.summary);
        findings
            .mismatches
            .push(Mismatch { diff: Some(found.diff), ..Mismatch::new(Stage::Trace, Check::TraceFile, message) });
    } else if expected
        .iter()
        .zip(&actual)
        .any(|(expected, actual)| parts(expected).1 != ANY_NAME && parts(actual).1 == ANY_NAME)
    {
        findings.unchecked.push(format!("the names in trace_file: {} gives none for some events", tally.format));
    }
}
