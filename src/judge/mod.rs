//! What happened against what was expected, to a verdict. Pure.
//!
//! One rule settles every doubt: evidence that is missing or cut short satisfies nothing.

mod build;
mod events;
mod golden;
mod known;
mod program;
mod text;
mod whole;

pub use build::is_out_of_disk;
pub use events::payload;
pub use golden::golden_text;
pub use known::independent;
pub use text::compare;
pub use whole::shortfalls;

use std::path::Path;

use crate::diagnose::diagnose;
use crate::model::{
    Binary, Cell, Check, Diagnosis, DiagnosisRule, Exit, Known, Mismatch, Obstacle, Recipe, Reference, Stage, Step,
    StreamExpect, Verdict,
};
use crate::process::Capture;
use crate::trace::Tally;

const DIAGNOSED_BYTES: usize = 128 * 1024;
const HELD_OPEN: &str = "a child that was left behind was killed before it closed the output";

/// How one step ended.
#[derive(Clone)]
pub struct Outcome {
    pub exit: Exit,
    pub stdout: Capture,
    pub stderr: Capture,
    pub seconds: f64,
    pub made_product: bool,
    /// Whether a child of the command might have had more to print.
    pub was_held_open: bool,
}

impl Outcome {
    pub fn fault(reason: String) -> Self {
        let (stdout, stderr) = Default::default();
        Self { exit: Exit::Fault(reason), stdout, stderr, seconds: 0.0, made_product: false, was_held_open: false }
    }

    pub fn succeeded(&self) -> bool {
        self.exit == Exit::SUCCESS && self.made_product
    }

    fn printed(&self) -> Vec<u8> {
        let (stdout, stderr) = (self.stdout.kept(), self.stderr.kept());
        let separator: &[u8] = if stdout.is_empty() || stdout.ends_with(b"\n") { b"" } else { b"\n" };
        [&stdout, separator, &stderr].concat()
    }
}

#[derive(Clone, Copy)]
pub struct Built<'a> {
    /// The steps that were reached, in the recipe's order.
    pub steps: &'a [(&'a Step, &'a Outcome)],
    pub binaries: &'a [Binary],
}

pub struct Ran<'a> {
    pub outcome: &'a Outcome,
    /// Where it ran.
    pub folder: &'a Path,
    pub tally: Option<&'a Tally>,
    /// The id and stdout of the cell that `same_as` names, or why there is none.
    pub reference: Option<&'a Result<(String, Vec<u8>), String>>,
}

pub struct Judgement {
    pub verdict: Verdict,
    pub stage: Option<Stage>,
    pub message: String,
    pub mismatches: Vec<Mismatch>,
    pub unchecked: Vec<String>,
    pub known: Option<Known>,
    pub diagnoses: Vec<Diagnosis>,
    /// What the failing stage printed, until it is diagnosed.
    printed: Vec<u8>,
}

impl Judgement {
    pub fn diagnosed(mut self, rules: &[DiagnosisRule]) -> Self {
        let printed = std::mem::take(&mut self.printed);
        let Some(first) = self.mismatches.first() else { return self };
        // A command that succeeded may print anything; only a failed one's words are a symptom.
        let is_symptom = matches!(first.check, Check::Exit | Check::Stdout | Check::Stderr | Check::Offload);
        let mut log = if is_symptom { printed } else { Vec::new() };
        // A cause stands at the start or the end of a flood, and searching all of it would hold up the run.
        if log.len() > 2 * DIAGNOSED_BYTES {
            log.splice(DIAGNOSED_BYTES..log.len() - DIAGNOSED_BYTES, *b"\n");
        }
        for mismatch in self.mismatches.iter().filter(|mismatch| mismatch.stage == first.stage) {
            log.extend([b"\n", mismatch.message.as_bytes()].concat());
        }
        log.push(b'\n');
        Self { diagnoses: diagnose(rules, &log), ..self }
    }

    /// A pass that took another attempt is never a plain one.
    pub fn after_a_failure(self, how: &str, first_failure: &str) -> Self {
        Self { verdict: Verdict::Flaky, message: format!("passed {how}; at first {first_failure}"), ..self }
    }

    fn plain(verdict: Verdict, message: String) -> Self {
        Self {
            verdict,
            stage: None,
            message,
            mismatches: Vec::new(),
            unchecked: Vec::new(),
            known: None,
            diagnoses: Vec::new(),
            printed: Vec::new(),
        }
    }
}

/// All that the checks found.
#[derive(Default)]
struct Findings {
    mismatches: Vec<Mismatch>,
    unchecked: Vec<String>,
    /// Why the harness cannot judge.
    fault: Option<(Option<Stage>, String)>,
    /// What the failing stage printed.
    printed: Vec<u8>,
}

