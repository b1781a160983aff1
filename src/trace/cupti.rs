//! The lines that our own CUPTI probe writes.

use super::{ALL_KINDS, Format, Line, number_after};
use crate::model::{Event, EventKind};

const MARKER: &str = "cupti: ";

pub struct Cupti;

impl Format for Cupti {
    fn name(&self) -> &'static str {
        "cupti"
    }

    fn kinds(&self) -> &'static [EventKind] {
        ALL_KINDS
    }

    fn signs(&self) -> [Option<&'static str>; 3] {
        ["^cupti: launch", "^cupti: upload", "^cupti: download"].map(Some)
    }

    fn start(&mut self, line: &[u8]) -> Option<usize> {
        line.starts_with(MARKER.as_bytes()).then_some(0)
    }

    fn parse(&mut self, text: &str) -> Line {
        let (word, rest) = text.trim_start_matches(MARKER).split_once(' ').unwrap_or_default();
        match (word, word.parse()) {
            ("gap", _) => Line::Gap(rest.to_owned()),
            ("failed", _) => Line::Failure(format!("CUPTI failed: {rest}")),
            (_, Ok(kind)) => Line::Event(Event {
                device: number_after(rest, "device="),
                bytes: number_after(rest, "bytes="),
                symbol: rest.split_once("name=").map(|(_, name)| name).filter(|name| !name.is_empty()).map(Into::into),
                ..Event::new(kind)
            }),
            (_, Err(_)) => Line::Remark,
        }
    }
}
