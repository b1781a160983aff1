//! A run that was killed, and `--resume`.

use rustix::process::Signal;

use crate::background::*;
use crate::support::*;

/// Killed when both quick cells have ended and the slow ones wait.
fn killed(args: &str, rest: &str) -> Project {
    let project = gated(2, rest);
    project
        .start(&format!("run -j4 {args}"))
        .until_it_says("[2/")
        .until("one waited", || !project.lines("waiting").is_empty())
        .signal(Signal::KILL)
        .end();
    project.write("gate", "");
    project
}

#[test]
fn a_killed_run_is_rendered_and_then_completed_without_repeating_a_cell() {
    let project = killed("--skip n=slow-2", "");
    project.offmatrix("report reports/latest").exits(0).prints("3 cells: 1 error, 2 pass");
    project.cells().has("a/host/n=slow-1", "error", "ended before").has("a/host/n=quick-2", "pass", "");

    project.run("--resume reports/latest", 0).all(3, "pass");
    assert_eq!(["quick-1", "quick-2", "slow-1", "slow-2"].map(|name| starts_of(&project, name)), [1, 1, 2, 0]);
    for cell in project.cells().0 {
        let log = project.read(&format!("reports/latest/{}", cell["steps"][2]["stdout"]["file"].as_str().unwrap()));
        assert_eq!(log.lines().next(), cell["axes"]["n"].as_str());
    }
    project.run("--resume reports/latest", 0).all(3, "pass");
    assert_eq!(project.lines("started").len(), 4);
    assert_eq!(glob::glob(project.path(".offmatrix/run-*").to_str().unwrap()).unwrap().count(), 1);
}

#[test]
fn after_a_kill_latest_is_the_killed_run_and_not_the_green_one_before() {
    let project = gated(1, "").file("gate", "");
    project.run("", 0);
    std::fs::remove_file(project.path("gate")).unwrap();
    project.start("run").until("one waited", || !project.lines("waiting").is_empty()).signal(Signal::KILL).end();
    assert!(!project.path("reports/latest/junit.xml").exists());
    project.offmatrix("show slow-1").prints("error");
}

#[test]
fn a_reference_that_has_ended_is_compared_with_and_not_run_again() {
    let project = killed("", "expect.same_as.n = 'quick-1'");
    project.run("--resume reports/latest", 1).has(
        "a/host/n=slow-1",
        "fail output",
        r#"got "slow-1", expected "quick-1""#,
    );
    assert_eq!(starts_of(&project, "quick-1"), 1);
}

#[test]
fn a_changed_plan_is_refused_and_the_run_stays_as_it_was() {
    let rest =
        "expect.stderr_file = 'quiet.txt'\nc_flags = ['-I{source_dir}/inc', '-include', '{source_dir}/forced.h']";
    let project = ["quiet.txt", "gate", "inc/a.h", "forced.h"]
        .iter()
        .fold(gated(1, rest), |project, name| project.file(name, ""));
    project.replace("a.c", "int main", "#include \"a.h\"\nint main");
    project.run("", 0);
    let before = project.read("reports/latest/results.json");
    for (file, addition, reason) in [
        ("matrix.toml", "\nexpect.exit = 0", "the matrix differs"),
        ("a.c", "\n", "a source"),
        ("inc/a.h", "\n", "a source"),
        ("forced.h", "\n", "a source"),
        ("quiet.txt", "\n", "an expected output"),
    ] {
        let original = project.read(file);
        project.write(file, format!("{original}{addition}"));
        project.offmatrix("run --resume reports/latest").exits(2).complains("its plan has changed").complains(reason);
        project.write(file, original);
    }
    project.offmatrix("run --resume reports/latest --only n=quick-1").exits(2).complains("other cells are selected");
    project.offmatrix("run --resume reports/latest --out other").exits(2).complains("in its own folder");
    project.offmatrix("run --resume reports/latest --baseline reports/latest").exits(2).complains("its own baseline");
    assert_eq!(project.read("reports/latest/results.json"), before);

    project.write("matrix.toml", format!("# A comment\n{}\n[slurm]\ntime = '2h'", project.read("matrix.toml")));
    project.run("--resume reports/latest", 0);
}

#[test]
fn results_that_were_rendered_midway_hide_no_later_cell() {
    let project = gated(1, "axes.n.stuck.flags = ['-DNAME=\"q\"', '-Dputs(x)=pause()']");
    let mut run = project.start("run -j3");
    run.until_it_says("[1/");
    project.offmatrix("report reports/latest").exits(3).complains("another run is writing");
    project.offmatrix("report reports/latest --out peek").exits(0).prints("2 error, 1 pass");
    // As `report` would have left it on a file system without locks.
    project.write("reports/latest/results.json", project.read("peek/results.json"));
    project.write("gate", "");
    run.until_it_says("[2/").signal(Signal::KILL).end();
    project.offmatrix("report reports/latest").prints("1 error, 2 pass");
}

