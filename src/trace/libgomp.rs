//! GCC's runtime under `GOMP_DEBUG` (NVIDIA) or `GCN_DEBUG` (AMD). It reports launches alone.
//!
//! `GOACC_parallel_keyed` is printed for the host too, so only the plugins' own lines count.

use super::{Format, Line, find};
use crate::model::{Event, EventKind, Target};

/// These are distinctive enough to be recognised after a program's unfinished line.
const MARKERS: [&str; 10] = [
    "  nvptx_exec: ",
    "  GOMP_OFFLOAD_",
    "GOMP_NVPTX_JIT: ",
    "GOACC_parallel_keyed: ",
    "GOACC_data_start: ",
    "  GOACC_data_start: ",
    "  GOACC_data_end: ",
    "  GOACC_parallel_keyed: ",
    "GCN debug: ",
    "GCN warning: ",
];
const OPENINGS: [&str; 16] = [
    "Link complete: ",
    "Link log ",
    "cuOccupancyMaxPotentialBlockSize: ",
    " warp_size=",
    " default dimensions [",
    "GOACC_",
    "  GOACC_",
    "goacc_",
    "  goacc_",
    "  nvptx_",
    "  gomp_",
    "gomp_attach_pointer: ",
    "gomp_detach_pointer: ",
    "  present_create_copy",
    "  delete_copyout",
    "  map_push",
];

/// The driver cuts its log off at a fixed size, even in the first word of a line.
fn continues_log(line: &[u8]) -> bool {
    let openings = ["info    : ", "warning : ", "ptxas "].map(str::as_bytes);
    openings.iter().any(|opening| line.starts_with(opening) || opening.starts_with(line))
        || find(line, " bytes stack frame").is_some()
}

#[derive(Default, PartialEq)]
enum Section {
    #[default]
    Outside,
    /// The runtime has announced its just-in-time compiler, and is about to list or link code.
    Loading,
    /// Between the two rules around a dump of PTX.
    Dump,
    /// The link log, whose lines start with their severity.
    Log,
}

#[derive(Default)]
pub struct Libgomp {
    section: Section,
    /// The announcement comes once, but each library is loaded when it is first needed.
    announced: bool,
}

impl Format for Libgomp {
    fn name(&self) -> &'static str {
        "libgomp"
    }

    fn kinds(&self) -> &'static [EventKind] {
        &[EventKind::Launch]
    }

    fn switches(&self, target: Target) -> &'static [(&'static str, &'static str)] {
        if target == Target::Amd { &[("GCN_DEBUG", "1")] } else { &[("GOMP_DEBUG", "1")] }
    }

    fn signs(&self) -> [Option<&'static str>; 3] {
        [Some(": launch |Going to dispatch kernel"), None, None]
    }

    fn start(&mut self, line: &[u8]) -> Option<usize> {
        let starts = |opening: &&str| line.starts_with(opening.as_bytes());
        let in_section = match self.section {
            Section::Outside => false,
            Section::Loading => [&b"---"[..], b"Linking"].contains(&line),
            Section::Dump => true,
            Section::Log => continues_log(line),
        };
        if in_section || self.announced && line == b"Loading:" || OPENINGS.iter().any(starts) {
            return Some(0);
        }
        MARKERS.iter().filter_map(|marker| find(line, marker)).min()
    }

    fn parse(&mut self, text: &str) -> Line {
        self.announced |= text.starts_with("GOMP_NVPTX_JIT");
        self.section = match (&self.section, text) {
            (Section::Dump, "---") => Section::Loading,
            (Section::Dump, _) | (Section::Loading, "---") => Section::Dump,
            (_, "Loading:") | (Section::Loading, "Linking") => Section::Loading,
            _ if text.starts_with("GOMP_NVPTX_JIT") => Section::Loading,
            _ if text.starts_with("Link log") => Section::Log,
            (Section::Log, _) if continues_log(text.as_bytes()) => Section::Log,
            _ => Section::Outside,
        };
        let text = text.trim_start();
        let nvidia =
            ["nvptx_exec: kernel ", "GOMP_OFFLOAD_run: kernel "].iter().find_map(|opening| text.strip_prefix(opening));
        let amd = || text.strip_prefix("GCN debug: Going to dispatch kernel ")?.split_once(" on device ");
        match (nvidia.and_then(|rest| rest.split_once(": launch ")), amd()) {
            (Some((kernel, _)), _) => {
                Line::Event(Event { symbol: Some(kernel.into()), ..Event::new(EventKind::Launch) })
            }
            (_, Some((kernel, device))) => Line::Event(Event {
                symbol: Some(kernel.into()),
                device: device.parse().ok(),
                ..Event::new(EventKind::Launch)
            }),
            _ => Line::Remark,
        }
    }
}
