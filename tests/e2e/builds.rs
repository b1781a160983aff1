//! Cases that bring their own build.

use crate::support::*;

const KERNEL: &str =
    "void twice(int *x) {\n#pragma acc parallel copy(x[0:1])\n#pragma omp target map(x[0:1])\n  x[0] *= 2;\n}";
const MAIN: &str =
    "#include <stdio.h>\nvoid twice(int *);\nint main(void) { int x = 21; twice(&x); printf(\"%d\\n\", x); }";
const CMAKE: &str = "cmake_minimum_required(VERSION 3.16)\nproject(demo C)\nadd_library(kernel kernel.c)\nadd_executable(demo main.c)\ntarget_link_libraries(demo kernel)";

fn project(toolchain: &str, case: &str) -> Project {
    Project::empty()
        .file("matrix.toml", format!("{toolchain}\n[cases.demo]\n{case}"))
        .file("kernel.c", KERNEL)
        .file("main.c", MAIN)
}

#[test]
fn cmake_gets_the_cells_compilers_and_an_axis_sets_its_variables() {
    need!(Cmake, Make, Clang);
    let case = r#"model = "openmp"
        build = [["cmake", "{source_dir}", "-DBUILD_SHARED_LIBS={SHARED}", "-DCMAKE_BUILD_TYPE={type}"], ["cmake", "--build", "."]]
        program = "demo"
        axes.libs = { static.vars.SHARED = "OFF", shared.vars.SHARED = "ON" }
        axes.type = { Release = {} }
        expect = { stdout = "42", launches = 1, events."upload x" = 1 }"#;
    let project = project(CPU, case).file("CMakeLists.txt", CMAKE);
    let cells = project.run("", 0);
    let holders = |id: &str| -> Vec<String> {
        let binaries = cells.has(id, "pass", "1 launch").get(id)["binaries"].as_array().unwrap().iter();
        binaries
            .filter(|binary| binary["lists_kernels"] == true)
            .map(|binary| binary["file"].as_str().unwrap().to_owned())
            .collect()
    };
    assert_eq!(holders("demo/cpu/libs=shared,type=Release"), ["libkernel.so"]);
    assert_eq!(holders("demo/cpu/libs=static,type=Release"), ["demo"]);
    assert!(!project.path("CMakeCache.txt").exists());
}

#[test]
fn make_is_inspected_and_its_failures_get_their_stage() {
    need!(Make, GccNvptx);
    let case = r#"model = "openacc"
        build = [["make", "-f", "{source_dir}/Makefile", "SRC={source_dir}"]]
        program = "demo"
        axes.how = { right = {}, no-lto.link_flags = "-fno-lto", no-kernel.env.SKIP = "1", typo.flags = "-Dx=" }"#;
    let makefile = "demo:\n\t$(CC) $(CFLAGS) -c '$(SRC)/main.c' $(if $(SKIP),,'$(SRC)/kernel.c')\n\t$(CC) *.o $(LDFLAGS) -o demo\n";
    let cells = project(NVIDIA, case).file("Makefile", makefile).run("", 1);
    cells.has("demo/nvidia/how=right", "built", "").has("demo/nvidia/how=no-lto", "fail link", "no device image");
    cells.has("demo/nvidia/how=no-kernel", "fail link", "undefined reference").has(
        "demo/nvidia/how=typo",
        "fail compile",
        "error",
    );
}

#[test]
fn setup_py_builds_an_extension_that_a_script_runs() {
    need!(Python, Clang);
    let case = r#"model = "openmp"
        build = [["python3", "-B", "{source_dir}/setup.py", "build_ext", "--build-lib", ".", "--build-temp", "tmp"]]
        program = "{source_dir}/use.py"
        expect.stdout = "42""#;
    let setup = "import os, setuptools\nsetuptools.setup(name='k', ext_modules=[setuptools.Extension('k', [os.path.dirname(__file__) + '/kernel.c'])])";
    let script = "import ctypes, glob\nx = ctypes.c_int(21)\nctypes.CDLL(glob.glob('./k*.so')[0]).twice(ctypes.byref(x))\nprint(x.value)";
    project(CPU, case).file("setup.py", setup).file("use.py", script).run("", 0).has("demo/cpu", "pass", "1 launch");
}

#[test]
fn a_missing_tool_is_a_skip_and_a_missing_program_a_failure() {
    project(HOST, "model = 'none'\nbuild = [['./absent.sh']]\nprogram = 'demo'")
        .offmatrix("run")
        .exits(2)
        .complains("does not exist");
    project(HOST, "model = 'none'\nbuild = [['no-such-builder']]\nprogram = 'demo'").run("", 3).has(
        "demo/host",
        "skipped",
        "no-such-builder was not found",
    );
    project(HOST, "model = 'none'\nbuild = [['true']]\nprogram = 'demo'").run("", 1).has(
        "demo/host",
        "fail link",
        "did not make demo",
    );
}

#[test]
fn cells_that_differ_only_in_their_arguments_share_the_build_but_not_what_they_write() {
    let case = "model = 'none'\nbuild = [['./build.sh', '{source_dir}']]\nprogram = 'bin/demo'
        axes.n = { one.args = 1, two.args = 2, other.env.X = 1 }";
    let build =
        "#!/bin/sh\necho x >>\"$1/builds\"; mkdir bin; echo 1 >data; cp \"$1/demo.sh\" bin/real; ln -s real bin/demo";
    let project = project(HOST, case).script("build.sh", build);
    let project = project.script("demo.sh", "#!/bin/sh\ngrep -qx 1 data && echo 2 >data");
    project.run("-j1", 0).all(3, "pass");
    assert_eq!(project.read("builds").lines().count(), 2);
}
