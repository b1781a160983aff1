use crate::support::*;

const NIGHT: &str = "run --baseline reports/latest";
const GOOD: &str = "int answer(void) { return 42; }";
/// Wrong only where it is loaded as a shared object by the program's own link.
const BAD_WHEN_SHARED: &str = r#"#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>
static void here(void) {}
int answer(void) {
  Dl_info info;
  dladdr(here, &info);
  return strstr(info.dli_fname, "libcase.so") && !dlopen("./main.so", RTLD_NOW) ? 0 : 42;
}"#;

pub fn project() -> Project {
    let rest = "library = 'lib.c'\nlink_flags = '-ldl'\nexpect.stdout = '42'\n\
        axes = { link = ['direct', 'static', 'shared', 'dlopen'], opt = { O0.flags = '-O0', O2.flags = '-O2' } }";
    Project::running(r#"int answer(void); printf("%d\n", answer());"#, rest).file("lib.c", GOOD)
}

pub fn plant_regression(project: &Project) {
    project.write("lib.c", BAD_WHEN_SHARED);
}

#[track_caller]
fn assert_leads_with(project: &Project, ran: Ran, lead: &str) {
    ran.prints(lead);
    assert_holds(project.read("reports/latest/report.md").lines().next().unwrap(), lead);
    let html = project.read("reports/latest/report.html");
    assert_holds(html.split("<h1>").nth(1).unwrap().split("</h1>").next().unwrap(), lead);
}

#[test]
fn three_nights_each_lead_with_their_change_and_its_axis() {
    let project = project();
    let first = project.offmatrix(NIGHT).exits(0).prints("There is no baseline at reports/latest");
    assert_leads_with(&project, first, "All as expected: 8 cells passed");
    let green = project.path("reports/latest").canonicalize().unwrap();

    plant_regression(&project);
    let second = project.offmatrix(NIGHT).exits(1).prints("a fails when link=shared; passes with link=direct");
    assert_leads_with(&project, second, "Newly failing: a fails when link=shared");
    let changes =
        project.offmatrix(&format!("diff '{}' reports/latest --format json", green.display())).exits(1).json();
    let ids: Vec<_> = changes["changes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|change| (change["kind"].as_str().unwrap(), change["id"].as_str().unwrap()))
        .collect();
    assert_eq!(ids, [("newly_failing", "a/host/link=shared,opt=O0"), ("newly_failing", "a/host/link=shared,opt=O2")]);

    project.write("lib.c", GOOD);
    assert_leads_with(&project, project.offmatrix(NIGHT).exits(0), "Fixed: a when link=shared (2 cells)");
    assert_eq!(project.cells().get("a/host/link=shared,opt=O2")["history"], serde_json::json!(["pass", "fail"]));
    project.offmatrix(&format!("diff '{}' reports/latest", green.display())).exits(0).prints("No cell has changed");
}

#[test]
fn a_matrix_that_starts_red_can_fail_on_regressions_only() {
    let project = Project::running("return N;", "axes.n = { a.flags = '-DN=0', b.flags = '-DN=1' }");
    let night = "run --baseline nightly --out nightly --regressions-only";
    project.offmatrix(night).exits(0).prints("There is no baseline");
    project.offmatrix(night).exits(0).prints("Still failing: a fails when n=b");
    project.replace("matrix.toml", "N=1", "N=2");
    project.offmatrix(night).exits(0).prints("Failing differently: a when n=b");
    project.replace("matrix.toml", "N=0", "N=3");
    project.offmatrix(night).exits(1).prints("Newly failing: a fails in 1 cell");
    project.write("nightly/results.json", "{");
    project.offmatrix(night).exits(2).complains("cannot read nightly/results.json");
}

#[test]
fn new_and_gone_cells_lost_coverage_and_versions_are_reported() {
    let toolchain = "[toolchains.wrapped]\nfamily = 'gcc'\ntarget = 'host'\ncc = './wrapped'";
    let project = Project::running("", &format!("axes.n = {{ old = {{}}, kept = {{}} }}\n{toolchain}"));
    let wrapper =
        |version| format!("#!/bin/sh\n[ \"$1\" != --version ] || exec echo 'gcc (Test) {version}'\nexec gcc \"$@\"\n");
    let project = project.script("wrapped", &wrapper("13.1.0"));
    project.run("", 0);
    project.replace("matrix.toml", "old", "young");
    let project = project.script("wrapped", &wrapper("14.2.0"));
    project
        .offmatrix(NIGHT)
        .exits(0)
        .prints("New: a when n=young")
        .prints("Gone: a (2 cells)")
        .prints("wrapped: 13.1.0 → 14.2.0");
    std::fs::remove_file(project.path("wrapped")).unwrap();
    project.offmatrix(NIGHT).exits(0).prints("No longer run: a when toolchain=wrapped (2 cells): pass → skipped");
}

#[test]
fn more_transfers_are_a_change_even_when_the_cell_passes() {
    need!(Clang);
    let project = Project::scaling(CPU, "openmp", "");
    project.run("", 0);
    project.replace("a.c", "  scale(x);", "  scale(x); scale(x);");
    project
        .offmatrix(NIGHT)
        .exits(0)
        .prints("Trace changed: a/cpu: launches 1, uploads 1")
        .prints("→ launches 2, uploads 2");
}

#[test]
fn old_runs_are_pruned_and_nothing_else_is() {
    let project = Project::running("", "[run]\nkeep_runs = 2").file("reports/2001-01-01T000000Z/results.json", "mine");
    project.offmatrix("run --out reports/named").exits(0);
    project.run("", 0);
    let oldest = project.path("reports/latest").canonicalize().unwrap();
    std::fs::write(oldest.join("notes.txt"), "mine").unwrap();
    (0..3).for_each(|_| _ = project.run("", 0));

    let with_report = project
        .path("reports")
        .read_dir()
        .unwrap()
        .filter(|entry| entry.as_ref().unwrap().path().join("report.md").exists());
    assert_eq!(with_report.count(), 4, "two runs, `latest` and `named`");
    assert_eq!(oldest.read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect::<Vec<_>>(), ["notes.txt"]);
    assert_eq!(project.read("reports/2001-01-01T000000Z/results.json"), "mine");
}

#[test]
fn under_github_actions_there_is_a_summary_and_an_annotation() {
    let project = Project::running(
        r#"puts("::warning::forged"); puts("100% ##[error]forged");"#,
        "expect.stdout = '::warning::forged'",
    );
    let (summary, workspace) = (project.path("summary.md"), project.path(""));
    let project =
        project.env("GITHUB_ACTIONS", "true").env("GITHUB_STEP_SUMMARY", summary).env("GITHUB_WORKSPACE", workspace);
    let ran = project.offmatrix("run").exits(1);
    let (commands, rest): (Vec<_>, Vec<_>) = ran.stdout.lines().partition(|line| line.trim_start().starts_with("::"));
    assert_eq!(commands.len(), 1, "{commands:?}");
    assert_holds(commands[0], "::error file=matrix.toml,title=a fails in its only cell::a/host%0Afail at output");
    assert_holds(commands[0], "100%25");
    assert!(!rest.concat().contains("##["));
    assert_eq!(project.read("summary.md"), project.read("reports/latest/report.md"));
}

#[test]
fn a_wrong_folder_as_the_baseline_is_not_taken_for_a_first_night() {
    let project = Project::running("return 1;", "").file("empty/.gitkeep", "").file("site/index.html", "");
    project.run("", 1);
    project.offmatrix("run --baseline reports --regressions-only").exits(2).complains("holds files, but no run");
    project.offmatrix("run --baseline empty --regressions-only").exits(0).prints("There is no baseline");
    project.offmatrix("run --baseline site --out site --regressions-only").exits(0).prints("There is no baseline");
}