#[test]
fn a_regression_is_still_one_after_a_resume() {
    let project = gated(1, "").file("gate", "");
    project.run("", 0);
    project.write("matrix.toml", project.read("matrix.toml") + "[[adjust]]\nwhen.n = 'quick-1'\nexpect.exit = 1");
    std::fs::remove_file(project.path("gate")).unwrap();
    let compared = "--baseline reports/latest --regressions-only";
    project.start(&format!("run -j2 {compared}")).until_it_says("[1/").signal(Signal::INT).end().exits(130);
    project.write("gate", "");
    for again in [compared, ""] {
        project.offmatrix(&format!("run --resume reports/latest {again}")).exits(1).prints("Newly failing");
    }
}

#[test]
fn a_run_that_stopped_before_its_plan_is_not_resumed_as_the_one_before() {
    let project = Project::running("", "");
    project.run("", 0);
    project.offmatrix("run --only n=1").exits(2);
    project.offmatrix("run --resume reports/latest").exits(2).complains("stopped before it had a plan");
    project.run("", 0);
    project.run("--resume reports/latest", 0);
}

#[test]
fn a_copied_project_and_a_cases_own_build_are_checked_for_changes_too() {
    let project =
        Project::new(&[HOST, "[cases.a]\nmodel = 'none'\nbuild = [['gcc', '{source_dir}/a.c']]\nprogram = 'a.out'"]);
    let (project, copy) = (project.file("a.c", c_program("")), Project::empty());
    project.run("", 0);
    project.shell(&format!("cp -a . '{}'", copy.path("").display()));
    copy.file("a.c", c_program("return 1;")).offmatrix("run --resume reports/latest").exits(2).complains("a source");
}

#[test]
fn a_failure_that_a_killed_night_never_reported_is_new_the_next_night() {
    let project = gated(1, "[[adjust]]\nwhen.n = 'quick-1'\nexpect.exit = 1");
    let nightly = "run -j2 --baseline night --out night --regressions-only";
    project.start(nightly).until_it_says("[1/").signal(Signal::KILL).end();
    project.write("gate", "");
    project.offmatrix(nightly).exits(1).prints("Newly failing");
    project.offmatrix(nightly).exits(0).prints("Still failing");
    project.offmatrix("run --failed --out night").exits(1).prints("1 cell: 1 fail");
}

#[test]
fn a_failure_is_new_the_next_night_even_if_the_kill_came_after_the_last_cell() {
    let project = Project::running("return 1;", "");
    let nightly = "run --baseline night --out night --regressions-only";
    project.offmatrix(nightly).exits(0);
    project.shell("cd night; rm results.json report.* junit.xml");
    project.offmatrix("report night").exits(0);
    project.offmatrix(nightly).exits(1).prints("Newly failing");
    project.offmatrix(nightly).exits(0).prints("Still failing");
}

#[test]
fn a_copy_of_the_results_is_no_run_to_write_to_but_an_artifact_without_hidden_files_is() {
    let project = Project::running("", "").file("report.md", "mine");
    project.offmatrix("run --out n").exits(0);
    project.shell("cp n/results.json n/yesterday.json; cp n/results.json .; rm n/.offmatrix-run");
    for command in ["run --resume", "report"] {
        project.offmatrix(&format!("{command} n/yesterday.json")).exits(2).complains("is not the results.json");
        project.offmatrix(&format!("{command} results.json")).exits(2).complains("report.md that offmatrix did not");
        project.offmatrix(&format!("{command} absent")).exits(2).complains("there is no run at absent");
    }
    assert_eq!(project.read("report.md"), "mine");
    assert!(!project.path("absent").exists());
    project.offmatrix("run --resume n/results.json").exits(0);
}

#[test]
fn a_run_that_is_going_on_is_refused_before_it_is_read() {
    let project = gated(1, "");
    let mut run = project.start("run --out n");
    run.until("it waited", || !project.lines("waiting").is_empty());
    // With this mistake it would never have got as far as writing.
    project.offmatrix("run --resume n --only typo=1").exits(3).complains("another run is writing to n");
    project.write("gate", "");
    run.end().exits(0);
}

#[test]
fn a_toolchain_that_is_required_only_on_resuming_is_still_required() {
    let project = Project::running("", "[toolchains.gone]\nfamily = 'gcc'\ntarget = 'host'\ncc = 'no-such-gcc'");
    project.run("", 0).has("a/gone", "skipped", "");
    project.run("--resume reports/latest --require-toolchain gone", 3).has("a/gone", "error", "is required");
}

#[test]
fn a_green_run_never_stands_in_for_the_one_after_it() {
    let outdated = |project: &Project| {
        for command in ["run --resume reports/latest", "run --failed"] {
            project.offmatrix(command).exits(2).complains("is outdated");
        }
    };
    let project = Project::running("", "").file("damaged/results.json", "{");
    project.run("", 0);
    project.offmatrix("run --out new typo").exits(2);
    project.offmatrix("run --failed --out new").exits(2).complains("new is outdated");
    project.offmatrix("run --failed --out other").exits(0);
    project.offmatrix("run --baseline damaged").exits(2);
    outdated(&project);

    let project = Project::running(r#"return !access(argv[1], F_OK);"#, "args = '{source_dir}/bad'");
    project.offmatrix("run --out reports/latest").exits(0);
    project.write("bad", "");
    project.offmatrix("run").exits(1).complains("it is not a link");
    outdated(&project);
}
