use crate::support::*;

/// A GCC that claims this version and defines `VERSION` as its major number.
fn claiming(major: u32) -> String {
    let gcc = which::which("gcc").unwrap();
    format!(
        "#!/bin/sh\n[ \"$1\" != --version ] || exec echo 'gcc (Site) {major}.1.0'\nexec {} -DVERSION={major} \"$@\"\n",
        gcc.display()
    )
}

#[test]
fn lmod_loads_each_toolchains_own_version_and_none_of_it_is_stored() {
    need!(Lmod);
    let toolchain = |version: &str| {
        format!("[toolchains.gcc{version}]\nfamily = 'gcc'\ntarget = 'host'\ncc = 'gcc'\nmodules = ['gcc/{version}']\n")
    };
    let matrix = format!("{}[cases.a]\nmodel = 'none'\nmain = 'a.c'", ["31", "32", "33"].map(toolchain).concat());
    let mut project = Project::plainly_named()
        .file("matrix.toml", matrix)
        .file("a.c", c_program(r#"printf("%d %zu", VERSION, strlen(getenv("KEY")));"#));
    for major in [31, 32] {
        let module = format!(
            "prepend_path('PATH', '{}')\nsetenv('KEY', 'licence-key')\nLmodMessage('Welcome!')",
            project.path(&format!("{major}")).display()
        );
        project =
            project.script(&format!("{major}/gcc"), &claiming(major)).file(&format!("modules/gcc/{major}.lua"), module);
    }
    let (modules, home) = (project.path("modules"), project.path(""));
    let project = project.env("MODULEPATH", modules).env("HOME", home);
    let cells = project.run("", 0);
    assert_eq!(
        ["a/gcc31", "a/gcc32"].map(|id| cells.get(id)["steps"][2]["stdout"]["text"].clone()),
        ["31 11", "32 11"]
    );
    cells.has("a/gcc33", "skipped", "`module load gcc/33` failed");
    assert!(!project.read("reports/latest/results.json").contains("licence-key"));
}

#[test]
fn the_traces_of_mpi_ranks_add_up() {
    need!(Mpi, Clang);
    let toolchain = format!(
        "{CPU}cc = 'mpicc'\nlauncher = 'mpirun --oversubscribe -n 3'\n\
        env = {{ OMPI_CC = 'clang-19', OMPI_ALLOW_RUN_AS_ROOT = 1, OMPI_ALLOW_RUN_AS_ROOT_CONFIRM = 1, OMPI_MCA_btl = 'self,vader', OMPI_MCA_oob_tcp_if_include = 'lo' }}"
    );
    let project = Project::scaling(
        &toolchain,
        "openmp",
        "expect = { stdout = \"42\\n42\\n42\", launches = 3, bytes_up = 24000 }",
    );
    project.replace("a.c", "  scale(x);", "  MPI_Init(0, 0);\n  scale(x);\n  MPI_Finalize();");
    project.replace("a.c", "#include <stdio.h>", "#include <mpi.h>\n#include <stdio.h>");
    project.run("", 0).has("a/cpu", "pass", "3 launches");
}

#[test]
fn versions_stand_side_by_side_and_a_site_file_runs_anyones_cases() {
    let site = "[toolchains.old]\nfamily = 'gcc'\ntarget = 'host'\ncc = 'bin/gcc-31'\n[toolchains.new]\nfamily = 'gcc'\ntarget = 'host'\ncc = 'bin/gcc-32'";
    let project = Project::new(&[&format!("include = ['site/toolchains.toml', '{REPOSITORY}/cases/library.toml']")])
        .file("site/toolchains.toml", site);
    let project = project.script("site/bin/gcc-31", &claiming(31)).script("site/bin/gcc-32", &claiming(32));
    let cells = project.run("no-globals-acc --only 'link=shared,version=>31'", 0);
    assert_eq!(cells.all(1, "pass").ids(), ["no-globals-acc/new/link=shared"]);
}

#[test]
fn the_generic_toolchain_in_the_docs_works() {
    need!(Clang);
    let docs = std::fs::read_to_string(format!("{REPOSITORY}/docs/toolchains.md")).unwrap();
    let example = docs
        .split("```toml\n")
        .filter_map(|block| block.split("```").next())
        .find(|block| block.contains("[toolchains.by-hand]"));
    let cells = Project::scaling(
        example.unwrap(),
        "openmp",
        "expect.bytes_up = 8000\n[cases.b]\nmodel = 'openacc'\nmain = 'a.c'",
    )
    .run("", 0);
    cells.has("a/by-hand", "pass", "1 launch").has("b/by-hand", "skipped", "has no OpenACC");
}
