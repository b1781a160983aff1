//! `report.html`: one file that needs no network. The analysis is plain HTML; the grid and the cells
//! are drawn by a script from embedded data, so that ten thousand cells open at once.

use askama::Template;
use indexmap::IndexSet;
use serde_json::{Value, json};

use super::digest::{Digest, Finding};
use super::text::{command_line, inert};
use crate::model::{CellResult, Output, StepResult, Verdict, counted};

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    digest: &'a Digest<'a>,
    data: String,
}

impl Page<'_> {
    const STYLE: &'static str = include_str!("html/report.css");
    const SCRIPT: &'static str = include_str!("html/report.js");

    fn text(&self, text: &str) -> String {
        inert(text)
    }

    fn subject(&self, finding: &Finding) -> String {
        let first = finding.first();
        if first.verdict == Verdict::Error { counted(finding.cells.len(), "cell") } else { inert(&first.case) }
    }

    fn reason(&self, cell: &CellResult) -> String {
        cell.known.as_ref().map(|rule| inert(&rule.explanation())).unwrap_or_default()
    }
}

pub fn write(digest: &Digest, file: &mut dyn std::io::Write) -> anyhow::Result<()> {
    // With no `<` in it, the data cannot end its script element.
    let data = data(digest).replace('<', "\\u003c");
    Ok(Page { digest, data }.write_into(file)?)
}

/// Steps, traces and diagnoses repeat across cells, so each is stored once and referred to by number.
#[derive(Default)]
struct Shared(IndexSet<String>);

impl Shared {
    fn number(&mut self, mut value: Value) -> usize {
        make_inert(&mut value);
        self.0.insert_full(value.to_string()).0
    }
}

fn make_inert(value: &mut Value) {
    match value {
        Value::String(text) => *text = inert(text),
        Value::Array(items) => items.iter_mut().for_each(make_inert),
        Value::Object(fields) => fields.values_mut().for_each(make_inert),
        _ => {}
    }
}

fn step(step: &StepResult) -> Value {
    let output = |output: &Output| {
        (!output.is_empty()).then(|| json!({ "text": output.text, "file": output.file, "bytes": output.bytes }))
    };
    json!({
        "kind": step.kind,
        "command": command_line(&step.env, &step.command),
        "exit": step.exit.as_ref().map(ToString::to_string),
        "reuse": step.reuse.as_ref().map(ToString::to_string),
        "failed": step.failed(),
        "stdout": output(&step.stdout),
        "stderr": output(&step.stderr),
    })
}

fn data(digest: &Digest) -> String {
    let (run, mut shared) = (digest.run, Shared::default());
    let changes = run.comparison.iter().flat_map(|comparison| &comparison.changes);
    let changes: std::collections::HashMap<_, _> =
        changes.map(|change| (change.id.as_str(), change.kind.to_string())).collect();
    let cell = |cell: &CellResult| {
        let steps: Vec<_> = cell.steps.iter().map(|each| shared.number(step(each))).collect();
        let details = json!({
            "mismatches": cell.mismatches,
            "unchecked": cell.unchecked,
            "diagnoses": cell.diagnoses,
            "known": cell.known,
            "images": cell.binaries.iter().map(|binary| [binary.file.clone(), binary.contents()]).collect::<Vec<_>>(),
            "trace": cell.trace.source.map(|source| json!({
                "source": source,
                "counts": cell.trace.counts.to_string(),
                "payload": cell.trace.payload.filter(|payload| *payload != cell.trace.counts).map(|payload| payload.to_string()),
                "events": cell.trace.events,
                "omitted": cell.trace.events_omitted,
            })),
        });
        let mut entry = json!({
            "id": cell.id, "case": cell.case, "toolchain": cell.toolchain, "axes": cell.axes_text(), "verdict": cell.verdict,
            "stage": cell.stage, "message": cell.message, "seconds": cell.seconds, "cached": cell.cached, "history": cell.history,
            "change": changes.get(cell.id.as_str()), "log": cell.trace.file, "host": cell.host, "steps": steps, "details": shared.number(details),
        });
        make_inert(&mut entry);
        entry.to_string()
    };
    let cells: Vec<String> = run.cells.iter().map(cell).collect();

    let verdicts = <Verdict as strum::VariantArray>::VARIANTS.iter();
    let mut about = json!({
        "symbols": verdicts.map(|verdict| (verdict.to_string(), json!(verdict.symbol()))).collect::<serde_json::Map<_, _>>(),
        "toolchains": run.toolchains.iter().map(|toolchain| [toolchain.name.clone(), toolchain.summary()]).collect::<Vec<_>>(),
        "cases": run.cases.iter().map(|case| [&case.name, &case.description]).collect::<Vec<_>>(),
        "earlier": run.earlier,
    });
    make_inert(&mut about);
    format!(
        r#"{{"about":{about},"cells":[{}],"shared":[{}]}}"#,
        cells.join(",\n"),
        Vec::from_iter(shared.0).join(",\n")
    )
}
