use serde_json::{Value, json};

use crate::support::*;

/// Prints markup, escape codes, a fence, a NUL and bytes that XML forbids.
pub const HOSTILE: &str = r#"
    static const char text[] = "</script><img src=x onerror='document.title=1'> \033[2J\0 \xff \xef\xbf\xbf ]]> @all [a](http://b)\n```\n# heading\n";
    fwrite(text, 1, sizeof text - 1, stdout);
    fwrite(text, 1, sizeof text - 1, stderr);"#;

/// A stored run of `count` cells made from a real one; `change` may alter each.
pub fn enlarged(project: &Project, count: usize, change: impl Fn(usize, &mut Value)) {
    let mut run = project.results();
    let model = run["cells"][0].clone();
    let cell = |n: usize| {
        let mut cell = model.clone();
        (cell["case"], cell["axes"]) = (json!(format!("c{}", n / 5)), json!({ "n": format!("v{}", n % 5) }));
        cell["id"] = json!(format!("c{}/host/n=v{}", n / 5, n % 5));
        change(n, &mut cell);
        cell
    };
    run["cells"] = (0..count).map(cell).collect();
    project.write("large/results.json", run.to_string());
    project.offmatrix("report large").exits(0);
}

#[test]
fn whatever_a_program_prints_stays_text() {
    let project = Project::running(HOSTILE, "description = '<b>bold</b> | *x*'\nexpect.stdout = 'calm'");
    let shown = project.offmatrix("run").exits(1).stdout + &project.offmatrix("show a/host").exits(0).stdout;
    let [markdown, html, junit] =
        ["report.md", "report.html", "junit.xml"].map(|name| project.read(&format!("reports/latest/{name}")));
    for text in [&shown, &markdown, &html, &junit] {
        assert!(!text.contains(['\x1b', '\0', '\u{ffff}']) && text.contains("x1b[2J"), "{text}");
    }
    roxmltree::Document::parse(&junit).unwrap();
    assert!(!html.contains("<img") && !html.contains("<b>bold"));

    let mut in_fence = false;
    for line in markdown.lines() {
        in_fence ^= line.starts_with("````");
        assert!(
            in_fence || !["<img", "# heading", "@all", "[a]("].iter().any(|markup| line.contains(markup)),
            "{line}"
        );
    }
    let log = project.cells().get("a/host")["steps"][2]["stdout"]["file"].as_str().unwrap().to_owned();
    assert!(std::fs::read(project.path("reports/latest").join(log)).unwrap().contains(&0xff));
}

#[test]
fn junit_counts_only_what_ran_and_held_as_passed() {
    let project = Project::running("", "");
    project.run("", 0);
    let verdicts = ["pass", "flaky", "xfail", "built", "skipped", "fail", "timeout", "xpass", "error"];
    enlarged(&project, verdicts.len(), |n, cell| cell["verdict"] = json!(verdicts[n]));
    let junit = project.read("large/junit.xml");
    let document = roxmltree::Document::parse(&junit).unwrap();
    let status = |case: roxmltree::Node| {
        let marks = case.children().map(|child| child.tag_name().name().to_owned());
        marks
            .into_iter()
            .find(|name| ["skipped", "failure", "error"].contains(&name.as_str()))
            .unwrap_or("passed".into())
    };
    let statuses: Vec<_> = document.descendants().filter(|node| node.has_tag_name("testcase")).map(status).collect();
    assert_eq!(
        statuses,
        ["passed", "passed", "skipped", "skipped", "skipped", "failure", "failure", "failure", "error"]
    );
}

#[test]
fn markdown_stays_under_its_limit_with_failures_first() {
    let project = Project::running(
        r#"for (int i = 0; i < 99; i++) printf("line %d of a long and wrong answer\n", i);"#,
        "expect.stdout = '1'",
    );
    project.run("", 1);
    enlarged(&project, 3000, |_, _| {});
    let markdown = project.read("large/report.md");
    assert!((500_000..900_000).contains(&markdown.len()), "{}", markdown.len());
    assert_eq!(markdown.lines().find(|line| line.starts_with("## ")), Some("## Unexpected"));
    assert_eq!(markdown.matches("```").count() % 2, 0);
    assert_holds(&markdown, "This report was cut to fit");
}

#[test]
fn the_grid_fits_a_narrow_terminal() {
    let toolchains: String =
        (0..6).map(|n| format!("[toolchains.toolchain-number-{n}]\nfamily = 'gcc'\ntarget = 'host'\n")).collect();
    let rest = format!("axes.a_long_name_for_an_axis = {{ with_a_long_name_for_its_value = {{}} }}\n{toolchains}");
    let ran = Project::running("", &rest).env("COLUMNS", "60").offmatrix("run").exits(0).prints("toolchain-number-5");
    assert_eq!(ran.stdout.matches("✓ pass").count(), 7);
    assert!(ran.stdout.lines().all(|line| line.chars().count() <= 60), "{}", ran.stdout);
}

#[test]
fn a_run_can_be_moved_and_published_without_its_machine() {
    let project = Project::running("nonsense", "");
    project.offmatrix("run --out first").exits(1);
    std::fs::rename(project.path("first"), project.path("moved")).unwrap();
    project.offmatrix("show a/host --run moved").exits(0).prints("nonsense");
    project.offmatrix("report moved --redact --out public").exits(0);
    let folder = project.path("").file_name().unwrap().to_str().unwrap().to_owned();
    for name in ["results.json", "report.md", "report.html", "junit.xml"] {
        let text = project.read(&format!("public/{name}"));
        assert!(text.contains("a.c") && !text.contains(&folder) && !text.contains("/usr/"), "{text}");
    }
    assert_holds(&project.read("public/results.json"), r#""host": "","#);
}

#[test]
fn out_never_overwrites_what_offmatrix_did_not_write() {
    let project = Project::running("", "").file("mine/report.md", "mine").file("mixed/notes.txt", "mine");
    project.offmatrix("run --out mine").exits(2).complains("report.md that offmatrix did not write");
    (0..2).for_each(|_| _ = project.offmatrix("run --out mixed").exits(0));
    assert_eq!([project.read("mine/report.md"), project.read("mixed/notes.txt")], ["mine", "mine"]);
}

#[test]
fn a_run_from_a_newer_offmatrix_is_refused() {
    let project = Project::empty().file("run/results.json", r#"{ "format": 2, "cells": 1 }"#);
    project.offmatrix("report run").exits(2).complains("it has format 2");
}
