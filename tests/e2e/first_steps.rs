use crate::support::*;

#[test]
fn init_writes_a_matrix_that_runs_and_overwrites_nothing() {
    let project = Project::empty();
    project.offmatrix("init").exits(0).prints("Next: offmatrix run");
    assert_holds(&project.read("matrix.toml"), "# Found: gcc 1");
    project.run("", 0).has("saxpy/gcc-host/link=shared", "pass", "");

    std::fs::remove_file(project.path("matrix.toml")).unwrap();
    project.write("cases/saxpy/main.c", "mine");
    project.offmatrix("init").exits(2).complains("nothing was written");
    assert!(project.read("cases/saxpy/main.c") == "mine" && !project.path("matrix.toml").exists());
}

#[test]
fn init_can_write_the_whole_library() {
    let project = Project::empty();
    project.offmatrix("init --library checks").exits(0);
    let listed =
        |matrix: &str| project.offmatrix(&format!("list -m '{matrix}' --only toolchain=gcc-host")).exits(0).stdout;
    assert_eq!(listed("checks/matrix.toml"), listed(&format!("{REPOSITORY}/matrix.toml")));
    project.offmatrix("run -m checks no-globals-acc --only toolchain=gcc-host,link=shared").exits(0);
}

#[test]
fn doctor_proves_each_toolchain_and_names_what_is_missing() {
    need!(Clang, GccNvptx, Nvcc);
    let checkup = Project::empty().offmatrix("doctor --format json").exits(0).json();
    let toolchain = |name: &str| {
        checkup["toolchains"].as_array().unwrap().iter().find(|toolchain| toolchain["name"] == name).unwrap()
    };
    for (name, verdict) in [("gcc-host", "pass"), ("clang-cpu", "pass"), ("gcc-nvidia", "built"), ("nvcc", "built")] {
        assert_eq!(toolchain(name)["verdict"], verdict, "{name}");
    }
    assert_holds(&toolchain("gcc-nvidia")["notes"].to_string(), "run on the host and exit 0");
    assert_holds(&toolchain("clang-cpu")["notes"].to_string(), "-Wl,-rpath,/usr/lib/llvm-19/lib");
    assert_holds(&checkup["compilers"]["llvm"].to_string(), "clang");
    assert_holds(&checkup["warnings"].to_string(), "hides every GPU");
}

#[test]
fn doctor_names_the_cure_for_a_toolchain_that_does_not_work() {
    need!(Clang, GccAmdgcn);
    let site = format!("{CPU}[toolchains.amd]\nfamily = 'gcc'\ntarget = 'amd'\nlink_flags = '-fno-lto'");
    let project = Project::empty().file("site.toml", site).env("OMP_TARGET_OFFLOAD", "disabled");
    let ran = project.offmatrix("doctor -m site.toml").exits(1);
    ran.prints("OMP_TARGET_OFFLOAD=disabled keeps every OpenMP region on the host")
        .prints("fell back to the host")
        .prints("without -fno-lto");
}

#[test]
fn clang_19_is_kept_away_from_cuda_13() {
    need!(Clang);
    let project = Project::scaling("[toolchains.t]\nfamily = 'llvm'\ntarget = 'nvidia'\ncc = 'clang-19'", "openmp", "");
    let project = project.script("cuda/bin/nvcc", "#!/bin/sh\necho 'A stand-in for nvcc, release 13.0'\n");
    let home = project.path("cuda");
    let project = project.env("CUDA_HOME", home).env("OFFMATRIX_SEARCH_PATH", "").env("PATH", "/usr/bin");
    project.offmatrix("list --commands").exits(0).prints("needs a CUDA toolkit older than 13");
}

#[test]
fn editors_shells_and_man_are_served() {
    let project = Project::empty();
    let schema = project.offmatrix("schema").exits(0).json();
    let toolchain = &schema["properties"]["toolchains"]["additionalProperties"];
    assert_eq!((&toolchain["additionalProperties"], &toolchain["required"][0]), (&false.into(), &"family".into()));
    assert_eq!(toolchain["properties"]["flags"]["anyOf"][1]["type"], "string");

    project.write("completions", project.offmatrix("completions bash").exits(0).prints("--require-device").stdout);
    let mut bash = std::process::Command::new("bash");
    bash.arg("-n").arg(project.path("completions"));
    Ran::of(bash, "").exits(0);
    project
        .offmatrix("man")
        .exits(0)
        .prints(".TH offmatrix 1")
        .prints(".SH \"OFFMATRIX RUN\"")
        .prints("\\-\\-baseline");

    let help = project.offmatrix("--help").exits(0).stdout;
    let commands = help.split("Commands:\n").nth(1).unwrap().split("\n\n").next().unwrap().lines();
    for name in commands
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !["", "help"].contains(name))
    {
        project.offmatrix(&format!("{name} --help")).exits(0).prints("Example");
    }
}

#[test]
fn no_color_wins() {
    let project = Project::running("", "").env("CLICOLOR_FORCE", "1");
    assert!(project.offmatrix("run").stdout.contains('\x1b'));
    assert!(!project.env("NO_COLOR", "1").offmatrix("run").stdout.contains('\x1b'));
}
