//! From the text that runtimes print to common events. Pure, streaming, and in bounded memory.
//!
//! Each format is one file behind [`Format`]. Lines that none claims are passed on untouched.

mod acc_time;
mod cray;
mod cupti;
mod libgomp;
mod libomptarget;
mod names;
mod notify;
mod reader;
mod summary;
mod tally;
#[cfg(test)]
mod tests;

pub use names::{is_bookkeeping, is_directive_kernel, runtime_kernel_sign};
pub use reader::{Reader, Route};
pub use summary::Summary;
pub use tally::{Group, Tally};

use crate::model::{Env, Event, EventKind, Target, TraceSource};

/// What one line of a trace says.
enum Line {
    Event(Event),
    /// A report's count of like events.
    Repeated(Event, u64),
    /// Nothing that is counted.
    Remark,
    /// Some work went unrecorded, so all counts are lower bounds.
    Gap(String),
    /// The tracer did not work, so the trace proves nothing.
    Failure(String),
}

trait Format: Send {
    fn name(&self) -> &'static str;

    /// The kinds of event that it reports.
    fn kinds(&self) -> &'static [EventKind];

    fn has_bytes(&self) -> bool {
        true
    }

    /// The variables that make the runtime print it.
    fn switches(&self, _target: Target) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// For `grep -E` in a reproducer: its lines of launches, uploads and downloads.
    fn signs(&self) -> [Option<&'static str>; 3] {
        [None; 3]
    }

    /// Where its text begins in the line. A program that omits its newline leaves text before it.
    fn start(&mut self, line: &[u8]) -> Option<usize>;

    /// Reads the text from `start` on.
    fn parse(&mut self, text: &str) -> Line;
}

const ALL_KINDS: &[EventKind] = <EventKind as strum::VariantArray>::VARIANTS;

fn format_of(source: TraceSource) -> Option<Box<dyn Format>> {
    Some(match source {
        TraceSource::Nvhpc => Box::new(notify::Notify),
        TraceSource::Libomptarget => Box::new(libomptarget::Libomptarget::default()),
        TraceSource::Libgomp => Box::new(libgomp::Libgomp::default()),
        TraceSource::Cray => Box::new(cray::Cray::default()),
        TraceSource::Cupti => Box::new(cupti::Cupti),
        TraceSource::None => return None,
    })
}

pub fn switches(source: TraceSource, target: Target) -> Env {
    let switches = format_of(source).map_or(&[][..], |format| format.switches(target));
    switches.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect()
}

pub fn signs(source: TraceSource) -> [Option<&'static str>; 3] {
    format_of(source).map_or([None; 3], |format| format.signs())
}

/// Most informative first: where a log holds several, the first is summarised.
fn all_formats() -> Vec<Box<dyn Format>> {
    let sources =
        [TraceSource::Nvhpc, TraceSource::Libomptarget, TraceSource::Cray, TraceSource::Cupti, TraceSource::Libgomp];
    let mut formats: Vec<_> = sources.into_iter().filter_map(format_of).collect();
    formats.push(Box::new(acc_time::AccTime::default()));
    formats
}

fn find(line: &[u8], marker: &str) -> Option<usize> {
    memchr::memmem::find(line, marker.as_bytes())
}

/// The number with which the text starts.
fn leading_number<T: std::str::FromStr>(text: &str) -> Option<T> {
    text[..text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len())].parse().ok()
}

/// The number that follows the key.
fn number_after<T: std::str::FromStr>(text: &str, key: &str) -> Option<T> {
    leading_number(text.split_once(key)?.1)
}
