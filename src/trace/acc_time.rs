//! The report that NVHPC and PGI print at exit under `*_ACC_TIME=1`: counts, but no bytes or order.

use super::{Format, Line, find, leading_number};
use crate::model::{Event, EventKind, Language};

const HEADING: &str = "Accelerator Kernel Timing data";
const COUNTS: [(&str, EventKind); 3] = [
    ("kernel launched ", EventKind::Launch),
    ("data copyin transfers: ", EventKind::Upload),
    ("data copyout transfers: ", EventKind::Download),
];

#[derive(Default)]
pub struct AccTime {
    inside: bool,
    file: Option<String>,
    function: Option<String>,
    device: Option<u32>,
}

impl Format for AccTime {
    fn name(&self) -> &'static str {
        "acc_time"
    }

    fn kinds(&self) -> &'static [EventKind] {
        &[EventKind::Launch, EventKind::Upload, EventKind::Download]
    }

    fn has_bytes(&self) -> bool {
        false
    }

    fn start(&mut self, line: &[u8]) -> Option<usize> {
        let names_source = || std::str::from_utf8(line).is_ok_and(|path| Language::of(path.as_ref()).is_some());
        let belongs = self.inside && (line.starts_with(b"  ") || line.starts_with(b"/") || names_source());
        if belongs { Some(0) } else { find(line, HEADING) }
    }

    fn parse(&mut self, text: &str) -> Line {
        self.inside = true;
        if !text.starts_with(' ') {
            self.file = Some(text.to_owned());
        } else if let Some((function, device)) = text.split_once("devicenum=") {
            self.function = function.split_whitespace().next().map(Into::into);
            self.device = leading_number(device);
        }
        let counted = COUNTS
            .iter()
            .find_map(|(words, kind)| Some((*kind, leading_number(&text.split_once(words)?.1.replace(',', ""))?)));
        let Some((kind, times)) = counted else { return Line::Remark };
        let event = Event {
            name: self.function.clone().filter(|_| kind == EventKind::Launch),
            file: self.file.clone(),
            line: leading_number(text.trim_start()),
            device: self.device,
            ..Event::new(kind)
        };
        Line::Repeated(event, times)
    }
}
