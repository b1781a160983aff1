//! Compares output with what was expected: as bytes, or with a tolerance for the numbers in it.

use std::sync::LazyLock;
use std::time::Duration;

use regex::bytes::Regex;
use similar::TextDiff;

use crate::model::{Tolerance, bytes_regex, shortened};

const DIFF_LINES: usize = 60;
/// Lines from the first difference on that the diff may look at.
const DIFF_WINDOW: usize = 2000;

pub struct Difference {
    /// Such as `at line 1: got "3", expected "8"`.
    pub summary: String,
    pub diff: String,
}

/// The lines of a text, however an editor saved it: a byte-order mark, CRLF and the last newline do not count.
pub fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let lines = text.split_inclusive(|byte| *byte == b'\n');
    lines.map(|line| line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(line))
}

pub fn compare(expected: &[u8], actual: &[u8], tolerance: Tolerance) -> Option<Difference> {
    compare_lines(lines(expected), lines(actual), |expected, actual| agree(expected, actual, tolerance))
}

pub fn compare_lines<'a>(
    expected: impl Iterator<Item = &'a [u8]> + Clone,
    actual: impl Iterator<Item = &'a [u8]> + Clone,
    agree: impl Fn(&[u8], &[u8]) -> bool,
) -> Option<Difference> {
    let first = expected.clone().zip(actual.clone()).take_while(|(expected, actual)| agree(expected, actual)).count();
    let start = first.saturating_sub(3);
    let expected: Vec<_> = expected.skip(start).take(DIFF_WINDOW).collect();
    let actual: Vec<_> = actual.skip(start).take(DIFF_WINDOW).collect();
    let (wanted, got) = (expected.get(first - start), actual.get(first - start));
    wanted.or(got)?;
    let quoted = |line: Option<&&[u8]>| line.map_or("nothing".into(), |line| format!("\"{}\"", shown(line, 100)));
    let summary = format!("at line {}: got {}, expected {}", first + 1, quoted(got), quoted(wanted));

    // Lines that agree are made equal, so that the diff shows only what fails.
    let agree_at = |at: usize| expected.get(at).is_some_and(|expected| agree(expected, actual[at]));
    let line_of = |line: &[u8]| shown(line, 400) + "\n";
    let old: String = expected.iter().map(|line| line_of(line)).collect();
    let new: String =
        (0..actual.len()).map(|at| line_of(if agree_at(at) { expected[at] } else { actual[at] })).collect();
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&old, &new);

    let mut text = vec!["--- expected".to_owned(), "+++ actual".to_owned()];
    for hunk in diff.grouped_ops(3) {
        text.extend(hunk.first().map(|op| format!("@@ line {} @@", start + op.old_range().start + 1)));
        let changes = hunk.iter().flat_map(|op| diff.iter_changes(op));
        text.extend(changes.map(|change| format!("{}{}", change.tag(), change.value().trim_end_matches('\n'))));
    }
    if text.len() > DIFF_LINES {
        text.splice(DIFF_LINES.., ["@@ more differences follow @@".to_owned()]);
    }
    Some(Difference { summary, diff: text.join("\n") })
}

/// Bytes that are not UTF-8 are spelt out, so that lines which differ never look alike.
fn shown(line: &[u8], characters: usize) -> String {
    let chunks = line[..line.len().min(4 * characters + 4)].utf8_chunks();
    let text: String = chunks
        .map(|chunk| format!("{}{}", chunk.valid().replace('\r', "\\r"), chunk.invalid().escape_ascii()))
        .collect();
    shortened(&text, characters)
}

fn agree(expected: &[u8], actual: &[u8], tolerance: Tolerance) -> bool {
    if expected == actual || tolerance == Tolerance::default() {
        return expected == actual;
    }
    tokens(expected).count() == tokens(actual).count()
        && tokens(expected).zip(tokens(actual)).all(|(expected, actual)| match (number(expected), number(actual)) {
            (Some(expected), Some(actual)) => {
                (expected - actual).abs() <= tolerance.absolute.max(tolerance.relative * expected.abs())
            }
            _ => expected == actual,
        })
}

/// Numbers, words and single marks. Blanks only separate them, because columns shift with the digits.
fn tokens(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        bytes_regex(
            r"(?s-u)0[xX][0-9a-fA-F]+|[0-9]+(?:\.[0-9]+){2,}|[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eEdD][-+]?[0-9]+)?|\w+|[^ \t]",
        )
    });
    TOKEN.find_iter(line).map(|token| token.as_bytes())
}

fn number(token: &[u8]) -> Option<f64> {
    let text = std::str::from_utf8(token).ok()?.replace(['d', 'D'], "e");
    text.parse().ok().filter(|number: &f64| number.is_finite())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn same(expected: &str, actual: &str, relative: f64) -> bool {
        compare(expected.as_bytes(), actual.as_bytes(), Tolerance { relative, absolute: 0.0 }).is_none()
    }

    #[test]
    fn numbers_may_differ_within_the_tolerance_and_nothing_else_may() {
        for (expected, actual, agrees) in [
            ("pi 3.14159265", "pi   3.14159266", true),
            ("pi 3.14159265", "pi 3.1416", false),
            ("1.5D+03", "1500.0001", true),
            ("x 1", "x -1", false),
            ("0", "1e-30", false),
            ("1.0", "nan", false),
            ("1.0", "inf", false),
            ("1e999", "2e999", false),
            ("rank100000000", "rank100000001", false),
            ("sum 1 2", "sum 1", false),
            ("a b", "ab", false),
        ] {
            assert_eq!(same(expected, actual, 1e-6), agrees, "{expected} against {actual}");
        }
    }

    #[test]
    fn without_a_tolerance_only_the_line_endings_are_free() {
        assert!(same("\u{feff}a\r\nb", "a\nb\n", 0.0));
        for (expected, actual) in [("1.0", "1.00"), ("a", "a "), ("a\n", "a\n\n"), ("", "\n"), ("a\n", "")] {
            assert!(!same(expected, actual, 0.0), "{expected:?} against {actual:?}");
        }
        assert!(compare(b"\xff", b"\xfe", Tolerance::default()).unwrap().summary.contains(r#"got "\xfe""#));
    }

    #[test]
    fn the_diff_leaves_out_lines_that_are_within_the_tolerance() {
        let found = compare(b"1.0\n2.0\n", b"1.001\n3.0\n", Tolerance { relative: 0.01, absolute: 0.0 }).unwrap();
        assert_eq!(found.summary, r#"at line 2: got "3.0", expected "2.0""#);
        assert_eq!(found.diff, "--- expected\n+++ actual\n@@ line 1 @@\n 1.0\n-2.0\n+3.0");
    }
}
