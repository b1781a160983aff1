//! What a case must do, and the ways in which it is known not to.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{CountRange, EventPattern, Evidence, Glob, Pattern, Stage};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Expect {
    pub exit: Option<u8>,
    pub skip_exit: Option<u8>,
    pub stdout: StreamExpect,
    pub stderr: StreamExpect,
    pub tolerance: Option<Tolerance>,
    pub build_matches: Vec<Pattern>,
    pub build_forbids: Vec<Pattern>,
    pub offload: Option<bool>,
    pub trace: TraceExpect,
}

impl Expect {
    /// Replaces each expectation that `change` also states. What is forbidden stays so.
    pub fn overlay(&mut self, change: &Self) {
        replace(&mut self.exit, &change.exit);
        replace(&mut self.skip_exit, &change.skip_exit);
        replace(&mut self.tolerance, &change.tolerance);
        replace(&mut self.offload, &change.offload);
        replace_all(&mut self.build_matches, &change.build_matches);
        self.build_forbids.extend_from_slice(&change.build_forbids);
        for (stream, change) in [(&mut self.stdout, &change.stdout), (&mut self.stderr, &change.stderr)] {
            replace(&mut stream.equals, &change.equals);
            replace_all(&mut stream.matches, &change.matches);
            stream.forbids.extend_from_slice(&change.forbids);
        }
        let (trace, change) = (&mut self.trace, &change.trace);
        replace(&mut trace.golden, &change.golden);
        replace(&mut trace.ignore, &change.ignore);
        replace_all(&mut trace.order, &change.order);
        trace.events.retain(|own| change.events.iter().all(|new| new.label != own.label));
        trace.events.extend_from_slice(&change.events);
    }
}

fn replace<T: Clone>(own: &mut Option<T>, change: &Option<T>) {
    if change.is_some() {
        own.clone_from(change);
    }
}

fn replace_all<T: Clone>(own: &mut Vec<T>, change: &[T]) {
    if !change.is_empty() {
        *own = change.to_vec();
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StreamExpect {
    pub equals: Option<ExpectedText>,
    pub matches: Vec<Pattern>,
    pub forbids: Vec<Pattern>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExpectedText {
    pub bytes: Vec<u8>,
    pub origin: TextOrigin,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TextOrigin {
    pub file: PathBuf,
    /// Where the string stands in a matrix; absent if the text is the whole file.
    pub span: Option<std::ops::Range<usize>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tolerance {
    pub relative: f64,
    pub absolute: f64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TraceExpect {
    pub events: Vec<EventExpect>,
    pub order: Vec<EventPattern>,
    pub golden: Option<ExpectedText>,
    pub ignore: Option<Ignore>,
}

/// One number about the events that match a pattern. `launches = 1` is one of these too.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EventExpect {
    /// As the user wrote it, for messages.
    pub label: String,
    pub pattern: EventPattern,
    pub measure: Measure,
    pub range: CountRange,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    Count,
    Bytes,
}

/// Transfers that trace expectations do not count.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Ignore {
    pub bookkeeping: bool,
    pub variables: Vec<Glob>,
    pub smaller_than: Option<u64>,
}

/// A `known` rule, resolved for one cell.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Known {
    pub stage: Stage,
    pub matches: Pattern,
    pub reason: String,
    pub strict: bool,
    pub evidence: Evidence,
    /// File and line of the rule.
    pub origin: String,
}

impl Known {
    /// The reason, with a warning if nobody here has seen the failure.
    pub fn explanation(&self) -> String {
        match self.evidence {
            Evidence::Measured => self.reason.clone(),
            Evidence::Reported => format!("{} (Reported by others, not measured.)", self.reason),
            Evidence::Inferred => format!("{} (Inferred, not measured.)", self.reason),
        }
    }
}
