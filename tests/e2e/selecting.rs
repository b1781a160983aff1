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
