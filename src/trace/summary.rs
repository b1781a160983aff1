//! What `offmatrix trace` says about a log.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, BufRead};

use serde::Serialize;

use super::{Group, Reader, Route, Tally, is_bookkeeping};
use crate::model::{Counts, EventKind, shortened};

const UNKNOWN_LINES_KEPT: usize = 20;

#[derive(Debug, Default, Serialize)]
pub struct Summary {
    /// Absent if the log holds no trace.
    pub source: Option<&'static str>,
    #[serde(flatten)]
    pub counts: Counts,
    pub allocations: Option<u64>,
    pub frees: Option<u64>,
    pub waits: Option<u64>,
    /// Most launched first.
    pub kernels: Vec<Kernel>,
    /// Most bytes first.
    pub variables: Vec<Variable>,
    /// Transfers of one variable, in one direction and of one size; most bytes first.
    pub repeated: Vec<Repeat>,
    pub notes: Vec<String>,
    /// Lines that are no part of a trace: their number, and the first few.
    pub other_lines: u64,
    pub first_other_lines: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Kernel {
    pub name: String,
    pub launches: u64,
    /// Of its first launch.
    pub file: Option<String>,
    pub line: Option<u32>,
}

#[derive(Debug, Default, Serialize)]
pub struct Variable {
    pub name: String,
    pub uploads: u64,
    pub downloads: u64,
    pub bytes_up: u64,
    pub bytes_down: u64,
}

#[derive(Debug, Serialize)]
pub struct Repeat {
    pub kind: EventKind,
    pub name: Option<String>,
    pub bytes: u64,
    pub times: u64,
}

impl Summary {
    pub fn read(mut input: impl BufRead) -> io::Result<Self> {
        let (mut reader, mut summary) = (Reader::detecting(), Self::default());
        let mut inside_line = false;
        let mut sink = |route, bytes: &[u8]| {
            if route == Route::Other && !inside_line {
                summary.other_lines += 1;
                if summary.first_other_lines.len() < UNKNOWN_LINES_KEPT {
                    summary.first_other_lines.push(shortened(String::from_utf8_lossy(bytes).trim_end(), 200));
                }
            }
            inside_line = !bytes.ends_with(b"\n");
        };
        if input.fill_buf()?.starts_with("\u{feff}".as_bytes()) {
            input.consume("\u{feff}".len());
        }
        reader.feed_all(input, &mut sink)?;

        let mut tallies = reader.finish(&mut sink);
        tallies.retain(|tally| tally.lines > 0);
        tallies.sort_by_key(|tally| tally.groups().next().is_none());
        match tallies.split_first() {
            Some((best, others)) => summary.describe(best, others),
            None => {
                let zero = Some(0);
                summary.counts =
                    Counts { launches: zero, uploads: zero, downloads: zero, bytes_up: zero, bytes_down: zero };
            }
        }
        Ok(summary)
    }

    fn describe(&mut self, tally: &Tally, others: &[Tally]) {
        self.source = Some(tally.format);
        self.counts = tally.counts(|_| true);
        [self.allocations, self.frees, self.waits] =
            [EventKind::Allocation, EventKind::Free, EventKind::Wait].map(|kind| tally.count_of(kind, |_| true));
        self.kernels = kernels(tally);
        self.variables = variables(tally);

        let own = |group: &&Group| !group.event.symbol.as_deref().is_some_and(is_bookkeeping);
        let repeats = tally.groups().filter(|group| group.event.kind.is_transfer() && group.count > 1).filter(own);
        let repeat = |Group { event, count, .. }: &Group| {
            Some(Repeat { kind: event.kind, name: event.name.clone(), bytes: event.bytes?, times: *count })
        };
        self.repeated = repeats.filter_map(repeat).collect();
        self.repeated.sort_by_key(|repeat| Reverse(repeat.bytes.saturating_mul(repeat.times)));

        self.notes.extend(tally.gap.iter().map(|gap| format!("the counts are lower bounds: {gap}")));
        self.notes.extend(tally.failure.clone());
        self.notes
            .extend(others.iter().map(|other| format!("its lines in the format {} are not counted", other.format)));
    }
}

fn kernels(tally: &Tally) -> Vec<Kernel> {
    let mut kernels = BTreeMap::new();
    for Group { event, count, .. } in tally.groups().filter(|group| group.event.kind == EventKind::Launch) {
        let name = event.name.clone().unwrap_or_else(|| "?".into());
        let new = || Kernel { name: name.clone(), launches: 0, file: event.file.clone(), line: event.line };
        let kernel = kernels.entry(name.clone()).or_insert_with(new);
        kernel.launches = kernel.launches.saturating_add(*count);
    }
    let mut kernels: Vec<_> = kernels.into_values().collect();
    kernels.sort_by_key(|kernel| Reverse(kernel.launches));
    kernels
}

fn variables(tally: &Tally) -> Vec<Variable> {
    let mut variables = BTreeMap::new();
    for group in tally.groups().filter(|group| group.event.kind.is_transfer()) {
        let Some(name) = &group.event.name else { continue };
        let variable = variables.entry(name).or_insert_with(|| Variable { name: name.clone(), ..Variable::default() });
        let (count, bytes) = match group.event.kind {
            EventKind::Upload => (&mut variable.uploads, &mut variable.bytes_up),
            _ => (&mut variable.downloads, &mut variable.bytes_down),
        };
        *count = count.saturating_add(group.count);
        *bytes = bytes.saturating_add(group.bytes.unwrap_or_default());
    }
    let mut variables: Vec<_> = variables.into_values().collect();
    variables.sort_by_key(|variable| Reverse(variable.bytes_up.saturating_add(variable.bytes_down)));
    variables
}
