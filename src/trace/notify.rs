//! NVHPC and PGI under `PGI_ACC_NOTIFY` and its later names.

use super::{ALL_KINDS, Format, Line, find};
use crate::model::{Event, EventKind, Target};

/// `alloc` and `free` are the runtime's own memory pool; `create` and `delete` are the program's data.
const VERBS: [(&str, Option<EventKind>); 7] = [
    ("launch", Some(EventKind::Launch)),
    ("upload", Some(EventKind::Upload)),
    ("download", Some(EventKind::Download)),
    ("create", Some(EventKind::Allocation)),
    ("delete", Some(EventKind::Free)),
    ("alloc", None),
    ("free", None),
];
const OPENINGS: [&str; 6] = ["Enter ", "Leave ", "Implicit wait", "Explicit wait", "Wait ", "wait "];

pub struct Notify;

impl Format for Notify {
    fn name(&self) -> &'static str {
        "nvhpc"
    }

    fn kinds(&self) -> &'static [EventKind] {
        ALL_KINDS
    }

    fn switches(&self, _target: Target) -> &'static [(&'static str, &'static str)] {
        // All three names are in use, and which of them wins is not documented.
        &[("PGI_ACC_NOTIFY", "31"), ("NV_ACC_NOTIFY", "31"), ("NVCOMPILER_ACC_NOTIFY", "31")]
    }

    fn signs(&self) -> [Option<&'static str>; 3] {
        ["launch CUDA", "upload CUDA", "download CUDA"].map(Some)
    }

    fn start(&mut self, line: &[u8]) -> Option<usize> {
        let with_verb = find(line, " CUDA ").and_then(|at| {
            let (before, after) = (line[..at].trim_ascii_end(), &line[at + " CUDA ".len()..]);
            let (verb, _) = VERBS.iter().find(|(verb, _)| before.ends_with(verb.as_bytes()))?;
            let has_fields = (after.starts_with(b"data ") || after.starts_with(b"kernel ")) && after.contains(&b'=');
            has_fields.then(|| before.len() - verb.len())
        });
        with_verb.or_else(|| {
            let fields = find(line, " device=").filter(|at| find(&line[*at..], " threadid=").is_some())?;
            OPENINGS.iter().filter_map(|opening| find(&line[..fields], opening)).min()
        })
    }

    fn parse(&mut self, text: &str) -> Line {
        let kind = match VERBS.iter().find(|(verb, _)| text.starts_with(verb)) {
            Some((_, kind)) => *kind,
            None => (!text.starts_with("Enter ") && !text.starts_with("Leave ")).then_some(EventKind::Wait),
        };
        let Some(kind) = kind else { return Line::Remark };
        let mut event = Event::new(kind);
        for (key, value) in fields(text) {
            match key {
                "file" => event.file = Some(value.to_owned()),
                "line" => event.line = value.parse().ok(),
                "device" => event.device = value.parse().ok(),
                "bytes" => event.bytes = value.parse().ok(),
                "variable" | "kernelname" => event.symbol = Some(value.to_owned()),
                "function" if kind == EventKind::Launch => event.name = Some(value.to_owned()),
                _ => {}
            }
        }
        Line::Event(event)
    }
}

/// `key=value` pairs in any order. A value may hold spaces, so it ends only where the next key starts.
fn fields(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let bytes = text.as_bytes();
    let is_key_byte = |byte: &u8| byte.is_ascii_alphabetic() || matches!(byte, b'_' | b'-');
    let keys = memchr::memchr_iter(b'=', bytes).filter_map(move |equals| {
        let space = bytes[..equals].iter().rposition(|byte| !is_key_byte(byte))?;
        (bytes[space] == b' ' && space + 1 < equals).then_some((space + 1, equals))
    });
    let mut keys = keys.peekable();
    std::iter::from_fn(move || {
        let (start, equals) = keys.next()?;
        let end = keys.peek().map_or(text.len(), |(next, _)| *next);
        Some((&text[start..equals], text[equals + 1..end].trim_end()))
    })
}
