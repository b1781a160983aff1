//! The answer of `offmatrix try`: what works, what does not and why, and how to build it.

use console::Style;
use serde::Serialize;

use super::digest::{Digest, Finding};
use super::grid::Grid;
use super::terminal::grid;
use super::text::{Page, Screen};
use crate::model::{CellResult, Run, StepKind, Target, Verdict, counted, shell_line};

#[derive(Serialize)]
pub struct Advice<'a> {
    /// Whether some build works on the best kind of device that anything ran on.
    pub works: bool,
    pub summary: String,
    /// The cell whose commands are given.
    pub recommended: Option<&'a str>,
    pub commands: Vec<String>,
    pub cells: &'a [CellResult],
    #[serde(skip)]
    digest: &'a Digest<'a>,
}

fn target_of(run: &Run, cell: &CellResult) -> Target {
    run.target_of(cell).unwrap_or(Target::Host)
}

impl<'a> Advice<'a> {
    /// `here` is left off the paths in the commands.
    pub fn of(digest: &'a Digest<'a>, here: &str) -> Self {
        let run = digest.run;
        let offloading =
            || run.cells.iter().filter(|cell| target_of(run, cell) != Target::Host && cell.verdict != Verdict::Skipped);
        let is_present = |target: Target| run.machine.gpus.iter().any(|gpu| gpu.target == target);
        // A GPU that is here settles the question; a pass on the CPU device must not hide its failure.
        let on_gpu = offloading().any(|cell| is_present(target_of(run, cell)));
        let anything_ran = offloading().any(|cell| cell.attempts > 0);
        let host_fails =
            run.cells.iter().any(|cell| target_of(run, cell) == Target::Host && cell.verdict.is_unexpected());
        let good = offloading().filter(|cell| match () {
            () if host_fails => false,
            () if on_gpu => cell.verdict.is_success() && target_of(run, cell).is_gpu(),
            () if anything_ran => cell.verdict.is_success(),
            () => cell.verdict == Verdict::Built,
        });
        let differs = |cell: &CellResult, axis: &str, value: &str| cell.axes.get(axis).is_some_and(|own| own != value);
        let best = good.min_by_key(|cell| (differs(cell, "link", "shared"), differs(cell, "main_linker", "offload")));

        let summary = match best {
            Some(cell) => recommendation(run, cell, differs(cell, "link", "shared")),
            None if host_fails => "These sources fail even when built for the host; mend that first.".to_owned(),
            None if offloading().next().is_none() => {
                "No installed compiler can offload these sources; `offmatrix doctor` says what to install.".to_owned()
            }
            None if offloading().any(|cell| cell.verdict == Verdict::Error) => {
                "No build could be shown to work.".to_owned()
            }
            None if on_gpu => "No way of building these sources works on this machine's GPU.".to_owned(),
            None => "No way of building these sources works here.".to_owned(),
        };
        let local = |word: &String| {
            if here == "/" {
                word.clone()
            } else {
                word.replace(&format!("{here}/"), "").replace(&format!("-I{here}"), "-I.")
            }
        };
        let steps = best.iter().flat_map(|cell| &cell.steps).filter(|step| step.kind != StepKind::Helper);
        let commands = steps.map(|step| shell_line(&step.command.iter().map(local).collect::<Vec<_>>())).collect();
        Self {
            works: best.is_some(),
            summary,
            recommended: best.map(|cell| cell.id.as_str()),
            commands,
            cells: &run.cells,
            digest,
        }
    }

    pub fn text(&self, screen: Screen) -> String {
        let (digest, mut page) = (self.digest, Page::new(screen));
        grid(&mut page, &Grid::of(digest.run, usize::MAX));
        page.gap();
        digest.notes.iter().for_each(|note| page.line("", note));

        page.gap();
        for toolchain in digest.run.toolchains.iter().filter(|toolchain| toolchain.target != Target::Host) {
            let cells = || {
                self.cells.iter().filter(|cell| cell.toolchain == toolchain.name && cell.verdict != Verdict::Skipped)
            };
            let passed = cells().filter(|cell| cell.verdict.is_success()).count();
            if passed > 0 {
                let text = format!("{}, in {passed} of {}", toolchain.summary(), counted(cells().count(), "build"));
                page.styled(&Style::new().green(), "Works: ", &text);
            }
        }
        digest.unexpected.iter().for_each(|finding| failure(&mut page, finding));

        page.heading(&self.summary);
        self.commands.iter().for_each(|command| page.verbatim("  ", command));
        page.finish()
    }
}

fn recommendation(run: &Run, cell: &CellResult, lacks_shared: bool) -> String {
    let target = target_of(run, cell);
    let what = match (cell.axes.contains_key("link"), lacks_shared) {
        (true, false) => "This shared-library build",
        (true, true) => "No shared-library build works. This one",
        (false, _) => "This build",
    };
    let checked = if cell.expected.same_as.is_some() {
        "gives the host build's output"
    } else {
        "exits with 0 (its output was compared with nothing)"
    };
    match cell.verdict {
        Verdict::Built => {
            format!("{what} holds code for the {}, but was not run, as there is none here:", target.device())
        }
        _ if target == Target::Cpu => {
            format!("{what} runs on LLVM's CPU offload device and {checked}; nothing was run on a GPU:")
        }
        _ => format!("{what} runs on the {} and {checked}:", target.device()),
    }
}

fn failure(page: &mut Page, finding: &Finding) {
    let first = finding.first();
    let sentence = finding.verdict();
    let (prefix, text) = sentence
        .strip_prefix("fails ")
        .map_or(("Unknown: ", format!("{} {sentence}", counted(finding.cells.len(), "build"))), |rest| {
            ("Fails: ", rest.to_owned())
        });
    page.styled(&Style::new().red(), prefix, &text);
    page.line("  ", &first.stage.map_or(first.message.clone(), |stage| format!("at {stage}: {}", first.message)));
    if let Some(diagnosis) = first.diagnoses.first() {
        page.line("  ", &format!("{} {}", diagnosis.cause, diagnosis.cure));
    }
}
