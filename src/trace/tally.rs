//! A trace of any length, reduced to groups of like events and the order in which they came.

use indexmap::IndexMap;

use super::{Format, Line, names};
use crate::model::{Counts, Event, EventKind, Trace, TraceSource};

/// Events that a stored run keeps whole, for its report.
const SHOWN_EVENTS: usize = 200;
/// Past this many bytes of groups, new ones lose their size; past twice as many, their name too.
const GROUP_BUDGET: usize = 4 * 1024 * 1024;

/// Events of one kind, name and size.
#[derive(Debug)]
pub struct Group {
    /// The first of them. Its size is absent if they differ in size.
    pub event: Event,
    pub count: u64,
    /// Absent if the size of any is unknown.
    pub bytes: Option<u64>,
}

type Key = (EventKind, Option<String>, Option<String>, Option<u64>);

#[derive(Debug)]
pub struct Tally {
    pub format: &'static str,
    kinds: &'static [EventKind],
    has_bytes: bool,
    groups: IndexMap<Key, Group>,
    group_bytes: usize,
    order: Vec<u32>,
    order_limit: usize,
    shown: Vec<Event>,
    events: u64,
    pub lines: u64,
    /// Why the counts are only lower bounds.
    pub gap: Option<String>,
    pub failure: Option<String>,
}

impl Tally {
    pub(super) fn new(format: &dyn Format, order_limit: usize) -> Self {
        Self {
            format: format.name(),
            kinds: format.kinds(),
            has_bytes: format.has_bytes(),
            groups: IndexMap::new(),
            group_bytes: 0,
            order: Vec::new(),
            order_limit,
            shown: Vec::new(),
            events: 0,
            lines: 0,
            gap: None,
            failure: None,
        }
    }

    pub(super) fn add(&mut self, line: Line) {
        self.lines += 1;
        match line {
            Line::Event(event) => self.count(event, 1),
            Line::Repeated(event, times) => self.count(event, times),
            Line::Gap(reason) => self.gap = Some(reason),
            Line::Failure(reason) => self.failure = Some(reason),
            Line::Remark => {}
        }
    }

    fn count(&mut self, mut event: Event, times: u64) {
        if event.kind == EventKind::Launch && event.symbol.as_deref().is_some_and(names::is_runtime_kernel) {
            return;
        }
        if self.shown.len() < SHOWN_EVENTS {
            self.shown.push(named(event.clone()));
        }
        let bytes = event.bytes.map(|bytes| bytes.saturating_mul(times));
        let mut key = (event.kind, event.name.take(), event.symbol.take(), event.bytes);
        if self.group_bytes > GROUP_BUDGET && !self.groups.contains_key(&key) {
            key.3 = None;
            if self.group_bytes > 2 * GROUP_BUDGET && !self.groups.contains_key(&key) {
                (key.1, key.2) = (None, None);
            }
        }

        let entry = self.groups.entry(key);
        if self.order.len() < self.order_limit {
            self.order.extend(u32::try_from(entry.index()));
        }
        let group = entry.or_insert_with_key(|(_, name, symbol, bytes)| {
            let text_length: usize = [name, symbol, &event.file].into_iter().flatten().map(String::len).sum();
            self.group_bytes += 3 * text_length + size_of::<(Key, Group)>();
            let event = named(Event { name: name.clone(), symbol: symbol.clone(), bytes: *bytes, ..event });
            Group { event, count: 0, bytes: Some(0) }
        });
        group.count = group.count.saturating_add(times);
        group.bytes = group.bytes.zip(bytes).map(|(sum, more)| sum.saturating_add(more));
        self.events = self.events.saturating_add(times);
    }

    pub fn reports(&self, kind: EventKind) -> bool {
        self.kinds.contains(&kind)
    }

    pub fn groups(&self) -> impl Iterator<Item = &Group> {
        self.groups.values()
    }

    /// Every event in order, unless there were too many to remember.
    pub fn sequence(&self) -> Option<impl Iterator<Item = &Event>> {
        (self.order.len() as u64 == self.events).then(|| self.order.iter().map(|at| &self.groups[*at as usize].event))
    }

    pub fn count_of(&self, kind: EventKind, included: impl Fn(&Event) -> bool) -> Option<u64> {
        let groups = self.groups().filter(|group| group.event.kind == kind && included(&group.event));
        self.reports(kind).then(|| groups.fold(0, |sum: u64, group| sum.saturating_add(group.count)))
    }

    pub fn counts(&self, included: impl Fn(&Event) -> bool) -> Counts {
        let bytes_of = |kind| {
            let mut groups = self.groups().filter(|group| group.event.kind == kind && included(&group.event));
            let sum = groups.try_fold(0, |sum: u64, group| Some(sum.saturating_add(group.bytes?)));
            sum.filter(|_| self.reports(kind) && self.has_bytes)
        };
        Counts {
            launches: self.count_of(EventKind::Launch, &included),
            uploads: self.count_of(EventKind::Upload, &included),
            downloads: self.count_of(EventKind::Download, &included),
            bytes_up: bytes_of(EventKind::Upload),
            bytes_down: bytes_of(EventKind::Download),
        }
    }

    pub fn stored(&self, source: TraceSource) -> Trace {
        Trace {
            counts: if self.failure.is_some() { Counts::default() } else { self.counts(|_| true) },
            source: Some(source),
            events: self.shown.clone(),
            events_omitted: self.events.saturating_sub(self.shown.len() as u64),
            ..Trace::default()
        }
    }
}

fn named(event: Event) -> Event {
    let plain = if event.kind == EventKind::Launch { names::kernel_name } else { names::variable_name };
    let name = event.name.as_ref().or(event.symbol.as_ref()).map(|name| plain(name));
    Event { symbol: event.symbol.clone().or(event.name.clone()), name, ..event }
}