impl Findings {
    fn add(&mut self, stage: Stage, check: Check, message: impl Into<String>) {
        self.mismatches.push(Mismatch::new(stage, check, message));
    }

    /// Notes which output the mismatches from `first` on are about.
    fn attribute(&mut self, first: usize, printed: &[u8]) {
        self.mismatches.iter_mut().skip(first).for_each(|mismatch| mismatch.printed = printed.to_owned());
    }
}

pub fn judge_obstacle(obstacle: &Obstacle) -> Judgement {
    match obstacle {
        Obstacle::Required(reason) => {
            Judgement::plain(Verdict::Error, format!("the toolchain is required, but {reason}"))
        }
        _ => Judgement::plain(Verdict::Skipped, obstacle.reason().to_owned()),
    }
}

/// The verdict if the build settles it, and `None` if the program should now be run.
pub fn judge_build(cell: &Cell, recipe: &Recipe, built: Built) -> Option<Judgement> {
    let findings = build::check(cell, recipe, built);
    (findings.fault.is_some() || !findings.mismatches.is_empty())
        .then(|| conclude(cell, findings, Stage::Link, Verdict::Built, String::new()))
}

/// What a build that went well leaves open.
pub fn unchecked_by_build(cell: &Cell, built: Built) -> Option<String> {
    let is_incomplete = built.steps.iter().any(|(_, outcome)| outcome.was_held_open);
    (is_incomplete && !cell.expect.build_forbids.is_empty()).then(|| format!("build_forbids: {HELD_OPEN}"))
}

/// For a cell that was built well and cannot be run.
pub fn judge_unrun(cell: &Cell, reason: &str) -> Judgement {
    conclude(cell, Findings::default(), Stage::Link, Verdict::Built, format!("not run: {reason}"))
}

pub fn judge_run(cell: &Cell, recipe: &Recipe, ran: &Ran) -> Judgement {
    let mut findings = Findings { printed: ran.outcome.printed(), ..Findings::default() };
    let skipped = cell.expect.skip_exit.filter(|status| ran.outcome.exit == Exit::Code((*status).into()));
    // A count of errors can happen to equal that status, and then the output says so.
    let forbidden = |expect: &StreamExpect, output: &Capture| {
        expect.forbids.iter().any(|pattern| output.whole().is_none_or(|text| pattern.is_match(text)))
    };
    let complains =
        || forbidden(&cell.expect.stdout, &ran.outcome.stdout) || forbidden(&cell.expect.stderr, &ran.outcome.stderr);
    if let Some(status) = skipped.filter(|_| !complains()) {
        return Judgement::plain(Verdict::Skipped, format!("the program skipped itself with exit status {status}"));
    }
    if program::check(cell, ran, &mut findings) {
        events::check(cell, recipe, ran.tally, &mut findings);
    }
    // A rule about the trace is not out of date just because its expectation could not be checked.
    let reached = if findings.unchecked.is_empty() { Stage::Trace } else { Stage::Offload };
    if ran.outcome.was_held_open
        && [&cell.expect.stdout, &cell.expect.stderr].iter().any(|expect| !expect.forbids.is_empty())
    {
        findings.unchecked.push(format!("forbids: {HELD_OPEN}"));
    }
    if let Some(Reference::Itself) = cell.reference {
        findings
            .unchecked
            .push("same_as: it selects the cell itself, whose output is compared with no other".to_owned());
    }
    conclude(cell, findings, reached, Verdict::Pass, events::proof(cell, ran.tally))
}

/// `reached` is the last stage that was checked; `verdict` and `message` hold if nothing was found.
fn conclude(cell: &Cell, findings: Findings, reached: Stage, verdict: Verdict, message: String) -> Judgement {
    let Findings { mut mismatches, unchecked, fault, printed } = findings;
    mismatches.sort_by_key(|mismatch| mismatch.stage);
    let mut judgement = match mismatches.first() {
        Some(first) => Judgement {
            stage: Some(first.stage),
            ..Judgement::plain(
                if first.check == Check::Timeout { Verdict::Timeout } else { Verdict::Fail },
                first.message.clone(),
            )
        },
        None => Judgement::plain(verdict, message),
    };
    (judgement.mismatches, judgement.unchecked) = (mismatches, unchecked);
    match fault {
        // A failure that is certain is reported even where more could not be checked, but no rule excuses it.
        Some(_)
            if !judgement.mismatches.is_empty() && known::excuse(cell, &judgement.mismatches, &printed).is_none() => {}
        Some((stage, message)) => {
            (judgement.verdict, judgement.stage, judgement.message) = (Verdict::Error, stage, message)
        }
        None => known::apply(cell, &mut judgement, &printed, reached),
    }
    judgement.mismatches.iter_mut().for_each(|mismatch| mismatch.printed = Vec::new());
    Judgement { printed, ..judgement }
}
