//! The answer of `offmatrix doctor`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

use super::text::{Page, Screen, verdict_style};
use crate::model::{CellResult, Diagnosis, Family, Machine, Run, Stage, ToolchainInfo, Verdict};

#[derive(Serialize)]
pub struct Checkup<'a> {
    pub machine: &'a Machine,
    /// Every compiler that was found, whether or not a toolchain uses it.
    pub compilers: BTreeMap<Family, Vec<PathBuf>>,
    pub toolchains: Vec<Examined<'a>>,
    /// Traps in the environment.
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct Examined<'a> {
    #[serde(flatten)]
    info: &'a ToolchainInfo,
    /// The worst of its probes that were built.
    verdict: Verdict,
    probes: Vec<Probe<'a>>,
    /// Traps that offmatrix avoids, and a build by hand would meet.
    notes: Vec<String>,
}

#[derive(Serialize)]
struct Probe<'a> {
    name: &'a str,
    verdict: Verdict,
    stage: Option<Stage>,
    message: &'a str,
    diagnosis: Option<&'a Diagnosis>,
}

impl<'a> Examined<'a> {
    pub fn new(run: &'a Run, info: &'a ToolchainInfo, notes: Vec<String>) -> Self {
        let probe = |cell: &'a CellResult| Probe {
            name: &cell.case,
            verdict: cell.verdict,
            stage: cell.stage,
            message: &cell.message,
            diagnosis: cell.diagnoses.first(),
        };
        let probes: Vec<_> = run.cells.iter().filter(|cell| cell.toolchain == info.name).map(probe).collect();
        Self {
            info,
            verdict: probes.iter().map(|probe| probe.verdict).min().unwrap_or(Verdict::Skipped),
            probes,
            notes,
        }
    }

    fn describe(&self, page: &mut Page) {
        page.gap();
        let title = format!("{}: {}", self.info.name, self.info.summary());
        page.styled(&verdict_style(self.verdict), &format!("{} ", self.verdict.symbol()), &title);
        let mut alike: indexmap::IndexMap<_, Vec<&Probe>> = indexmap::IndexMap::new();
        for probe in self.probes.iter().filter(|_| self.info.missing.is_none()) {
            alike.entry((probe.verdict, probe.message)).or_default().push(probe);
        }
        for ((verdict, message), probes) in alike {
            let names: Vec<_> = probes.iter().map(|probe| probe.name).collect();
            page.line(&format!("  {} ", verdict.symbol()), &format!("{}: {verdict}, {message}", names.join(", ")));
            if let Some(diagnosis) = probes.iter().find_map(|probe| probe.diagnosis) {
                page.line("    cause: ", &diagnosis.cause);
                page.line("    cure:  ", &diagnosis.cure);
            }
        }
        self.notes.iter().for_each(|note| page.line("  note: ", note));
    }
}

impl Checkup<'_> {
    pub fn text(&self, screen: Screen) -> String {
        let mut page = Page::new(screen);
        page.heading("This machine");
        if self.machine.gpus.is_empty() {
            page.line("  GPU: ", "none is visible, so GPU builds are inspected but not run");
        }
        self.machine.gpus.iter().for_each(|gpu| page.line("  GPU: ", &gpu.summary()));
        for (family, paths) in &self.compilers {
            page.line(
                &format!("  {family}: "),
                &paths.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(", "),
            );
        }
        self.warnings.iter().for_each(|warning| page.line("  warning: ", warning));
        self.toolchains.iter().for_each(|toolchain| toolchain.describe(&mut page));
        page.finish()
    }
}
