//! The Cray compilers' runtime under `CRAY_ACC_DEBUG=2`.

use super::{Format, Line, find, leading_number, number_after};
use crate::model::{Event, EventKind, Target};

const MARKER: &str = "ACC: ";
/// One line can name several actions; the first of these that it names is its event.
const ACTIONS: [(&str, EventKind); 4] = [
    ("copy to acc", EventKind::Upload),
    ("copy to host", EventKind::Download),
    ("allocate", EventKind::Allocation),
    ("free", EventKind::Free),
];

#[derive(Default)]
pub struct Cray {
    /// A transfer's items have no position of their own.
    file: Option<String>,
    line: Option<u32>,
    device: Option<u32>,
}

impl Format for Cray {
    fn name(&self) -> &'static str {
        "cray"
    }

    // Allocations that come with a copy are not counted apart, so their number is not known.
    fn kinds(&self) -> &'static [EventKind] {
        &[EventKind::Launch, EventKind::Upload, EventKind::Download, EventKind::Wait]
    }

    fn switches(&self, _target: Target) -> &'static [(&'static str, &'static str)] {
        &[("CRAY_ACC_DEBUG", "2")]
    }

    fn signs(&self) -> [Option<&'static str>; 3] {
        ["Execute kernel", "copy to acc '", "copy to host.* '"].map(Some)
    }

    fn start(&mut self, line: &[u8]) -> Option<usize> {
        // Errors have the same prefix, and belong with the program's own; so does "OpenACC: ".
        find(line, MARKER).filter(|at| !line[..*at].ends_with(b"Open") && find(line, "CRAY_ACC_ERROR").is_none())
    }

    fn parse(&mut self, text: &str) -> Line {
        let text = text.trim_start_matches(MARKER).trim_start();
        if let Some((file, line)) = text.rsplit_once(" from ").and_then(|(_, position)| position.rsplit_once(':')) {
            (self.file, self.line) = (Some(file.to_owned()), leading_number(line));
        }
        self.device = number_after(text, "Get Device ").or(self.device);
        let event = |kind| Event { file: self.file.clone(), line: self.line, device: self.device, ..Event::new(kind) };

        if let Some(rest) = text.strip_prefix("Execute kernel ") {
            return Line::Event(Event { symbol: rest.split(' ').next().map(Into::into), ..event(EventKind::Launch) });
        }
        if text.starts_with("Wait ") {
            return Line::Event(event(EventKind::Wait));
        }
        if text.starts_with("Transfer ") {
            return Line::Gap("CRAY_ACC_DEBUG=1 does not list the items of a transfer; use 2".into());
        }
        let item = || {
            let (actions, rest) = text.split_once(" '")?;
            let (name, size) = rest.rsplit_once("' (")?;
            let (_, kind) = ACTIONS.iter().find(|(action, _)| actions.contains(action))?;
            Some(Event { symbol: Some(name.to_owned()), bytes: leading_number(size), ..event(*kind) })
        };
        item().map_or(Line::Remark, Line::Event)
    }
}
