//! Cuts a stream into lines, and sorts them into the trace and everything else.

use std::io::{self, BufRead};

use super::{Format, Tally, all_formats, format_of};
use crate::model::TraceSource;

/// Longer than any event's line. Of a line twice as long, only the newer half is held back.
const LINE_LIMIT: usize = 64 * 1024;
/// Events whose order is remembered for a cell: 4 MB of them.
const ORDER_LIMIT: usize = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    Trace,
    /// The program's own text, or a line that no format knows.
    Other,
}

pub struct Reader {
    formats: Vec<(Box<dyn Format>, Tally)>,
    /// The format that claimed the last line, and so is asked first.
    latest: usize,
    unfinished: Vec<u8>,
    /// Whether the stream is inside an overlong line of the trace.
    skipping: bool,
}

impl Reader {
    /// Without a source, every byte is passed on.
    pub fn of(source: Option<TraceSource>) -> Self {
        Self::new(source.and_then(format_of).into_iter().collect(), ORDER_LIMIT)
    }

    /// For a log of unknown origin. It does not remember the order of events.
    pub fn detecting() -> Self {
        Self::new(all_formats(), 0)
    }

    fn new(formats: Vec<Box<dyn Format>>, order_limit: usize) -> Self {
        let tallies: Vec<_> = formats.iter().map(|format| Tally::new(format.as_ref(), order_limit)).collect();
        Self { formats: formats.into_iter().zip(tallies).collect(), latest: 0, unfinished: Vec::new(), skipping: false }
    }

    /// Every byte reaches `sink` once, in order, though perhaps only on a later call.
    pub fn feed(&mut self, bytes: &[u8], sink: &mut impl FnMut(Route, &[u8])) {
        if self.formats.is_empty() {
            return sink(Route::Other, bytes);
        }
        let mut rest = bytes;
        while !rest.is_empty() {
            let end = memchr::memchr(b'\n', rest);
            let piece;
            (piece, rest) = rest.split_at(end.map_or(rest.len(), |at| at + 1));
            if self.skipping {
                sink(Route::Trace, piece);
                self.skipping = end.is_none();
            } else if end.is_some() && self.unfinished.is_empty() {
                self.line(piece, sink);
            } else {
                self.hold(piece, end.is_some(), sink);
            }
        }
    }

    pub fn feed_all(&mut self, mut input: impl BufRead, sink: &mut impl FnMut(Route, &[u8])) -> io::Result<()> {
        while let bytes @ [_, ..] = input.fill_buf()? {
            let length = bytes.len();
            self.feed(bytes, sink);
            input.consume(length);
        }
        Ok(())
    }

    fn hold(&mut self, piece: &[u8], ends_line: bool, sink: &mut impl FnMut(Route, &[u8])) {
        let mut line = std::mem::take(&mut self.unfinished);
        line.extend_from_slice(piece);
        let overlong = line.len() > 2 * LINE_LIMIT;
        // An event that starts in the newer half may still be incomplete, so it is held back with that half.
        if ends_line || overlong && self.claim(&line).is_some_and(|start| start < line.len() - LINE_LIMIT) {
            self.line(&line, sink);
            self.skipping = !ends_line;
            line.clear();
        } else if overlong {
            let older = line.len() - LINE_LIMIT;
            sink(Route::Other, &line[..older]);
            line.drain(..older);
        }
        self.unfinished = line;
    }

    fn claim(&mut self, line: &[u8]) -> Option<usize> {
        let count = self.formats.len();
        let (format, start) = (self.latest..self.latest + count)
            .find_map(|at| Some((at % count, self.formats[at % count].0.start(line)?)))?;
        self.latest = format;
        Some(start)
    }

    fn line(&mut self, line: &[u8], sink: &mut impl FnMut(Route, &[u8])) {
        let content = line.strip_suffix(b"\n").unwrap_or(line);
        let content = content.strip_suffix(b"\r").unwrap_or(content);
        let Some(start) = self.claim(content) else { return sink(Route::Other, line) };
        let (format, tally) = &mut self.formats[self.latest];
        let text = &content[start..];
        tally.add(match std::str::from_utf8(text) {
            Ok(text) => format.parse(text),
            Err(_) => format.parse(&String::from_utf8_lossy(text)),
        });
        if start > 0 {
            sink(Route::Other, &line[..start]);
        }
        sink(Route::Trace, &line[start..]);
    }

    /// The tallies of the formats that were looked for, most informative first.
    pub fn finish(mut self, sink: &mut impl FnMut(Route, &[u8])) -> Vec<Tally> {
        let last = std::mem::take(&mut self.unfinished);
        if !last.is_empty() {
            self.line(&last, sink);
        }
        self.formats.into_iter().map(|(_, tally)| tally).collect()
    }
}
