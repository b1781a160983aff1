use std::process::Command;

use crate::support::*;

const ALL_MODES: &str = "axes.link = ['direct', 'static', 'shared', 'dlopen', 'python']";

/// Prints the file that holds the library's function, and the program that is running.
const WHERE: &str = r#"#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
static void here(void) {}
void report(void) {
  char program[4096] = "";
  Dl_info info;
  dladdr(here, &info);
  readlink("/proc/self/exe", program, sizeof program - 1);
  printf("%s in %.6s", strrchr(info.dli_fname, '/') + 1, strrchr(program, '/') + 1);
}
"#;

#[test]
fn each_link_mode_is_real() {
    need!(Python);
    let case = format!(
        "[cases.a]\nmodel = 'openmp'\nlibrary = 'lib.c'\nmain = 'a.c'\nlink_flags = '-ldl'\nargs = ['é x']\nexpect.exit = 7\n{ALL_MODES}"
    );
    let main = c_program(r#"void report(void); report(); printf(", %s", argv[1]); return 5 + argc;"#);
    let project = Project::new(&[HOST, &case]).file("lib.c", WHERE).file("a.c", main);
    let cells = project.run("", 0);
    let run_step =
        |mode: &str| cells.get(&format!("a/host/link={mode}"))["steps"].as_array().unwrap().last().unwrap().clone();
    for (mode, place) in [
        ("direct", "main in main"),
        ("static", "main in main"),
        ("shared", "libcase.so in main"),
        ("dlopen", "libcase.so in loader"),
        ("python", "libcase.so in python"),
    ] {
        assert_eq!(run_step(mode)["stdout"]["text"], format!("{place}, é x"));
    }
    assert_eq!(cells.get("a/host/link=static")["steps"][1]["kind"], "archive");

    let mut readelf = Command::new("readelf");
    readelf.args(["-d", "loader"]).current_dir(run_step("dlopen")["folder"].as_str().unwrap());
    let needs = Ran::of(readelf, "").exits(0).prints("libc.so").stdout;
    assert!(!["libcase", "main.so", "libgomp"].iter().any(|name| needs.contains(name)), "{needs}");
}

#[test]
fn c_cxx_and_fortran_modules_mix_in_every_mode_and_under_every_linker() {
    need!(Gxx, Gfortran, Python);
    let case = |name: &str, main: &str| {
        format!(
            "[cases.{name}]\nmodel = 'none'\nlibrary = ['base.f90', 'sum.f90', 'sum.cpp', 'sub/sum.c']\nmain = '{main}'\n{ALL_MODES}\n\
            axes.main_linker = ['offload', 'plain', 'host']\nexpect.stdout = '7'"
        )
    };
    let project = Project::new(&[HOST, &case("c", "main.c"), &case("fortran", "main.f90")])
        .file("base.f90", "module base\ninteger :: one = 1\nend module")
        .file("sum.f90", "module sums\nuse base\ninterface\ninteger function rest() bind(c)\nend function\nend interface\ncontains\nsubroutine show() bind(c)\nprint '(i0)', one + rest()\nend subroutine\nend module")
        .file("sum.cpp", "#include <string>\nextern \"C\" int four();\nextern \"C\" int rest() { return std::stoi(std::string(\"2\")) + four(); }")
        .file("sub/sum.c", "int four(void) { return 4; }")
        .file("main.c", "void show(void); int main(void) { show(); }")
        .file("main.f90", "program main\nuse sums\ncall show()\nend program");
    project.run("", 0).all(30, "pass");
}

#[test]
fn the_main_linker_decides_who_links_and_with_which_flags() {
    let case = "[cases.a]\nmodel = 'openacc'\nlibrary = 'lib.c'\nmain = 'a.c'\naxes = { link = ['static', 'shared'], main_linker = ['offload', 'plain', 'host'] }";
    let project = Project::new(&[HOST, case])
        .file("lib.c", "void f(void) {\n#pragma acc parallel\n;\n}")
        .file("a.c", c_program("void f(void); f();"));
    let cells = project.run("", 1);
    for (linker, driver, in_archive) in
        [("offload", "gcc", "pass"), ("plain", "gcc", "fail link"), ("host", "cc", "fail link")]
    {
        cells.has(&format!("a/host/link=static,main_linker={linker}"), in_archive, "");
        let id = format!("a/host/link=shared,main_linker={linker}");
        let link = cells.has(&id, "pass", "").get(&id)["steps"][3]["command"].as_array().unwrap();
        assert!(link[0].as_str().unwrap().starts_with(driver));
        assert_eq!(link.contains(&"-fopenacc".into()), linker == "offload");
    }
}

#[test]
fn libraries_are_linked_in_the_order_of_their_needs() {
    need!(Python);
    let libraries = "libraries.top = { sources = 'top.c', needs = 'middle' }\nlibraries.bottom.sources = 'bottom.c'\n\
        libraries.middle = { sources = 'middle.c', needs = 'bottom' }";
    let project = Project::running(
        r#"int top(void); printf("%d\n", top());"#,
        &format!("{libraries}\n{ALL_MODES}\nexpect.stdout = '111'"),
    )
    .file("top.c", "int middle(void); int top(void) { return 100 + middle(); }")
    .file("middle.c", "int bottom(void); int middle(void) { return 10 + bottom(); }")
    .file("bottom.c", "int bottom(void) { return 1; }");
    project.run("", 0).all(5, "pass");
}

#[test]
fn flags_add_up_in_one_order_and_libraries_follow_the_objects() {
    let matrix = [
        HOST,
        "flags = '-DFROM=toolchain -lm'",
        "[axes.own]\nv.flags = '-DFROM=axis'",
        "[cases.a]\nmodel = 'openacc'\nmain = 'a.c'\nflags = '-DFROM=case'\nlink_flags = '-lz'",
    ];
    let listed = Project::new(&matrix).file("a.c", SCALE).offmatrix("list --commands").exits(0);
    listed
        .prints("-fopenacc -foffload=disable -fopt-info-omp -DFROM=toolchain -DFROM=axis -DFROM=case -c")
        .prints("-DFROM=case a.o -o main -lm -lz");
}

#[test]
fn a_step_that_cells_share_runs_once_and_its_failure_is_reported_in_each() {
    let toolchain = "[toolchains.host]\nfamily = 'gcc'\ntarget = 'host'\ncc = './counting-gcc'";
    let case = "[cases.a]\nmodel = 'none'\nlibrary = 'lib.c'\nmain = 'a.c'\naxes.link = ['direct', 'static', 'shared']";
    let project = Project::new(&[toolchain, case]).file("lib.c", "nonsense").file("a.c", c_program(""));
    let project = project.script("counting-gcc", "#!/bin/sh\necho \"$*\" >>\"$0.log\"\nexec gcc \"$@\"\n");
    project.run("", 1).all(3, "fail compile");
    assert_eq!(project.read("counting-gcc.log").matches("lib.c").count(), 1);
}
