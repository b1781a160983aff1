//! The real probe against a stand-in for CUPTI and the driver, since the tests have no GPU.

use serde_json::json;

use crate::support::*;

const STAND_IN_CUPTI: &str = r#"
#include <stdlib.h>
static void (*callback)(void *, int, unsigned, const void *);
int cuptiSubscribe(void **subscriber, void *function, void *user) { callback = function; return getenv("BUSY") ? 39 : 0; }
int cuptiEnableDomain(unsigned on, void *subscriber, int domain) { return 0; }
int cuptiGetDeviceId(void *context, unsigned *device) { *device = 0; return 0; }
int cuPointerGetAttribute(unsigned *type, int attribute, size_t pointer) { *type = 2; return pointer != 0xd; }
void stand_in_call(const char *function, const char *symbol, size_t to, size_t from, size_t bytes, int status) {
  size_t params[] = {to, from, bytes};
  struct { int site; const char *function; void *params; int *status; const char *symbol; void *context; }
      data = {1, function, params, &status, symbol, params};
  callback(0, 1, 0, &data);
}
"#;

/// `calls` may use `call(function, symbol, to, from, bytes, status)`.
fn project(calls: &str, rest: &str) -> Project {
    let toolchain = "[toolchains.g]\nfamily = 'generic'\ntarget = 'nvidia'\ncc = 'gcc'\nrun = 'always'\ntrace = 'cupti'\n\
        cupti = 'stand-in/libcuda.so.1'\nlink_flags = '-ldl'\nenv.LD_LIBRARY_PATH = '{source_dir}/stand-in'";
    let start = r#"
#pragma acc parallel
        ((int (*)(void))dlsym(dlopen(getenv("CUDA_INJECTION64_PATH"), RTLD_NOW), "InitializeInjection"))();
        void (*call)(const char *, const char *, size_t, size_t, size_t, int) = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "stand_in_call");"#;
    let source = format!("#include <dlfcn.h>\n#include <sys/wait.h>\n{}", c_program(&format!("{start}\n{calls}")));
    let project =
        Project::scaling(toolchain, "openacc", rest).file("a.c", source).file("stand-in/cupti.c", STAND_IN_CUPTI);
    let mut gcc = std::process::Command::new("gcc");
    gcc.args(["-shared", "-fPIC", "cupti.c", "-o", "libcuda.so.1"]).current_dir(project.path("stand-in"));
    Ran::of(gcc, "").exits(0);
    project
}

const LAUNCH: &str = r#"call("cuLaunchKernel", "step$_omp_fn$0", 0, 0, 0, 0);"#;

#[test]
fn events_go_to_a_file_and_survive_a_fork_and_a_crash() {
    let calls = format!(
        r#"call("cuMemcpyHtoD_v2", 0, 0, 0, 800, 0);
        if (fork() == 0) exit(0);
        wait(0);
        {LAUNCH}
        call("cuLaunchKernel", "refused", 0, 0, 0, 1);
        call("cuMemcpyAsync_ptsz", 0, 0xa, 0xd, 64, 0);
        raise(SIGKILL);"#
    );
    let cells = project(&calls, "").run("", 1);
    let cell = cells.has("a/g", "fail run", "SIGKILL").get("a/g");
    let counts = ["launches", "uploads", "bytes_up", "downloads", "bytes_down"]
        .map(|name| cell["trace"][name].as_u64().unwrap());
    assert_eq!(counts, [1, 1, 800, 1, 64]);
    assert_eq!(cell["steps"][2]["stderr"], json!(null));
}

#[test]
fn names_are_unchecked_and_sizes_tell_bookkeeping() {
    let calls =
        format!(r#"call("cuMemcpyHtoD_v2", 0, 0, 0, 8000, 0); call("cuMemcpyHtoD_v2", 0, 0, 0, 8, 0); {LAUNCH}"#);
    let expect =
        "[cases.a.expect]\nuploads = 1\nignore.smaller_than = 64\nevents = { 'launch step' = 1, 'upload x' = 1 }";
    let cells = project(&calls, expect).run("", 0);
    assert_eq!(
        cells.get("a/g")["unchecked"],
        json!(["count of `upload x` = 1: cupti gives no name or size for some upload events"])
    );
}

#[test]
fn a_cuda_kernel_does_not_prove_that_the_directives_ran() {
    let project = project(r#"call("cuLaunchKernel", "_Z5scalePd", 0, 0, 0, 0);"#, "");
    project.run("", 1).has("a/g", "fail offload", "only CUDA kernels ran");
}

#[test]
fn a_launch_that_was_only_captured_into_a_graph_proves_nothing() {
    let project = project(&format!(r#"call("cuStreamBeginCapture_v2", 0, 0, 0, 0, 0); {LAUNCH}"#), "");
    project.run("", 3).has("a/g", "error offload", "CUDA graph");
}

#[test]
fn a_cupti_that_fails_is_an_error_rather_than_an_empty_trace() {
    let cells = project("", "env.BUSY = 1\nexpect.launches = 0").run("", 3);
    assert_eq!(cells.has("a/g", "error offload", "CUPTI error 39").get("a/g")["trace"]["launches"], json!(null));
}

#[test]
fn a_reproducer_is_not_satisfied_by_kernels_other_than_the_directives() {
    for (kernel, status, printed) in [
        ("step$_omp_fn$0", 0, "launches: 1"),
        ("nvptx$device$init", 1, "FAIL: no kernel ran on the device"),
        ("__omp_offloading_fe00_98c010_grid_l6_ctor", 1, "FAIL: no kernel ran on the device"),
        ("_Z5scalePd", 1, "only CUDA kernels ran"),
    ] {
        let project = project(&format!(r#"call("cuLaunchKernel", "{kernel}", 0, 0, 0, 0);"#), "");
        project.run("", status);
        project.offmatrix("repro a/g --out made").exits(0);
        Ran::of(std::process::Command::new(project.path("made/repro.sh")), "").exits(status).prints(printed);
    }
}
