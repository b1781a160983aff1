use crate::support::*;

const MAIN: &str = "#include <stdio.h>\n#include <stdlib.h>\n#include \"api.h\"\nint main(int argc, char **argv) {\n  printf(\"%.3f\\n\", wave(atof(argv[1]) * FACTOR));\n}\n";
const KERNELS: &str = r#"#include <math.h>
double bias;
#pragma omp declare target to(bias)
double wave(double x) {
  bias = 1;
#ifndef FORGETFUL
#pragma omp target update to(bias)
#endif
#pragma omp target map(x)
  x = sin(x) + bias;
  return x;
}
"#;
const TRY: &str = "try kernels.c main.c -I include -D FACTOR=2";

/// A machine on which only GCC's host build and Clang's CPU device are found, to keep the tests short.
fn project() -> Project {
    let project =
        Project::empty().file("main.c", MAIN).file("kernels.c", KERNELS).file("include/api.h", "double wave(double);");
    let gcc = which::which("gcc").unwrap();
    let refuse = "case \"$*\" in *nvptx* | *amdgcn*) echo 'could not find accel/x/mkoffload'; exit 1;; esac";
    let project = project.script("bin/gcc", &format!("#!/bin/sh\n{refuse}\nexec {} \"$@\"\n", gcc.display()));
    for name in ["clang-19", "cc", "as", "ld", "ar"] {
        std::os::unix::fs::symlink(which::which(name).unwrap(), project.path("bin").join(name)).unwrap();
    }
    let folder = project.path("bin");
    project.env("PATH", folder).env("OFFMATRIX_SEARCH_PATH", "").env("CUDA_HOME", "").env("CUDA_PATH", "")
}

fn listing(project: &Project) -> Vec<std::path::PathBuf> {
    glob::glob(&format!("{}**/*", glob::Pattern::escape(project.path("").to_str().unwrap())))
        .unwrap()
        .map(Result::unwrap)
        .collect()
}

#[test]
fn the_advised_commands_build_a_working_shared_library_and_nothing_is_left_behind() {
    need!(Clang);
    let project = project();
    let before = listing(&project);
    let advice = project
        .offmatrix(&format!("{TRY} --format json -- 0.25"))
        .exits(0)
        .complains("OpenMP offloading; main: main.c; library: kernels.c")
        .json();
    assert_eq!(listing(&project), before);
    assert_eq!(advice["recommended"], "main/clang-cpu/link=shared,main_linker=offload");
    Cells(advice["cells"].as_array().unwrap().clone()).has(
        "main/clang-cpu/link=static,main_linker=plain",
        "fail link",
        "",
    );

    let commands: Vec<_> =
        advice["commands"].as_array().unwrap().iter().map(|command| command.as_str().unwrap()).collect();
    let mut shell = std::process::Command::new("sh");
    shell.args(["-ec", &commands.join("\n")]).current_dir(project.path("")).env("LIBOMPTARGET_INFO", "16");
    Ran::of(shell, "").exits(0).prints("1.479").complains("Launching kernel");
    assert!(project.path("libcase.so").exists());
}

#[test]
fn an_answer_that_differs_from_the_hosts_is_reported_and_can_be_saved_as_a_case() {
    need!(Clang);
    let project = project();
    project
        .offmatrix(&format!("{TRY} -D FORGETFUL --save checks -- 0.25"))
        .exits(1)
        .prints(r#"got "0.479", expected "1.479""#)
        .prints("No way of building these sources works here.");
    assert_holds(&project.read("checks/case.toml"), r#"library = ["../kernels.c"]"#);
    project.offmatrix(&format!("{TRY} --save checks")).exits(2).complains("exists already");

    project.replace("checks/case.toml", r#", "-DFORGETFUL""#, "");
    project.offmatrix("run -m checks --only link=shared").exits(0).prints("4 cells passed");
}

#[test]
fn fortran_modules_are_compiled_before_their_users() {
    need!(Gfortran, GccNvptx);
    let project = Project::empty()
        .file("a.f90", "program p\nuse top\nprint *, twice(21)\nend program")
        .file("b.f90", "module top\nuse, non_intrinsic :: base\ncontains\ninteger function twice(x)\ninteger, value :: x\n!$acc parallel copy(x)\nx = two * x\n!$acc end parallel\ntwice = x\nend function\nend module")
        .file("c.f90", "module base\ninteger, parameter :: two = 2\nend module");
    let ran =
        project.offmatrix("try a.f90 b.f90 c.f90").exits(0).complains("OpenACC; main: a.f90; library: c.f90, b.f90");
    ran.prints("This shared-library build holds code for the NVIDIA GPU, but was not run")
        .prints("-foffload=nvptx-none");
}

#[test]
fn sources_that_cannot_be_tried_get_a_reason() {
    let project = Project::empty()
        .file("both.c", SCALE)
        .file("plain.c", c_program(""))
        .file("kernels.c", KERNELS)
        .file("notes.txt", "");
    for (args, message) in [
        ("kernels.c", "none of the files has a main program"),
        ("both.c plain.c", "more than one file has a main program (both.c, plain.c)"),
        ("both.c", "choose with --model"),
        ("plain.c", "no OpenACC, OpenMP target or CUDA code was found"),
        ("plain.c notes.txt", "put the program's arguments after --"),
        ("absent.c", "cannot read absent.c"),
    ] {
        project.offmatrix(&format!("try {args}")).exits(2).complains(message);
    }
}

#[test]
fn nothing_is_recommended_if_the_host_build_fails() {
    let project = Project::empty().file("a.c", c_program("#pragma acc parallel\n;\nreturn 1;"));
    project.offmatrix("try a.c").exits(1).prints("fail even when built for the host");
}
