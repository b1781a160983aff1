//! The shipped matrix. CI also runs the whole of it.

use crate::support::*;

fn shipped(project: &Project, args: &str) -> (Ran, Cells) {
    let ran = project
        .offmatrix(&format!("run -m '{REPOSITORY}/matrix.toml' --out reports/latest --work-dir work {args}"))
        .exits(0);
    (ran, project.cells())
}

#[test]
fn with_only_gcc_the_host_cells_run_and_the_rest_is_explained() {
    let project = Project::empty().file("bin/.keep", "");
    for name in ["gcc", "cc", "as", "ld", "ar"] {
        std::os::unix::fs::symlink(which::which(name).unwrap(), project.path("bin").join(name)).unwrap();
    }
    let folder = project.path("bin");
    let project =
        project.env("PATH", folder).env("OFFMATRIX_SEARCH_PATH", "").env("CUDA_HOME", "").env("CUDA_PATH", "");
    let (ran, cells) =
        shipped(&project, "'declare-globals*' 'python*' separable-cuda --skip toolchain=gcc-nvidia,gcc-amd");
    cells.has("declare-globals-acc/gcc-host/link=shared", "pass", "");
    cells.has("declare-globals-acc-fortran/gcc-host/link=shared", "skipped", "install gfortran");
    cells.has("python-extension-acc/gcc-host/library_linker=offload,lto=off", "skipped", "Cython was not found");
    ran.prints("clang was not found; install Clang")
        .prints("install the CUDA toolkit")
        .prints("install the NVIDIA HPC SDK");
}

#[test]
fn nvccs_call_across_files_needs_rdc() {
    need!(Nvcc);
    let (_, cells) = shipped(&Project::empty(), "routine-across-files-cuda --only link=shared");
    cells.has("routine-across-files-cuda/nvcc/link=shared,rdc=nordc", "xfail compile", "Unresolved extern function");
    cells.has("routine-across-files-cuda/nvcc/link=shared,rdc=rdc", "built", "");
}

#[test]
fn the_cython_module_offloads_only_when_linked_with_the_flags() {
    need!(Clang, Cython);
    let (_, cells) = shipped(&Project::empty(), "python-extension-omp --only target=cpu");
    cells.has("python-extension-omp/clang-cpu/library_linker=offload,lto=default", "pass", "1 launch");
    cells.has("python-extension-omp/clang-cpu/library_linker=plain,lto=default", "xfail link", "no device image");
}

#[test]
fn a_compilers_bug_that_has_gone_away_cannot_fail_an_unmeasured_version() {
    // These fail by the rules of linking and of the directives, whatever the compiler.
    let by_construction = ["routine-across-files-cuda", "who-links-main-*", "separable-cuda", "data-region-*"];
    for path in glob::glob(&format!("{REPOSITORY}/cases/*/case.toml")).unwrap() {
        let file: toml::Table = std::fs::read_to_string(path.unwrap()).unwrap().parse().unwrap();
        for rule in file.get("known").and_then(toml::Value::as_array).into_iter().flatten() {
            let case = rule["when"]["case"].as_str().unwrap_or_default();
            assert!(rule.get("strict").is_some() || by_construction.contains(&case), "{rule}");
            let about_nvhpc = rule["when"].get("family").and_then(toml::Value::as_str) == Some("nvhpc");
            assert!(
                !about_nvhpc || rule.get("evidence").is_some_and(|evidence| evidence.as_str() != Some("measured")),
                "{rule}"
            );
        }
    }
}
