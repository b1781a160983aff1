use crate::support::*;

fn project() -> Project {
    let axes = "[axes]\nlink = ['static', 'shared']\nrdc = ['rdc', 'nordc']\nlibrary_linker = ['plain']\nopt = { O0 = {}, O2 = {} }";
    let cases = "[cases.lib]\nmodel = 'none'\nlibrary = 'a.c'\nmain = 'a.c'\ntags = 'big'\nexclude = { link = 'static', opt = 'O0' }\n\
        [cases.solo]\nmodel = 'openmp'\nmain = 'b.f90'\naxes.opt = 'O2'";
    Project::new(&[HOST, axes, cases]).file("a.c", "").file("b.f90", "")
}

fn ids(project: &Project, args: &str) -> Vec<String> {
    let listed = project.offmatrix(&format!("list --format json {args}")).exits(0).json();
    listed["cells"].as_array().unwrap().iter().map(|cell| cell["id"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn axes_that_do_not_apply_are_dropped_from_the_id() {
    let expected = [
        "lib/host/link=static,opt=O2",
        "lib/host/library_linker=plain,link=shared,opt=O0",
        "lib/host/library_linker=plain,link=shared,opt=O2",
        "solo/host/opt=O2",
    ];
    assert_eq!(ids(&project(), ""), expected);
}

#[test]
fn selectors_combine() {
    let project = project();
    for (args, count) in [
        ("'l*'", 3),
        ("solo/host/opt=O2", 1),
        ("--only link=shared,opt=O2", 1),
        ("--only link=static --only language=fortran", 2),
        ("--only 'link=s*' --skip opt=O0", 2),
        ("--only link=static,shared", 3),
        ("--only 'opt={O0,O2},tag=big'", 3),
        ("--only 'version=>=4,<99,family=gcc,target=host,model=openmp'", 1),
        ("--only main_linker=offload", 3),
    ] {
        assert_eq!(ids(&project, args).len(), count, "{args}");
    }
}

#[test]
fn a_filter_that_cannot_be_meant_is_an_error() {
    let project = project();
    for (args, message) in [
        ("--only lnik=shared", "did you mean `link`?"),
        ("--skip link=sharde", "did you mean `shared`?"),
        ("--only shared", "write KEY=VALUE"),
        ("--only 'version=new'", "not a version range"),
        ("--only link=dlopen", "no cell is selected"),
        ("solo lib/nowhere", "no selected cell matches `lib/nowhere`"),
        ("sola", "did you mean `solo`?"),
    ] {
        project.offmatrix(&format!("run {args}")).exits(2).complains(message);
    }
    assert!(!project.path("reports").exists());
}

#[test]
fn failed_repeats_what_was_unexpected_and_the_matrix_is_found_from_below() {
    let project = Project::running("return N;", "axes.n = { good.flags = '-DN=0', bad.flags = '-DN=1' }")
        .file("deep/down/file", "");
    project.run("", 1);
    let mut command = project.command("run --failed");
    command.current_dir(project.path("deep/down"));
    Ran::of(command, "").exits(1);
    assert_eq!(project.cells().ids(), ["a/host/n=bad"]);
}

#[test]
fn failed_remembers_the_failures_that_it_left_out() {
    let axes = "axes.n = { x.args = '{source_dir}/x', y.args = '{source_dir}/y' }";
    let project = Project::running("return !!access(argv[1], F_OK);", axes);
    project.run("", 1);
    project.write("x", "");
    project.offmatrix("run --failed --only n=x").exits(0).prints("leaves out 1 earlier failure: a/host/n=y");
    project.offmatrix("run --failed --only n=x").exits(2).complains("no cell that failed is left");
    assert_eq!(project.run("--failed", 1).ids(), ["a/host/n=y"]);
    project.write("y", "");
    project.run("--failed", 0);
    project.offmatrix("run --failed").exits(0).prints("nothing was run");
}

#[test]
fn failed_does_not_turn_green_a_run_that_failed_as_a_whole() {
    let project = Project::running("", "");
    project.run("--require-device=nvidia", 3);
    let refused = || project.offmatrix("run --failed").exits(3).complains("the NVIDIA GPU is required");
    refused();
    // As if it had been killed after its last cell.
    project.shell("rm reports/latest/results.json");
    refused();
}

#[test]
fn failed_does_not_miss_a_device_on_which_nothing_had_failed() {
    need!(Clang);
    let cases = "args = '{source_dir}/mended'\nexclude.toolchain = 'cpu'\n[cases.b]\nmodel = 'none'\nmain = 'b.c'";
    let project =
        Project::running("return !!access(argv[1], F_OK);", &format!("{cases}\n{CPU}")).file("b.c", c_program(""));
    project.run("--require-device=cpu", 1);
    project.write("mended", "");
    project.run("--failed --require-device=cpu", 0).all(1, "pass");
}

#[test]
fn failed_holds_the_earlier_run_to_a_device_that_is_required_only_now() {
    let project = Project::running("return 1;", "");
    project.run("", 1);
    project.offmatrix("run --failed --require-device=nvidia").exits(3).complains("the NVIDIA GPU is required");
    project.run("--failed", 1);
    project.offmatrix("run --failed --require-device=nvidia").exits(3).complains("did not require these devices");
}

#[test]
fn failed_can_be_repeated_until_a_cell_of_a_required_device_builds() {
    need!(Clang);
    let cases = "[cases.a]\nmodel = 'none'\nmain = 'a.c'\n[cases.b]\nmodel = 'none'\nmain = 'b.c'";
    let project = Project::new(&[CPU, cases]).file("a.c", c_program("")).file("b.c", "nonsense");
    project.run("--require-device=cpu", 1);
    project.run("--failed --require-device=cpu", 1);
    project.write("b.c", c_program(""));
    project.run("--failed --require-device=cpu", 0).all(1, "pass");
}
