//! `repro.sh`: plain commands, and the checks that a shell can make.

use std::collections::BTreeMap;

use super::files::Files;
use crate::model::{
    CellResult, Check, Exit, Mismatch, Run, Stdin, StepKind, StepResult, Target, Tolerance, TraceSource, shell_line,
    shell_word,
};
use crate::plan::{PROBE_SOURCE, probe_command};
use crate::report::inert;
use crate::trace;

#[derive(Default)]
pub struct Script {
    pub text: String,
    /// Files beside the script, by name.
    pub support: BTreeMap<String, String>,
}

impl Script {
    fn line(&mut self, line: impl AsRef<str>) {
        self.text.extend([line.as_ref(), "\n"]);
    }

    fn comment(&mut self, label: &str, text: &str) {
        for (position, line) in inert(text).lines().take(20).enumerate() {
            self.line(format!("# {:<10} {line}", if position == 0 { label } else { "" }).trim_end());
        }
    }

    fn supply(&mut self, name: &str, text: &str) -> String {
        self.support.insert(name.to_owned(), text.to_owned());
        shell_word(&format!("../{name}"))
    }
}

pub fn script(run: &Run, cell: &CellResult, files: &Files) -> Script {
    let mut script = Script::default();
    script.line("#!/bin/sh");
    header(&mut script, run, cell);
    script.line("cd \"$(dirname \"$0\")\" || exit\nsrc=$PWD/src\nrm -rf build && mkdir build && cd build || exit");
    if let Some(toolchain) = run.toolchain(&cell.toolchain).filter(|toolchain| !toolchain.modules.is_empty()) {
        script
            .line(format!("if command -v module >/dev/null; then module load {}; fi", shell_line(&toolchain.modules)));
    }
    for (name, value) in run
        .machine
        .env
        .iter()
        .filter(|(name, value)| !name.ends_with("VISIBLE_DEVICES") || ["", "-1"].contains(&value.as_str()))
    {
        script.line(format!("export {}", shell_word(&format!("{name}={value}"))));
    }
    for (name, text) in cell.steps.iter().flat_map(|step| &step.files) {
        let path = script.supply(name, text);
        script.line(format!("cp {path} ."));
    }

    script.line("\nset -ex");
    for step in cell.steps.iter().filter(|step| step.kind != StepKind::Run) {
        script.line(command(step, files));
    }
    script.line("set +ex");
    if let Some(mismatch) = cell.mismatches.iter().find(|mismatch| mismatch.check == Check::Image) {
        image_check(&mut script, run, cell, &mismatch.message);
    }
    if let Some(step) = cell.steps.iter().find(|step| step.kind == StepKind::Run) {
        program(&mut script, run, cell, step, files);
    }
    script
}

fn header(script: &mut Script, run: &Run, cell: &CellResult) {
    script.comment("Cell:", &cell.id);
    run.case(&cell.case).iter().for_each(|case| script.comment("Case:", &textwrap::fill(&case.description, 85)));
    if let Some(toolchain) = run.toolchain(&cell.toolchain) {
        script.comment("Compiler:", &toolchain.summary());
        run.machine
            .gpus
            .iter()
            .filter(|gpu| gpu.target == toolchain.target)
            .take(1)
            .for_each(|gpu| script.comment("GPU:", &gpu.summary()));
    }
    script.comment("System:", &run.machine.system);
    script.line("#");
    let offload = if cell.expected.offload { ", with a kernel run on the device" } else { "" };
    script.comment("Expected:", &format!("it builds, and exits with status {}{offload}", cell.expected.exit));
    expected_stdout(run, cell).iter().for_each(|stdout| script.comment("  stdout:", stdout));
    script.comment("Actual:", &format!("{}: {}", cell.outcome(), cell.message));
    cell.execution().iter().for_each(|step| script.comment("  stdout:", &step.stdout.text));
    script.line("#\n# The script fails if the build does, or if one of the checks at its end does.");
}

/// Absent where the run stored only a part of it.
fn expected_stdout<'a>(run: &'a Run, cell: &'a CellResult) -> Option<&'a str> {
    let reference = || {
        let reference = run.cells.iter().find(|other| Some(&other.id) == cell.expected.same_as.as_ref())?;
        reference
            .execution()
            .map(|step| &step.stdout)
            .filter(|stdout| stdout.file.is_none())
            .map(|stdout| stdout.text.as_str())
    };
    cell.expected.stdout.as_deref().filter(|text| !text.ends_with('…')).or_else(reference)
}

fn command(step: &StepResult, files: &Files) -> String {
    let variables = step.env.iter().map(|(name, value)| format!("{}={}", shell_word(name), files.word(value)));
    let program = step.command.first().map(|word| files.program(word));
    variables
        .chain(program)
        .chain(step.command.iter().skip(1).map(|word| files.word(word)))
        .collect::<Vec<_>>()
        .join(" ")
}

