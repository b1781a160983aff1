//! Expected failures. A rule excuses its own failure and no other.

use super::Judgement;
use crate::model::{Cell, Check, Known, Mismatch, Stage, Verdict};

fn rule_for<'a>(cell: &'a Cell, mismatches: &[Mismatch], first: &Mismatch, printed: &[u8]) -> Option<&'a Known> {
    cell.known.iter().filter(|rule| rule.stage == first.stage).find(|rule| match first.check {
        // Whatever a step printed before it hung, the hang is another failure.
        Check::Timeout => rule.matches.is_match(b"timed out"),
        _ => {
            let mut messages = mismatches.iter().filter(|mismatch| mismatch.stage == first.stage);
            rule.matches.is_match(printed)
                || messages.any(|mismatch| rule.matches.is_match(mismatch.message.as_bytes()))
        }
    })
}

pub fn would_excuse(cell: &Cell, judgement: &Judgement, printed: &[u8]) -> bool {
    judgement.mismatches.first().is_some_and(|first| rule_for(cell, &judgement.mismatches, first, printed).is_some())
}

pub fn apply(cell: &Cell, judgement: &mut Judgement, printed: &[u8], reached: Stage) {
    let mismatches = &judgement.mismatches;
    let Some(first) = mismatches.first() else {
        if let Some(rule) = cell.known.iter().find(|rule| rule.strict && rule.stage <= reached) {
            judgement.message =
                format!("no longer fails as the known rule at {} says; remove or narrow the rule", rule.origin);
            (judgement.verdict, judgement.stage, judgement.known) =
                (Verdict::Xpass, Some(rule.stage), Some(rule.clone()));
        }
        return;
    };
    let Some(rule) = rule_for(cell, mismatches, first, printed) else { return };

    // A crash explains missing output, and a dropped copy explains both wrong output and wrong counts.
    // But wrong output never explains why nothing ran on the device.
    let fallback = mismatches.iter().find(|mismatch| mismatch.stage == Stage::Offload && first.stage == Stage::Output);
    match fallback.filter(|fallback| rule_for(cell, mismatches, fallback, printed).is_none()) {
        Some(fallback) => {
            judgement.message = format!("{}, which is known; but also {}", first.message, fallback.message)
        }
        None => (judgement.verdict, judgement.known) = (Verdict::Xfail, Some(rule.clone())),
    }
}
