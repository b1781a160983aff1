//! What earlier releases stored must open whole. The files in `tests/stored` are never edited.

use serde_json::Value;

use crate::support::*;

fn copy_of(format: &str) -> Project {
    let project = Project::empty();
    project.shell(&format!("cp -R '{REPOSITORY}/tests/stored/{format}/.' ."));
    project
}

#[track_caller]
fn assert_within(old: &Value, new: &Value, path: &str) {
    match old {
        Value::Object(fields) => {
            fields.iter().for_each(|(key, old)| assert_within(old, &new[key], &format!("{path}.{key}")))
        }
        Value::Array(items) => {
            assert_eq!(Some(items.len()), new.as_array().map(Vec::len), "{path}");
            items.iter().enumerate().for_each(|(at, old)| assert_within(old, &new[at], &format!("{path}[{at}]")));
        }
        _ => assert_eq!(old, new, "{path}"),
    }
}

#[test]
fn a_run_of_format_1_keeps_every_field_and_log() {
    let project = copy_of("format-1");
    project.offmatrix("report run --out again").exits(0).prints("1 fail, 1 xfail, 2 pass");
    let [old, new] =
        ["run", "again"].map(|run| serde_json::from_str(&project.read(&format!("{run}/results.json"))).unwrap());
    assert_within(&old, &new, "");
    project.shell("diff -r run/logs again/logs");
    project.offmatrix("show --run run clang/how=right").exits(0).prints("1 launch, 1 upload (4 bytes)");
    project.offmatrix("diff run again").exits(0).prints("No cell has changed");
}

#[test]
fn journals_and_shards_of_format_1_are_merged() {
    copy_of("format-1").offmatrix("report shard-1 shard-2").exits(3).prints("2 cells: 1 error, 1 pass");
}

#[test]
fn a_bundle_of_format_1_still_runs() {
    if std::env::consts::ARCH != "x86_64" {
        return say_skipped("the stored bundle is for x86-64");
    }
    let cells = copy_of("format-1").run("--bundle scripts.bundle", 1);
    cells.has("greet/host/how=right", "pass", "").has("greet/host/how=known", "xfail output", r#"got "hello moon""#);
    cells.has("greet/host/how=wrong", "fail trace", "launches: got 1, expected 2").has(
        "broken/host",
        "fail compile",
        "error: no",
    );
}
