//! NVHPC and PGI cannot be installed for the tests. A stand-in checks the command lines that they
//! would get and the capture of their traces; nothing here shows how the real compilers behave.

use crate::support::*;

const STAND_IN: &str = r#"#!/bin/sh
# A stand-in for NVHPC's and PGI's drivers: it has their banner, and hands the work to GCC.
if [ "$1" = --version ]; then
  printf '\n%s VERSION-0 64-bit target on x86-64 Linux -tp haswell\n' "${0##*/}"
  exit
fi
for word; do
  shift
  case $word in -acc* | -gpu=* | -ta=* | -mp* | -M* | -cuda*) ;; *) set -- "$@" "$word" ;; esac
done
exec gcc "$@"
"#;

fn with_stand_in(project: Project, drivers: [&str; 3], version: &str) -> Project {
    let project = drivers.iter().fold(project, |project, name| {
        project.script(&format!("stand-in/{name}"), &STAND_IN.replace("VERSION", version))
    });
    project.script("stand-in/nvcc", "#!/bin/sh\necho 'A stand-in for nvcc, release 12.3'\n")
}

/// The commands for the scenarios that users of these compilers reported.
fn commands(drivers: [&str; 3], version: &str) -> String {
    let toolchain =
        format!("[toolchains.t]\nfamily = 'nvhpc'\ntarget = 'nvidia'\ncc = 'stand-in/{}'\ntrace = 'nvhpc'", drivers[0]);
    let project = Project::plainly_named()
        .file("matrix.toml", format!("include = '{REPOSITORY}/cases/library.toml'\n{toolchain}"));
    let project = with_stand_in(project, drivers, version);
    let cases = "python-extension-acc routine-across-files-acc routine-across-files-acc-cxx routine-across-files-omp-fortran \
        declare-globals-acc-cxx declare-globals-acc-fortran declared-pointer-acc template-statics-acc no-globals-acc who-links-main-acc-cxx \
        'cuda-device-function-*' cuda-interop-acc jacobi-cuda-fortran";
    let modes = if version.starts_with("24") { "who-links-main-acc-mode" } else { "" };
    let listed =
        project.offmatrix(&format!("list --commands {cases} {modes} --skip link=direct,dlopen,python")).exits(0).stdout;
    let local = regex::Regex::new(r"-I\S*python3\S*|\S*(python|cython)[0-9.]* ").unwrap();
    let listed =
        listed.replace(project.path("stand-in/").to_str().unwrap(), "").replace(&format!("{REPOSITORY}/cases/"), "");
    local.replace_all(&listed, "PYTHON ").into_owned()
}

#[test]
fn nvhpc_command_lines() {
    need!(Cython, Gxx);
    insta::assert_snapshot!(commands(["nvc", "nvc++", "nvfortran"], "24.3"));
}

#[test]
fn pgi_command_lines() {
    need!(Cython, Gxx);
    insta::assert_snapshot!(commands(["pgcc", "pgc++", "pgfortran"], "19.10"));
}

#[test]
fn the_spelling_goes_by_the_version_and_not_the_name() {
    for (version, flags) in
        [("20.4", "-acc -ta=tesla:cc75,nordc"), ("20.5", "-acc -gpu=cc75,nordc"), ("20.11", "-acc -gpu=cc75,nordc")]
    {
        let toolchain = "[toolchains.t]\nfamily = 'nvhpc'\ntarget = 'nvidia'\narch = 'sm_75'";
        let project = with_stand_in(
            Project::scaling(toolchain, "openacc", "axes.rdc = 'nordc'"),
            ["pgcc", "pgc++", "pgfortran"],
            version,
        );
        let folder = project.path("stand-in");
        project.env("OFFMATRIX_SEARCH_PATH", folder).offmatrix("list --commands").prints(flags);
    }
}

#[test]
fn notify_lines_are_asked_for_by_all_three_names_and_kept_apart() {
    let body = r#"
        if (!getenv("PGI_ACC_NOTIFY") || !getenv("NV_ACC_NOTIFY") || strcmp(getenv("NVCOMPILER_ACC_NOTIFY"), "31")) return 1;
        fputs("upload CUDA data  file=a.c function=f line=2 device=0 threadid=1 variable=descriptor bytes=128\n", stderr);
        fputs("upload CUDA data  file=a.c function=f line=2 device=0 threadid=1 variable=x(:) bytes=800\n", stderr);
        fputs("working", stderr);
        if (argc > 1) fputs("launch CUDA kernel  file=a.c function=_Z1fv line=2 device=0 threadid=1 num_gangs=1 grid=1 block=128\n", stderr);
        fputs(", done\n", stderr);"#;
    let toolchain = "[toolchains.t]\nfamily = 'nvhpc'\ntarget = 'nvidia'\ncc = 'stand-in/nvc'\nrun = 'always'\nenv.NVCOMPILER_ACC_NOTIFY = 2";
    let rest = "axes.on = { gpu.args = 'launch', cpu = {} }\n[cases.a.expect]\nstderr = 'working, done'\nuploads = 1\nbytes_up = 800\n\
        ignore.bookkeeping = true\norder = ['upload x', 'launch f']";
    let project = Project::scaling(toolchain, "openacc", rest).file("a.c", c_program(body));
    let cells = with_stand_in(project, ["nvc", "nvc++", "nvfortran"], "25.3").run("", 1);
    cells.has("a/t/on=gpu", "pass", "1 launch").has("a/t/on=cpu", "fail offload", "");
    assert_eq!(cells.get("a/t/on=gpu")["trace"]["bytes_up"], 928);
}
