//! The stages `offload` and `trace`.
//!
//! A source may lack names, transfers or some launches, so a number is known only to lie between two
//! bounds. An expectation is met if it allows all of them, missed if it allows none, and else unchecked.

use super::{Findings, golden};
use crate::model::{
    Cell, Check, Counts, Event, EventExpect, EventKind, EventPattern, Ignore, Measure, Recipe, Stage, Target,
    TraceSource, Tracing, counted, is_named,
};
use crate::trace::{Tally, is_bookkeeping, is_directive_kernel};

/// The trace, as far as it can be relied on.
pub struct Evidence<'a> {
    pub tally: &'a Tally,
    ignore: Option<&'a Ignore>,
    /// Why there may be more events than it holds.
    pub gap: Option<&'a str>,
}

impl<'a> Evidence<'a> {
    pub fn of(cell: &'a Cell, tally: &'a Tally) -> Self {
        Self { tally, ignore: cell.expect.trace.ignore.as_ref(), gap: tally.gap.as_deref() }
    }

    /// Whether the expectations count this event; `None` if that depends on what the source does not say.
    pub fn is_payload(&self, event: &Event) -> Option<bool> {
        let Some(ignore) = self.ignore.filter(|_| event.kind.is_transfer()) else { return Some(true) };
        let large = ignore.smaller_than.map_or(Some(true), |least| Some(event.bytes? >= least));
        let own = match event.symbol.as_deref() {
            Some(symbol) => Some(
                !(ignore.bookkeeping && is_bookkeeping(symbol)
                    || ignore.variables.iter().any(|glob| is_named(event, glob))),
            ),
            // Without names, a size is the only way to tell bookkeeping.
            None => {
                (ignore.variables.is_empty() && (!ignore.bookkeeping || ignore.smaller_than.is_some())).then_some(true)
            }
        };
        both(large, own)
    }

    fn counts(&self, pattern: &EventPattern, event: &Event) -> Option<bool> {
        let unnamed = event.kind == pattern.kind && pattern.name.is_some() && event.name.is_none();
        both((!unnamed).then(|| pattern.matches(event)), self.is_payload(event))
    }

    fn bounds(&self, expect: &EventExpect) -> (u64, u64) {
        let open_ended = self.gap.is_some() || !self.tally.reports(expect.pattern.kind);
        let (mut least, mut most) = (0_u64, if open_ended { u64::MAX } else { 0 });
        for group in self.tally.groups() {
            let amount = if expect.measure == Measure::Count { Some(group.count) } else { group.bytes };
            let counts = self.counts(&expect.pattern, &group.event);
            if counts == Some(true) {
                least = least.saturating_add(amount.unwrap_or(0));
            }
            if counts != Some(false) {
                most = most.saturating_add(amount.unwrap_or(u64::MAX));
            }
        }
        (least, most)
    }

    pub fn why_unsure(&self, kind: EventKind) -> String {
        match self.gap {
            _ if !self.tally.reports(kind) => format!("{} does not report {kind}s", self.tally.format),
            Some(gap) => gap.to_owned(),
            None => format!("{} gives no name or size for some {kind} events", self.tally.format),
        }
    }
}

fn both(a: Option<bool>, b: Option<bool>) -> Option<bool> {
    if a == Some(false) || b == Some(false) { Some(false) } else { a.and(b) }
}

/// The counts without the transfers that the case ignores, if it ignores any and they can be told apart.
pub fn payload(cell: &Cell, tally: &Tally) -> Option<Counts> {
    let evidence = Some(Evidence::of(cell, tally)).filter(|evidence| evidence.ignore.is_some())?;
    let certain = tally.failure.is_none() && tally.groups().all(|group| evidence.is_payload(&group.event).is_some());
    certain.then(|| tally.counts(|event| evidence.is_payload(event) == Some(true)))
}

/// The message of a cell that passes.
pub fn proof(cell: &Cell, tally: Option<&Tally>) -> String {
    match tally.and_then(|tally| Some((tally.counts(|_| true).launches?, tally.format))) {
        Some((launches, source)) => {
            format!("{} on the {}, seen by {source}", counted(launches, "launch"), cell.target.device())
        }
        None if cell.target == Target::Host => "ran on the host".to_owned(),
        None => "ran without a trace".to_owned(),
    }
}