fn image_check(script: &mut Script, run: &Run, cell: &CellResult, message: &str) {
    let signs = match run.target_of(cell) {
        Some(Target::Nvidia) => r"\.target.sm_|nvptx64-|\.nv_fatbin",
        Some(Target::Amd) => "amdgcn-",
        _ => r"\.llvm\.offloading",
    };
    let named = cell.binaries.iter().filter(|binary| message.starts_with(&binary.file));
    let mut binaries: Vec<String> = named.map(|binary| binary.file.clone()).collect();
    if binaries.is_empty() {
        binaries = cell.binaries.iter().map(|binary| binary.file.clone()).collect();
    }
    script.line(format!(
        "grep -aqE '{signs}' {} || {{ echo 'FAIL: there is no device image'; exit 1; }}",
        shell_line(&binaries)
    ));
}

fn program(script: &mut Script, run: &Run, cell: &CellResult, step: &StepResult, files: &Files) {
    let (mut prefix, mut log) = (String::new(), "stderr.txt");
    script.line("");
    let cupti = run.toolchain(&cell.toolchain).and_then(|toolchain| toolchain.cupti.as_ref());
    if let Some(library) = cupti.filter(|_| cell.trace.source == Some(TraceSource::Cupti)) {
        let path = script.supply("cupti_probe.c", PROBE_SOURCE);
        script.line(format!(
            "# This probe lists the launches and copies that reach the CUDA driver.\ncp {path} . && {} || exit",
            shell_line(&probe_command("cc"))
        ));
        script.line(r#"export CUDA_INJECTION64_PATH="$PWD/cupti_probe.so" OFFMATRIX_TRACE_DIR="$PWD""#);
        script.line(format!("export OFFMATRIX_CUPTI={}", files.program(&library.to_string_lossy())));
        script.line(": >none.cupti");
        log = "./*.cupti";
    }
    if let Some(Exit::TimedOut(_)) = step.exit {
        prefix = format!("timeout {} env ", step.seconds.ceil());
    }
    let input = match &step.stdin {
        Some(Stdin::File(path)) => files.word(&path.to_string_lossy()),
        Some(Stdin::Text(text)) => script.supply("stdin.txt", text),
        None => "/dev/null".to_owned(),
    };
    script.line(format!(
        "{prefix}{} <{input} >stdout.txt 2>stderr.txt\nstatus=$?\ncat stdout.txt\ntail -n 40 stderr.txt >&2\n",
        command(step, files)
    ));

    script.line("result=0\nfail() { echo \"FAIL: $1\"; result=1; }");
    let exit = cell.expected.exit;
    script.line(format!("[ \"$status\" = {exit} ] || fail \"exit status $status, expected {exit}\""));
    // diff knows no tolerance, so it is asked only where it cannot raise a false alarm.
    let differed = cell
        .mismatches
        .iter()
        .any(|mismatch| mismatch.diff.is_some() && matches!(mismatch.check, Check::Stdout | Check::SameAs));
    if let Some(expected) =
        expected_stdout(run, cell).filter(|_| differed || cell.expected.tolerance == Tolerance::default())
    {
        let lines: String = expected.trim_start_matches('\u{feff}').lines().flat_map(|line| [line, "\n"]).collect();
        let path = script.supply("expected.txt", &lines);
        script.line(format!("awk 1 stdout.txt | diff -u {path} - || fail 'stdout differs'"));
    }
    trace_checks(script, cell, log);
    let by_eye = |check: Check, diff: bool| {
        check == Check::Stderr || check == Check::BuildOutput || check == Check::Stdout && !diff
    };
    for mismatch in cell.mismatches.iter().filter(|mismatch| by_eye(mismatch.check, mismatch.diff.is_some())) {
        script.line(format!(
            "echo {}",
            shell_word(&format!("NOT CHECKED HERE; compare with the above: {}", inert(&mismatch.message)))
        ));
    }
    script.line("exit \"$result\"");
}

fn trace_checks(script: &mut Script, cell: &CellResult, log: &str) {
    let Some(signs) = cell.trace.source.map(trace::signs).filter(|[launches, ..]| launches.is_some()) else { return };
    let runtime = shell_word(&trace::runtime_kernel_sign());
    script.line(format!(
        "# The runtime's own kernels do not count.\ncount() {{ cat {log} | grep -avE {runtime} | grep -acE \"$1\"; }}"
    ));
    let mut as_before = Vec::new();
    for ((name, count), sign) in cell.trace.counts.labelled().into_iter().zip(signs) {
        let Some(sign) = sign else { continue };
        script.line(format!("{name}=$(count {}); echo \"{name}: ${name}\"", shell_word(sign)));
        as_before.extend(count.map(|count| format!("[ \"${name}\" = {count} ]")));
    }
    if cell.expected.offload {
        script.line("[ \"$launches\" -gt 0 ] || fail 'no kernel ran on the device'");
    }

    let is_told_by_counts = |mismatch: &&Mismatch| match mismatch.check {
        Check::Events | Check::Order | Check::TraceFile => true,
        // Kernels ran, but none of the directives'.
        Check::Offload => cell.trace.counts.launches > Some(0),
        _ => false,
    };
    if let Some(mismatch) = cell.mismatches.iter().find(is_told_by_counts) {
        let message = format!("the counts are those of the failing run, where {}", inert(&mismatch.message));
        script.line(format!("if {}; then fail {}; fi", as_before.join(" && "), shell_word(&message)));
    }
}
