use serde_json::json;

use crate::support::*;

#[test]
fn launches_and_transfers_are_counted_and_kept_apart_from_stderr() {
    need!(Clang);
    let expect = r#"[cases.a.expect]
        stdout = "42"
        stderr = "done"
        launches = 1
        uploads = ">=1"
        bytes_down = 8000
        events = { "upload x" = { count = 1, bytes = 8000 }, "launch scale" = 1, "upload y" = 0, allocation = 1 }
        order = ["upload x", "launch scale", "download x"]
        trace_file = "a.trace""#;
    let project =
        Project::scaling(CPU, "openmp", expect).file("a.trace", "upload x 8000\r\nlaunch scale\r\ndownload x 8000");
    let cells = project.run("", 0);
    let (cell, trace) = (cells.get("a/cpu"), &cells.get("a/cpu")["trace"]);
    assert_eq!(cell["unchecked"], json!([]));
    let counts =
        ["launches", "uploads", "downloads", "bytes_up", "bytes_down"].map(|name| trace[name].as_u64().unwrap());
    assert_eq!((counts, &trace["source"]), ([1, 1, 1, 8000, 8000], &json!("libomptarget")));
    let summary =
        project.offmatrix(&format!("trace reports/latest/{} --format json", trace["file"].as_str().unwrap())).json();
    assert_eq!(summary["variables"][0]["name"], "x");
}

#[test]
fn each_kind_of_trace_expectation_can_fail() {
    need!(Clang);
    let expectations = [
        ("launches = '2..=4'", "launches: got 1, expected 2..=4"),
        ("events.'upload x' = 0", "got 1, expected 0"),
        ("events.'download x'.bytes = 8", "got 8000"),
        ("events.'launch other' = 1", "got 0"),
        ("order = ['launch', 'upload x']", "`upload x` came before `launch`"),
        ("order = ['upload x', 'launch', 'launch']", "no `launch` after `launch`"),
        ("trace_file = 'a.trace'", r#"got "upload x 8000", expected "upload y 8000""#),
        ("uploads = 1\nignore.variables = 'x'", "got 0"),
    ];
    let case = |(n, (expect, _)): (usize, &(&str, &str))| {
        format!("[cases.c{n}]\nmodel = 'openmp'\nmain = 'a.c'\n[cases.c{n}.expect]\n{expect}\n")
    };
    let cases: String = expectations.iter().enumerate().map(case).collect();
    let cells = Project::new(&[CPU, &cases]).file("a.c", SCALE).file("a.trace", "upload y 8000\n").run("", 1);
    for (n, (_, message)) in expectations.iter().enumerate() {
        cells.has(&format!("c{n}/cpu"), "fail trace", message);
    }
}

#[test]
fn offloading_disabled_by_the_environment_is_caught() {
    need!(Clang);
    let project = Project::scaling(CPU, "openmp", "expect.stdout = '42'").env("OMP_TARGET_OFFLOAD", "disabled");
    project.run("", 1).has("a/cpu", "fail offload", "nothing ran on the CPU offload device");
    assert_eq!(project.results()["machine"]["env"]["OMP_TARGET_OFFLOAD"], "disabled");
}

#[test]
fn a_region_under_if_0_is_caught() {
    need!(Clang);
    let project = Project::scaling(CPU, "openmp", "flags = ['-DCLAUSE=if(0)']\nexpect.stdout = '42'");
    project.run("", 1).has("a/cpu", "fail offload", "");
    project.replace("matrix.toml", "expect.stdout", "expect.offload = false\nexpect.stdout");
    project.run("", 0);
}

#[test]
fn a_data_region_that_was_removed_is_caught() {
    need!(Clang);
    let project = Project::new(&[&format!("include = '{REPOSITORY}/cases/data-region/case.toml'"), CPU]);
    let cells = project.run("data-region-omp", 0);
    cells.has("data-region-omp/cpu/region=with", "pass", "5 launches");
    cells.has("data-region-omp/cpu/region=without", "xfail trace", "uploads: got 5, expected 1");
}

#[test]
fn gccs_silent_fall_back_to_the_host_is_caught_by_either_source() {
    need!(GccNvptx);
    for (model, source) in [("openacc", "trace = 'libgomp'"), ("openmp", "trace = 'libgomp'"), ("openacc", "")] {
        let project = Project::scaling(
            &format!("{NVIDIA}run = 'always'\n{source}"),
            model,
            "expect.stdout = '42'\nexpect.stderr = 'done'",
        );
        let cells = project.run("", 1);
        cells.has("a/nvidia", "fail offload", "nothing ran on the NVIDIA GPU");
        assert_eq!(cells.get("a/nvidia")["trace"]["launches"], 0);
    }
}

#[test]
fn a_known_wrong_answer_does_not_excuse_a_fall_back() {
    need!(Clang);
    let rest = "env.OMP_TARGET_OFFLOAD = 'disabled'\nexpect.stdout = '43'\nknown = { stage = 'output', matches = '42', reason = 'r' }";
    Project::scaling(CPU, "openmp", rest).run("", 1).has("a/cpu", "fail output", "but also nothing ran");
}

#[test]
fn without_a_source_of_evidence_there_is_no_pass() {
    let generic = "[toolchains.g]\nfamily = 'generic'\ntarget = 'nvidia'\ncc = 'gcc'\nopenmp_flags = '-fopenmp'\nrun = 'always'\ntrace = 'none'";
    let rule = "expect.launches = 1\nknown = { stage = 'offload', matches = '.', reason = 'r' }";
    let cells = Project::scaling(generic, "openmp", rule).run("", 3);
    cells.has("a/g", "error offload", "offloading cannot be proved");
    assert_holds(cells.get("a/g")["unchecked"][0].as_str().unwrap(), "launches = 1");
}

#[test]
fn what_a_source_cannot_see_is_unchecked_and_null() {
    let generic =
        "[toolchains.g]\nfamily = 'generic'\ntarget = 'nvidia'\ncc = 'gcc'\nrun = 'always'\ntrace = 'libgomp'";
    let stand_in = c_program(r#"fputs("  nvptx_exec: kernel f$_omp_fn$0: launch gangs=1\n", stderr);"#);
    let project = Project::scaling(
        generic,
        "openacc",
        "expect.launches = 1\nexpect.uploads = 0\nknown = { stage = 'trace', matches = 'uploads', reason = 'r' }",
    )
    .file("a.c", stand_in);
    project
        .offmatrix("run")
        .exits(0)
        .prints("1 cell passed with expectations unchecked: libgomp does not report uploads");
    let cells = project.cells();
    assert_eq!(cells.get("a/g")["unchecked"], json!(["uploads = 0: libgomp does not report uploads"]));
    assert_eq!(cells.get("a/g")["trace"]["uploads"], json!(null));
}
