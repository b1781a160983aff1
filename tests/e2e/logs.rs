//! `trace` and `explain`, which read logs from anywhere.

use std::path::PathBuf;

use serde_json::json;

use crate::support::*;

/// A folder of published logs that are not ours to ship: `captures/SOURCES.tsv` and `failures.tsv`.
fn samples(table: &str) -> Option<(PathBuf, Vec<Vec<String>>)> {
    let Some(folder) = std::env::var_os("OFFMATRIX_SAMPLES").map(PathBuf::from) else {
        say_skipped("OFFMATRIX_SAMPLES names no folder of published logs");
        return None;
    };
    let text = std::fs::read_to_string(folder.join(table)).unwrap();
    Some((folder, text.lines().skip(1).map(|row| row.split('\t').map(String::from).collect()).collect()))
}

#[test]
fn published_traces_give_their_counts() {
    let Some((folder, rows)) = samples("captures/SOURCES.tsv") else { return };
    assert!(!rows.is_empty());
    for row in rows {
        let summary = Project::empty()
            .offmatrix(&format!("trace '{}/captures/{}' --format json", folder.display(), row[0]))
            .exits(0)
            .json();
        let counts = ["launches", "uploads", "downloads", "bytes_up", "bytes_down"]
            .map(|name| summary[name].to_string().replace("null", "NA"));
        assert_eq!(counts, row[3..8], "{}", row[0]);
    }
}

#[test]
fn published_failures_are_diagnosed_and_warnings_are_not() {
    let Some((_, rows)) = samples("failures.tsv") else { return };
    assert!(!rows.is_empty());
    for row in rows {
        let found = Ran::of(Project::empty().command("explain - --format json"), &row[3]).exits(0).json();
        let harmless = row[3].to_lowercase().contains("warning");
        assert_eq!(found["diagnoses"].as_array().unwrap().len(), usize::from(!harmless), "{}: {found}", row[0]);
        assert!(
            !["undefined-reference", "undefined-at-load"].iter().any(|vague| found["diagnoses"][0]["id"] == *vague),
            "{}",
            row[0]
        );
    }
}

#[test]
fn a_trace_is_summarised_with_its_repeats() {
    let step = "upload CUDA data  file=heat.c function=step line=4 device=0 threadid=1 variable=grid[:n] bytes=4000000\n\
        launch CUDA kernel  file=heat.c function=step line=4 device=0 threadid=1 num_gangs=1 grid=1 block=128\n";
    let log = format!(
        "starting\n{}download CUDA data  file=heat.c function=main line=9 device=0 threadid=1 variable=error bytes=8\n",
        step.repeat(50)
    );
    insta::assert_snapshot!(Ran::of(Project::empty().command("trace -"), &log).exits(0).stdout);
    let summary = Ran::of(Project::empty().command("trace - --format json"), &log).json();
    assert_eq!(summary["repeated"], json!([{ "kind": "upload", "name": "grid", "bytes": 4_000_000, "times": 50 }]));
    assert_eq!(summary["first_other_lines"], json!(["starting"]));
}

#[test]
fn a_log_without_a_trace_or_a_file_is_said_to_be_so() {
    Ran::of(Project::empty().command("trace -"), "hello\n").exits(0).prints("No trace was found in 1 line");
    Ran::of(Project::empty().command("explain -"), "hello\n").exits(0).prints("No known failure");
    for command in ["trace", "explain"] {
        Project::empty().offmatrix(&format!("{command} absent.log")).exits(2).complains("cannot read absent.log");
    }
}

#[test]
fn users_add_their_own_diagnoses() {
    let own = "[diagnoses.licence]\nmatches = 'no licence for \\w+'\ncause = 'The licence server is down.'\ncure = 'Call the help desk.'";
    let project = Project::running(r#"fputs("no licence for solver\n", stderr); return 1;"#, own);
    project.offmatrix("run").exits(1).prints("cause: The licence server is down.");
    let log = "\x1b[31mno licence for mesh\x1b[0m\r\nunresolved symbol cosf\r\n";
    Ran::of(project.command("explain -"), log).prints("Call the help desk.").prints("-foffload-options=-lm");
}