pub fn check(cell: &Cell, recipe: &Recipe, tally: Option<&Tally>, findings: &mut Findings) {
    let expect = &cell.expect.trace;
    let tally = match (&recipe.tracing, tally) {
        (_, Some(tally)) if tally.failure.is_none() => tally,
        (Tracing::Unavailable(reason), _) => return check_without_trace(cell, reason, findings),
        (_, tally) => {
            return check_without_trace(
                cell,
                tally.and_then(|tally| tally.failure.as_deref()).unwrap_or("there is no trace"),
                findings,
            );
        }
    };
    let by_cupti = recipe.tracing.source() == Some(TraceSource::Cupti);
    let unseen_cuda = (recipe.has_cuda_kernels && !by_cupti).then_some("only CUPTI sees the work of CUDA sources");
    let evidence = Evidence { gap: tally.gap.as_deref().or(unseen_cuda), ..Evidence::of(cell, tally) };
    if cell.must_offload() && !check_offload(cell, recipe, &evidence, by_cupti, findings) {
        // Every count is wrong for a program that ran on the host, and listing them would bury the cause.
        return;
    }

    for expected in &expect.events {
        let (least, most) = evidence.bounds(expected);
        let (label, range) = (&expected.label, expected.range);
        if !range.overlaps(least, most) {
            let found = match () {
                () if least == most => least.to_string(),
                () if range.is_exceeded_by(least) => format!("at least {least}"),
                () => format!("at most {most}"),
            };
            findings.add(Stage::Trace, Check::Events, format!("{label}: got {found}, expected {range}"));
        } else if !(range.contains(least) && range.contains(most)) {
            findings.unchecked.push(format!("{label} = {range}: {}", evidence.why_unsure(expected.pattern.kind)));
        }
    }
    if !expect.order.is_empty() {
        check_order(&expect.order, &evidence, findings);
    }
    if let Some(file) = &expect.golden {
        golden::check(file, &evidence, findings);
    }
}

fn check_without_trace(cell: &Cell, reason: &str, findings: &mut Findings) {
    let expect = &cell.expect.trace;
    let labels = expect.events.iter().map(|expected| format!("{} = {}", expected.label, expected.range));
    let others = [(!expect.order.is_empty(), "order"), (expect.golden.is_some(), "trace_file")];
    let labels = labels.chain(others.iter().filter(|(stated, _)| *stated).map(|(_, label)| (*label).to_owned()));
    findings.unchecked.extend(labels.map(|label| format!("{label}: {reason}")));
    match (cell.must_offload(), cell.target) {
        (false, _) => {}
        (true, Target::Host) => {
            findings.add(Stage::Offload, Check::Offload, "nothing ran on a device: the target is the host")
        }
        (true, _) => findings.fault = Some((Some(Stage::Offload), format!("offloading cannot be proved: {reason}"))),
    }
}

fn check_offload(cell: &Cell, recipe: &Recipe, evidence: &Evidence, by_cupti: bool, findings: &mut Findings) -> bool {
    let launches: Vec<_> = evidence.tally.groups().filter(|group| group.event.kind == EventKind::Launch).collect();
    // CUPTI also sees the kernels of CUDA sources and libraries, which say nothing about the directives.
    let needs_directive = by_cupti && recipe.has_directive_kernels;
    if launches.iter().any(|group| !needs_directive || group.event.symbol.as_deref().is_some_and(is_directive_kernel)) {
        return true;
    }
    let device = cell.target.device();
    let may_have_missed_it = evidence.tally.gap.is_some() || !recipe.has_directive_kernels;
    match evidence.gap.filter(|_| may_have_missed_it) {
        Some(gap) => findings.fault = Some((Some(Stage::Offload), format!("offloading cannot be proved: {gap}"))),
        None if launches.is_empty() => {
            findings.add(
                Stage::Offload,
                Check::Offload,
                format!("nothing ran on the {device}: {} saw no launch", evidence.tally.format),
            );
        }
        None => findings.add(
            Stage::Offload,
            Check::Offload,
            format!("only CUDA kernels ran on the {device}, and no {} region", cell.model.title()),
        ),
    }
    false
}

/// The patterns must be matched in turn, and none may occur before its first turn.
fn check_order(order: &[EventPattern], evidence: &Evidence, findings: &mut Findings) {
    let unsure = order.iter().find(|pattern| {
        let uncertain = evidence.tally.groups().any(|group| evidence.counts(pattern, &group.event).is_none());
        uncertain || evidence.gap.is_some() || !evidence.tally.reports(pattern.kind)
    });
    if let Some(pattern) = unsure {
        return findings.unchecked.push(format!("order: {}", evidence.why_unsure(pattern.kind)));
    }
    let Some(sequence) = evidence.tally.sequence() else {
        return findings.add(Stage::Trace, Check::Order, "order: the trace is too long to be checked");
    };
    let mut turn = 0;
    for event in sequence.filter(|event| evidence.is_payload(event) == Some(true)) {
        let Some(awaited) = order.get(turn) else { return };
        if awaited.matches(event) {
            turn += 1;
        } else if let Some(early) =
            order.iter().position(|pattern| pattern.matches(event)).filter(|first| *first > turn)
        {
            return findings.add(
                Stage::Trace,
                Check::Order,
                format!("order: `{}` came before `{awaited}`", order[early]),
            );
        }
    }
    if let Some(awaited) = order.get(turn) {
        let after = turn.checked_sub(1).map(|previous| format!(" after `{}`", order[previous]));
        findings.add(
            Stage::Trace,
            Check::Order,
            format!("order: there was no `{awaited}`{}", after.unwrap_or_default()),
        );
    }
}
