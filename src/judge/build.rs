//! The stages `compile` and `link`: the commands, what they printed, and what they made.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::{Built, Findings, Outcome};
use crate::model::{Binary, Cell, Check, Exit, Recipe, Stage, Step, StepKind, Target, regex, shortened};

pub fn check(cell: &Cell, recipe: &Recipe, built: Built) -> Findings {
    let mut findings = Findings::default();
    let failed: Vec<_> = built.steps.iter().filter(|(_, outcome)| !outcome.succeeded()).collect();
    for (step, outcome) in &failed {
        let first = findings.mismatches.len();
        check_failed_step(step, outcome, &mut findings);
        findings.attribute(first, &outcome.printed());
    }
    if failed.is_empty() {
        findings.printed = built.steps.iter().flat_map(|(_, outcome)| outcome.printed()).collect();
        check_remarks(cell, built, &mut findings);
        check_images(cell, recipe, built.binaries, &mut findings);
    } else if let Some(at) = (0..findings.mismatches.len()).min_by_key(|at| findings.mismatches[*at].stage) {
        findings.printed = failed.get(at).map(|(_, outcome)| outcome.printed()).unwrap_or_default();
    }
    findings
}

fn stage_of(step: &Step, log: &str) -> Stage {
    static LINKER: LazyLock<Regex> = LazyLock::new(|| {
        regex(r"undefined reference|ld returned|lto-wrapper|nvlink|linker command failed|ld(\.\w+)?: error")
    });
    match step.kind {
        StepKind::Compile => Stage::Compile,
        StepKind::Build if !LINKER.is_match(log) => Stage::Compile,
        _ => Stage::Link,
    }
}

fn check_failed_step(step: &Step, outcome: &Outcome, findings: &mut Findings) {
    // `headline` cannot tell where a folder with a space in its name ends, but the command can.
    let folders = step.command.iter().map(Path::new).filter(|path| path.is_absolute()).filter_map(Path::parent);
    let folders = folders.map(|folder| format!("{}/", folder.display())).filter(|folder| folder.contains(' '));
    let log =
        folders.fold(String::from_utf8_lossy(&outcome.printed()).into_owned(), |log, folder| log.replace(&folder, ""));
    let program = step.command.first().and_then(|program| Path::new(program).file_name()).unwrap_or_default().display();
    let message = headline(&log).map_or_else(
        || format!("{program} {}", outcome.exit),
        |line| match outcome.exit {
            Exit::Code(_) => line,
            _ => format!("{program} {}", outcome.exit),
        },
    );
    match outcome.exit {
        _ if step.kind == StepKind::Helper => {
            findings.fault = Some((None, format!("a helper could not be built: {message}")))
        }
        Exit::Fault(_) => findings.fault = Some((None, message)),
        _ if is_out_of_disk(&log) => findings.fault = Some((None, format!("{program} ran out of disk space"))),
        Exit::TimedOut(_) => findings.add(stage_of(step, &log), Check::Timeout, message),
        Exit::SUCCESS => {
            let stage = if step.kind == StepKind::Compile { Stage::Compile } else { Stage::Link };
            let product = step.product.as_deref().unwrap_or_default();
            findings.add(stage, Check::Product, format!("{program} succeeded, but did not make {product}"));
        }
        Exit::Code(_) | Exit::Signal(_) => findings.add(stage_of(step, &log), Check::Exit, message),
    }
}

pub fn is_out_of_disk(log: &str) -> bool {
    ["No space left on device", "Disk quota exceeded"].iter().any(|sign| log.contains(sign))
}

/// The first line that says what went wrong, without the folders of the files that it names.
pub fn headline(log: &str) -> Option<String> {
    static ERROR: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?i)error\b|fatal|undefined (reference|symbol)|unresolved|multiple definition|cannot (find|open)|-[SF]-[0-9]{4}|^libgomp: |Assertion",
        )
    });
    static FOLDERS: LazyLock<Regex> = LazyLock::new(|| regex(r#"(^|[\s'"`(])/(?:[^\s/:'"`]*/)+"#));
    let quotes_source =
        |line: &&str| line.trim_start().trim_start_matches(|c: char| c.is_ascii_digit()).trim_start().starts_with('|');
    let is_remark = |line: &&str| ["warning:", "note:", "optimized:"].iter().any(|word| line.contains(word));
    let line = log.lines().filter(|line| !quotes_source(line) && !is_remark(line)).find(|line| ERROR.is_match(line))?;
    Some(shortened(&FOLDERS.replace_all(line.trim(), "$1"), 240))
}

fn check_remarks(cell: &Cell, built: Built, findings: &mut Findings) {
    let own_steps = built.steps.iter().filter(|(step, _)| step.kind != StepKind::Helper);
    let logs: Vec<_> = own_steps.map(|(step, outcome)| (stage_of(step, ""), outcome.printed())).collect();
    for pattern in &cell.expect.build_matches {
        if !logs.iter().any(|(_, log)| pattern.is_match(log)) {
            findings.add(Stage::Compile, Check::BuildOutput, format!("the build's output does not match `{pattern}`"));
        }
    }
    let cut = built.steps.iter().any(|(_, outcome)| outcome.stdout.whole().and(outcome.stderr.whole()).is_none());
    for pattern in &cell.expect.build_forbids {
        match logs.iter().find_map(|(stage, log)| Some((*stage, pattern.matching_line(log)?))) {
            Some((stage, line)) => {
                findings.add(
                    stage,
                    Check::BuildOutput,
                    format!("the build printed what is forbidden: {}", shortened(&line, 240)),
                );
            }
            None if cut => {
                let message = "the build's output was cut off, so `build_forbids` cannot hold; raise `output_limit`";
                findings.add(Stage::Compile, Check::BuildOutput, message);
            }
            None => {}
        }
    }
}

/// Fails only where an image is certainly missing.
fn check_images(cell: &Cell, recipe: &Recipe, binaries: &[Binary], findings: &mut Findings) {
    let target = cell.target;
    if !cell.must_offload() || target == Target::Host || !recipe.images_understood {
        return;
    }
    let serves = |binary: &Binary, cuda_counts: bool| {
        binary.images.iter().any(|image| image.may_serve(target) && (cuda_counts || !image.is_cuda()))
    };
    let device = target.device();
    let lacking = binaries.iter().find(|binary| binary.lists_kernels && !serves(binary, false));
    let message = match lacking {
        Some(binary) => format!("{} has kernels but no device image for the {device}", binary.file),
        None if recipe.has_directive_kernels && !binaries.iter().any(|binary| serves(binary, false)) => {
            format!("the sources have kernels, but the build holds no device image for the {device}")
        }
        None if recipe.has_cuda_kernels && !binaries.iter().any(|binary| serves(binary, true)) => {
            format!("the sources have CUDA kernels, but the build holds no device image for the {device}")
        }
        None => return,
    };
    findings.add(Stage::Link, Check::Image, message);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_headline_is_the_cause_rather_than_the_noise_around_it() {
        let log = "/usr/bin/ld: warning: creating DT_TEXTREL\n    7 |   double error = 0;\nunresolved symbol sin\ncollect2: error: ld";
        assert_eq!(headline(log).unwrap(), "unresolved symbol sin");
        assert_eq!(headline("/home/me/a.c:3:1: error: no").unwrap(), "a.c:3:1: error: no");
    }
}
