//! The `expect` table.

use super::format::{EventEntry, ExpectTable};
use super::lower::Lowering;
use super::shapes::Name;
use crate::model::{
    EventExpect, EventKind, EventPattern, Expect, ExpectedText, Ignore, Measure, StreamExpect, TextOrigin, Tolerance,
    TraceExpect,
};

const EXPECTED_FILE_LIMIT: u64 = 256 * 1024 * 1024;

impl Lowering<'_> {
    /// `stem` is that of the file for which `each` made the case; it replaces `{stem}` in file names.
    pub fn expect(&mut self, table: &ExpectTable, stem: Option<&str>) -> Expect {
        if let Some(skip) = table.skip_exit.as_ref().filter(|skip| ***skip == table.exit.unwrap_or(0)) {
            self.reject(skip, "`skip_exit` is the status of a successful run", "choose another, such as 77");
        }
        let tolerance = (table.tolerance.is_some() || table.absolute_tolerance.is_some()).then(|| Tolerance {
            relative: table.tolerance.unwrap_or_default(),
            absolute: table.absolute_tolerance.unwrap_or_default(),
        });
        Expect {
            exit: table.exit,
            skip_exit: table.skip_exit.as_deref().copied(),
            stdout: StreamExpect {
                equals: self.expected_text(&table.stdout, &table.stdout_file, stem),
                matches: table.stdout_matches.clone(),
                forbids: table.stdout_forbids.clone(),
            },
            stderr: StreamExpect {
                equals: self.expected_text(&table.stderr, &table.stderr_file, stem),
                matches: table.stderr_matches.clone(),
                forbids: table.stderr_forbids.clone(),
            },
            tolerance,
            build_matches: table.build_matches.clone(),
            build_forbids: table.build_forbids.clone(),
            offload: table.offload,
            trace: TraceExpect {
                events: events(table),
                order: table.order.clone(),
                golden: self.expected_text(&None, &table.trace_file, stem),
                ignore: table.ignore.as_ref().map(|ignore| Ignore {
                    bookkeeping: ignore.bookkeeping,
                    variables: ignore.variables.clone(),
                    smaller_than: ignore.smaller_than,
                }),
            },
        }
    }

    fn expected_text(&mut self, text: &Option<Name>, file: &Option<Name>, stem: Option<&str>) -> Option<ExpectedText> {
        let Some(file) = file else {
            let origin = |text: &Name| TextOrigin { file: self.document.path.clone(), span: Some(text.span()) };
            return text.as_ref().map(|text| ExpectedText { bytes: text.as_bytes().to_owned(), origin: origin(text) });
        };
        if text.is_some() {
            self.reject(file, "the expected text is given both here and in a file", "keep one of the two");
        }
        let name = file.replace("{stem}", stem.unwrap_or("{stem}"));
        let path = self.document.resolve(&name);
        if !path.is_file() {
            let remedy =
                "paths are relative to this file; to fill a new one, create it empty, run, and use `offmatrix bless`";
            self.reject(file, format!("the file `{name}` does not exist"), remedy);
            return None;
        }
        if path.metadata().is_ok_and(|metadata| metadata.len() > EXPECTED_FILE_LIMIT) {
            self.reject(file, "the file is larger than the limit of 256 MiB", "have the program print a checksum");
            return None;
        }
        match std::fs::read(&path) {
            Ok(bytes) => Some(ExpectedText { bytes, origin: TextOrigin { file: path, span: None } }),
            Err(error) => {
                self.reject(file, format!("cannot read {}: {error}", path.display()), "check its permissions");
                None
            }
        }
    }
}

fn events(table: &ExpectTable) -> Vec<EventExpect> {
    let totals = [
        ("launches", EventKind::Launch, Measure::Count, table.launches),
        ("uploads", EventKind::Upload, Measure::Count, table.uploads),
        ("downloads", EventKind::Download, Measure::Count, table.downloads),
        ("bytes_up", EventKind::Upload, Measure::Bytes, table.bytes_up),
        ("bytes_down", EventKind::Download, Measure::Bytes, table.bytes_down),
    ];
    let mut events = Vec::new();
    for (label, kind, measure, range) in totals {
        let pattern = EventPattern { kind, name: None };
        events.extend(range.map(|range| EventExpect { label: label.to_owned(), pattern, measure, range }));
    }
    // `conform` has removed the keys that do not parse.
    for (pattern, entry) in
        table.events.iter().filter_map(|(key, entry)| Some((key.parse::<EventPattern>().ok()?, entry)))
    {
        let (count, bytes) = match *entry {
            EventEntry::Count(count) => (Some(count), None),
            EventEntry::Measures { count: None, bytes: None } => (">=1".parse().ok(), None),
            EventEntry::Measures { count, bytes } => (count, bytes),
        };
        for (word, measure, range) in [("count", Measure::Count, count), ("bytes", Measure::Bytes, bytes)] {
            let label = format!("{word} of `{pattern}`");
            events.extend(range.map(|range| EventExpect { label, pattern: pattern.clone(), measure, range }));
        }
    }
    events
}
