//! What a runtime did on a device, in one form for every runtime.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use strum::VariantNames;

use super::{EventKind, Glob, TraceSource, counted, suggestion};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    pub kind: EventKind,
    /// The variable without its bounds, or the function that holds the kernel.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The name as the runtime printed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub symbol: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub device: Option<u32>,
}

impl Event {
    pub fn new(kind: EventKind) -> Self {
        Self { kind, name: None, symbol: None, bytes: None, file: None, line: None, device: None }
    }
}

/// The form used in golden files: free of addresses, paths and thread ids.
impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.kind)?;
        if self.kind != EventKind::Wait {
            write!(f, " {}", self.name.as_deref().unwrap_or("?"))?;
        }
        self.bytes.map_or(Ok(()), |bytes| write!(f, " {bytes}"))
    }
}

/// A count that the source cannot give is `None`, never 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub launches: Option<u64>,
    pub uploads: Option<u64>,
    pub downloads: Option<u64>,
    pub bytes_up: Option<u64>,
    pub bytes_down: Option<u64>,
}

impl Counts {
    pub fn labelled(&self) -> [(&'static str, Option<u64>); 5] {
        [
            ("launches", self.launches),
            ("uploads", self.uploads),
            ("downloads", self.downloads),
            ("bytes_up", self.bytes_up),
            ("bytes_down", self.bytes_down),
        ]
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let part = |noun: &str, count: Option<u64>, bytes: Option<u64>| match (count, bytes) {
            (Some(count @ 1..), Some(bytes)) => format!("{} ({})", counted(count, noun), counted(bytes, "byte")),
            (Some(count), _) => counted(count, noun),
            (None, _) => format!("{noun} count unknown"),
        };
        let (up, down) =
            (part("upload", self.uploads, self.bytes_up), part("download", self.downloads, self.bytes_down));
        write!(f, "{}, {up}, {down}", part("launch", self.launches, None))
    }
}

/// What a stored run keeps of a cell's trace.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Trace {
    #[serde(flatten)]
    pub counts: Counts,
    pub source: Option<TraceSource>,
    /// The counts that were compared, where the case ignores some transfers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payload: Option<Counts>,
    /// The first events, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<Event>,
    pub events_omitted: u64,
    /// The runtime's own lines, as a path inside the run's folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
}

/// A kind of event and, optionally, a glob for its name: `upload x`, `launch`.
#[derive(Clone, Debug)]
pub struct EventPattern {
    pub kind: EventKind,
    pub name: Option<Glob>,
}

impl EventPattern {
    pub fn matches(&self, event: &Event) -> bool {
        event.kind == self.kind && self.name.as_ref().is_none_or(|glob| is_named(event, glob))
    }
}

pub fn is_named(event: &Event, glob: &Glob) -> bool {
    [&event.name, &event.symbol].into_iter().flatten().any(|name| glob.is_match(name))
}

impl FromStr for EventPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let (kind, name) = text.split_once(' ').map_or((text, None), |(kind, name)| (kind, Some(name.trim())));
        let kind = kind
            .parse()
            .map_err(|_| format!("`{kind}` is not a kind of event; {}", suggestion(kind, EventKind::VARIANTS)))?;
        Ok(Self { kind, name: name.map(str::parse).transpose()? })
    }
}

impl fmt::Display for EventPattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.kind)?;
        self.name.as_ref().map_or(Ok(()), |name| write!(f, " {name}"))
    }
}
