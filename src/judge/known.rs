//! Expected failures. A rule excuses its own failure and no other.

use super::Judgement;
use crate::model::{Cell, Check, Known, Mismatch, Stage, Verdict};

/// `printed` is what may be quoted for this mismatch.
fn rule_for<'a>(cell: &'a Cell, mismatch: &Mismatch, printed: &[u8]) -> Option<&'a Known> {
    let message = mismatch.message.as_bytes();
    cell.known.iter().filter(|rule| rule.stage == mismatch.stage).find(|rule| match mismatch.check {
        // Whatever a step printed before it hung, the hang is another failure.
        Check::Timeout => {
            rule.matches.is_match(b"timed out")
                || rule.matches.to_string().contains("timed out") && rule.matches.is_match(message)
        }
        _ => rule.matches.is_match(printed) || rule.matches.is_match(message),
    })
}

/// The mismatches that each need a rule, being no mere consequence of the first.
///
/// A crash explains missing output, and a dropped copy explains both wrong output and wrong counts.
/// But neither wrong output nor a bare exit status explains why nothing ran on the device.
pub fn independent(mismatches: &[Mismatch], died_of_an_error: bool) -> Vec<&Mismatch> {
    let Some(first) = mismatches.first() else { return Vec::new() };
    let stands_alone = |mismatch: &&Mismatch| match mismatch.stage {
        Stage::Compile | Stage::Link => true,
        Stage::Offload => first.stage != Stage::Run || !died_of_an_error,
        stage => stage == first.stage,
    };
    mismatches.iter().filter(stands_alone).collect()
}

/// The rule for the first mismatch, and any other mismatch that no rule excuses.
pub fn excuse<'a>(
    cell: &'a Cell,
    mismatches: &'a [Mismatch],
    printed: &[u8],
) -> Option<(&'a Known, Option<&'a Mismatch>)> {
    // Among several at one stage, each must be quoted by its own words.
    let find = |mismatch: &Mismatch| {
        let alone = mismatches.iter().filter(|other| other.stage == mismatch.stage).count() == 1;
        rule_for(
            cell,
            mismatch,
            if alone && (mismatch.printed.is_empty() || mismatch.stage > Stage::Link) {
                printed
            } else {
                &mismatch.printed
            },
        )
    };
    let first = mismatches.first()?;
    let rule = find(first)?;
    let died_of_an_error = first.has_cause || !printed.is_empty() && rule.matches.is_match(printed);
    Some((rule, independent(mismatches, died_of_an_error).into_iter().find(|mismatch| find(mismatch).is_none())))
}

pub fn apply(cell: &Cell, judgement: &mut Judgement, printed: &[u8], reached: Stage) {
    match excuse(cell, &judgement.mismatches, printed) {
        Some((rule, None)) => (judgement.verdict, judgement.known) = (Verdict::Xfail, Some(rule.clone())),
        Some((_, Some(other))) => {
            judgement.message = format!("{}, which is known; but also {}", judgement.message, other.message)
        }
        None => {
            let outdated = cell.known.iter().find(|rule| rule.strict && rule.stage <= reached);
            if let Some(rule) = outdated.filter(|_| judgement.mismatches.is_empty()) {
                judgement.message =
                    format!("no longer fails as the known rule at {} says; remove or narrow the rule", rule.origin);
                (judgement.verdict, judgement.stage, judgement.known) =
                    (Verdict::Xpass, Some(rule.stage), Some(rule.clone()));
            }
        }
    }
}
