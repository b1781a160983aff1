//! Takes the machine out of a run, so that its reports can be published.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::model::{Run, regex};

/// Paths in the project become relative, and others lose their folders. Names and ids of the machine go.
pub fn redact(mut run: Run) -> anyhow::Result<Run> {
    let host = run.machine.hosts().map(regex::escape).collect::<Vec<_>>().join("|");
    (run.machine.host, run.slurm) = Default::default();
    run.machine.env.retain(|name, _| !name.ends_with("VISIBLE_DEVICES"));
    run.machine.gpus.iter_mut().enumerate().for_each(|(index, gpu)| gpu.id = index.to_string());
    // By name, since the pattern below cannot tell where a path with a space in it ends.
    let folders = run.cells.iter().flat_map(|cell| &cell.steps).filter_map(|step| step.folder.as_deref());
    let is_work = |folder: &&Path| folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with("run-"));
    let work: BTreeSet<String> =
        folders.filter_map(|folder| Some(folder.ancestors().find(is_work)?.display().to_string())).collect();
    for cell in &mut run.cells {
        (cell.trace.file, cell.host) = (None, None);
        for step in &mut cell.steps {
            (step.folder, step.stdout.file, step.stderr.file) = (None, None, None);
        }
    }
    let project =
        run.matrix.parent().filter(|folder| folder.parent().is_some()).map(|folder| format!("{}/", folder.display()));
    let host = (!host.is_empty()).then(|| Regex::new(&format!(r"(^|[^\w.=/-])(?:{host})($|[^\w-])"))).transpose()?;

    let mut json = serde_json::to_value(&run)?;
    visit(&mut json, &|text| {
        static FOLDERS: LazyLock<Regex> =
            LazyLock::new(|| regex(r#"(^|[\s'"`‘=,:(\[]|-[IL])(?:/+[\w.+@~-]+)+/+([\w.+@~-]+)"#));
        let text = work.iter().fold(text.to_owned(), |text, folder| text.replace(folder, "…"));
        let text = project
            .iter()
            .fold(text, |text, project| text.replace(&format!("…/bundle/project{project}"), "").replace(project, ""));
        let text = FOLDERS.replace_all(&text, "${1}…/$2");
        host.as_ref().map_or(text.to_string(), |host| host.replace_all(&text, "${1}machine$2").into_owned())
    });
    Ok(serde_json::from_value(json)?)
}

fn visit(value: &mut Value, change: &dyn Fn(&str) -> String) {
    // These hold our own words, which a machine called `host` or `gcc` must not alter.
    const KEPT: [&str; 14] = [
        "id",
        "case",
        "toolchain",
        "axes",
        "name",
        "family",
        "target",
        "model",
        "verdict",
        "stage",
        "kind",
        "source",
        "matches",
        "files",
    ];
    match value {
        Value::String(text) => *text = change(text),
        Value::Array(items) => items.iter_mut().for_each(|item| visit(item, change)),
        Value::Object(fields) => fields
            .iter_mut()
            .filter(|(key, _)| !KEPT.contains(&key.as_str()))
            .for_each(|(_, field)| visit(field, change)),
        _ => {}
    }
}
