//! LLVM's offload runtime under `LIBOMPTARGET_INFO`.

use super::{Format, Line, find, leading_number, number_after};
use crate::model::{Event, EventKind, Target};

const MARKER: &str = " info: ";
/// Who speaks varies with the release and the plugin.
const SPEAKERS: [&str; 6] = ["Libomptarget", "omptarget", "\"PluginInterface\"", "PluginInterface", "CUDA", "AMDGPU"];
const MESSAGES: [(&str, Option<EventKind>); 6] = [
    ("Launching kernel ", Some(EventKind::Launch)),
    ("Copying data from host to device", Some(EventKind::Upload)),
    ("Copying data from device to host", Some(EventKind::Download)),
    ("Creating new map entry", Some(EventKind::Allocation)),
    ("Removing map entry", Some(EventKind::Free)),
    ("Mapping exists", None),
];

/// A prefix and its message are written apart, so threads can put two prefixes on one line and the
/// second message on a later one.
#[derive(Default)]
pub struct Libomptarget {
    awaited_messages: usize,
}

impl Format for Libomptarget {
    fn name(&self) -> &'static str {
        "libomptarget"
    }

    fn kinds(&self) -> &'static [EventKind] {
        &[EventKind::Launch, EventKind::Upload, EventKind::Download, EventKind::Allocation, EventKind::Free]
    }

    fn switches(&self, _target: Target) -> &'static [(&'static str, &'static str)] {
        // 8 for mappings, 16 for launches, 32 for copies.
        &[("LIBOMPTARGET_INFO", "56")]
    }

    fn signs(&self) -> [Option<&'static str>; 3] {
        ["Launching kernel __omp", "from host to device", "from device to host"].map(Some)
    }

    fn start(&mut self, line: &[u8]) -> Option<usize> {
        let Some(marker) = find(line, MARKER) else {
            let awaited = self.awaited_messages > 0;
            return MESSAGES.iter().filter(|_| awaited).find_map(|(message, _)| find(line, message));
        };
        let number = line[..marker].iter().rposition(|byte| !byte.is_ascii_digit() && *byte != b'-')?;
        let before = line[..=number].strip_suffix(b" device ")?;
        SPEAKERS.iter().find(|speaker| before.ends_with(speaker.as_bytes())).map(|speaker| before.len() - speaker.len())
    }

    fn parse(&mut self, text: &str) -> Line {
        let (prefixes, text) = text.rsplit_once(MARKER).map_or((None, text), |(prefixes, text)| (Some(prefixes), text));
        let found = MESSAGES.iter().find_map(|(message, kind)| Some((*kind, text.strip_prefix(message)?)));
        self.awaited_messages = match prefixes {
            Some(prefixes) => self.awaited_messages + prefixes.matches(MARKER).count() + usize::from(found.is_none()),
            None => self.awaited_messages.saturating_sub(1),
        };
        let Some((Some(kind), rest)) = found else { return Line::Remark };

        let mut event = Event::new(kind);
        event.device = prefixes.and_then(|prefixes| number_after(prefixes, " device "));
        if kind == EventKind::Launch {
            let symbol = rest.split(' ').next().unwrap_or_default();
            event.line = symbol.rsplit_once("_l").and_then(|(_, line)| leading_number(line));
            event.symbol = Some(symbol.to_owned());
        } else {
            event.bytes = number_after(rest, " Size=");
            event.symbol =
                rest.split_once(" Name=").map(|(_, name)| name).filter(|name| *name != "unknown").map(Into::into);
        }
        Line::Event(event)
    }
}
