use std::process::Command;

use crate::support::*;

/// Moves the reproducer away, deletes the project, and runs it.
fn reproduce(project: Project, cell: &str) -> (Ran, String) {
    let elsewhere = Project::empty();
    project.offmatrix(&format!("repro {cell} --out '{}'", elsewhere.path("made").display())).exits(0);
    let origin = project.path("").file_name().unwrap().to_str().unwrap().to_owned();
    drop(project);
    std::fs::rename(elsewhere.path("made"), elsewhere.path("moved")).unwrap();
    let script = elsewhere.read("moved/repro.sh");
    assert!(!script.contains(&origin), "{script}");
    let mut shell = Command::new("sh");
    shell.arg(elsewhere.path("moved/repro.sh")).current_dir("/").env("CUDA_VISIBLE_DEVICES", "");
    (Ran::of(shell, ""), script)
}

#[test]
fn a_wrong_answer_reproduces_with_its_headers_input_and_loader() {
    let case = "[cases.a]\nmodel = 'none'\nlibrary = 'src/lib.c'\nmain = 'src/a.c'\ninclude_dirs = 'include'\naxes.link = 'dlopen'\n\
        stdin_file = 'data/in.txt'\nexpect.stdout = 'value 8'";
    let project = Project::new(&[HOST, case])
        .file("src/lib.c", "#include <api/top.h>\nint value(int x) { return x + TOP; }")
        .file("include/api/top.h", "#include \"../../common/deep.h\"\n#define TOP DEEP")
        .file("common/deep.h", "#define DEEP 1")
        .file("data/in.txt", "2")
        .file("src/a.c", c_program(r#"int value(int), x; scanf("%d", &x); printf("value %d\n", value(x));"#));
    project.run("", 1);
    let (ran, script) = reproduce(project, "a/host");
    ran.exits(1).prints("-value 8 +value 3 FAIL: stdout differs");
    for part in ["# Compiler: gcc 1", "# Expected:", "stdout: value 8", "# Actual: fail at output"] {
        assert_holds(&script, part);
    }
}

#[test]
fn a_good_cell_passes_and_a_link_failure_fails() {
    let project = Project::running(r#"puts("hi");"#, "expect.stdout = 'hi'");
    project.run("", 0);
    project.offmatrix("repro a/host --out .").exits(2).complains("is not empty");
    reproduce(project, "a/host").0.exits(0).prints("hi");

    let project = Project::running("void absent(void); absent();", "");
    project.run("", 1);
    reproduce(project, "a/host").0.exits(1).complains("undefined reference to `absent'");
}

#[test]
fn a_fall_back_to_the_host_reproduces() {
    need!(Clang);
    let project = Project::scaling(CPU, "openmp", "").env("OMP_TARGET_OFFLOAD", "disabled");
    project.run("", 1);
    reproduce(project, "a/cpu").0.exits(1).prints("launches: 0").prints("FAIL: no kernel ran on the device");

    let project = Project::scaling(CPU, "openmp", "");
    project.run("", 0);
    reproduce(project, "a/cpu").0.exits(0).prints("launches: 1");
}

#[test]
fn a_missing_image_reproduces() {
    need!(GccNvptx);
    let project = Project::scaling(NVIDIA, "openacc", "link_flags = '-fno-lto'");
    project.run("", 1);
    reproduce(project, "a/nvidia").0.exits(1).prints("FAIL: there is no device image");
}

#[test]
fn a_users_own_build_reproduces() {
    need!(Make);
    let case = "[cases.a]\nmodel = 'none'\nbuild = [['make', '-f', '{source_dir}/Makefile', 'VPATH={source_dir}/code']]\nprogram = 'a'";
    let project = Project::plainly_named()
        .file("matrix.toml", [HOST, case].concat())
        .file("Makefile", "a: a.o\n")
        .file("code/a.c", c_program("return 5;"));
    project.run("", 1);
    let elsewhere = Project::plainly_named();
    project.offmatrix(&format!("repro a/host --out {}", elsewhere.path("").display())).exits(0);
    drop(project);
    Ran::of(Command::new(elsewhere.path("repro.sh")), "").exits(1).prints("FAIL: exit status 5");
}

#[test]
fn folders_that_a_link_or_the_program_is_given_come_along_and_nothing_else_does() {
    let rest = r#"link_flags = ['-L{source_dir}/lib', '-lgiven', '-Wl,-rpath,{source_dir}/lib,--as-needed']
        include_dirs = 'include'
        flags = ['-DBAKED="{source_dir}/baked"']
        args = '--in={source_dir}/input'
        env.TABLES = '/absent:{source_dir}/tables:/absent'"#;
    let source = r#"#include <string.h>
        int given(void);
        int has(char *folder) { return !chdir(folder) && !access("x", R_OK); }
        int main(int argc, char **argv) {
          char *tables = strtok(strchr(getenv("TABLES"), ':'), ":");
          return !(given() && has(argv[1] + 5) && has(tables) && has(BAKED));
        }"#;
    let files = ["input/x", "tables/x", "baked/x", "include/unused.h", "private.txt"];
    let project = files.iter().fold(Project::running("", rest), |project, name| project.file(name, ""));
    let project = project.file("a.c", format!("#include <stdlib.h>\n#include <unistd.h>\n{source}"));
    project.write("lib/given.c", "int given(void) { return 1; }");
    project.shell("gcc -shared -fPIC lib/given.c -o lib/libgiven.so");
    project.run("", 0);
    project.offmatrix("repro a/host --out made").exits(0);
    assert!(["private.txt", "include/unused.h"].iter().all(|name| !project.path("made/src").join(name).exists()));
    reproduce(project, "a/host").0.exits(0);
}

#[test]
fn a_large_folder_stays_where_it_is() {
    let project = Project::running(r#"return chdir(getenv("DATA"));"#, "env.DATA = '{source_dir}/data'");
    project.shell("mkdir data; truncate -s 40M data/set");
    project.run("", 0);
    project.offmatrix("repro a/host --out made").exits(0).complains("data is too large to copy");
    assert!(!project.path("made/src/data").exists());
    Ran::of(Command::new(project.path("made/repro.sh")), "").exits(0);
}
