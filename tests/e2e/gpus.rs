//! Turns on GPUs, with a stand-in for `nvidia-smi`. The programs only note when and where they ran.

use crate::support::*;

/// Holds a file named for its GPU for a while. Status 1 means that it met another program there.
const OCCUPIES: &str = r#"
    char path[4096];
    snprintf(path, sizeof path, "%s/busy-%s", argv[1], getenv("CUDA_VISIBLE_DEVICES"));
    printf("%s", getenv("CUDA_VISIBLE_DEVICES"));
    if (chdir(argv[1])) return 2;
    if (!fopen(path, "wx")) return fopen("met", "w") ? 1 : 2;
    usleep(400000);
    while (getenv("UNTIL_MET") && access("met", F_OK)) usleep(10000);
    unlink(path);"#;

fn project(visible: &str, rest: &str) -> Project {
    let toolchain = "[toolchains.t]\nfamily = 'generic'\ntarget = 'nvidia'\ncc = 'gcc'\ntrace = 'none'";
    let case = "[cases.a]\nmodel = 'none'\nmain = 'a.c'\nargs = ['{source_dir}']\naxes.n = { a = {}, b = {}, c = {}, d = {}, e = {}, f = {} }";
    let smi = "#!/bin/sh\nfor n in 0 1 2; do echo \"GPU-$n, Stand-in, 580.1, 9.0\"; done\n";
    let project = Project::new(&[toolchain, case, rest]).file("a.c", c_program(OCCUPIES)).script("bin/nvidia-smi", smi);
    project.with_own_programs().env("CUDA_VISIBLE_DEVICES", visible)
}

#[test]
fn each_inherited_gpu_takes_one_program_at_a_time() {
    let cells = project("2,0", "").run("-j 6", 0);
    let used = cells.all(6, "pass").0.iter().map(|cell| cell["steps"][2]["stdout"]["text"].as_str().unwrap());
    assert_eq!(used.collect::<std::collections::BTreeSet<_>>(), ["0", "2"].into());
}

#[test]
fn an_exclusive_case_has_the_gpu_to_itself_and_waiting_is_not_timed() {
    // Together they take 7.2 s.
    let rest = "exclusive = true\ntimeout = '5s'\naxes.m = { x = {}, y = {}, z = {} }\n[run]\ngpu_slots = 4";
    project("1", rest).run("-j 18", 0).all(18, "pass");
}

#[test]
fn a_cell_that_fails_beside_others_runs_again_alone() {
    let cells = project("1", "[run]\ngpu_slots = 6").env("UNTIL_MET", "1").run("-j 6", 0);
    let flaky: Vec<_> = cells.0.iter().filter(|cell| cell["verdict"] == "flaky").collect();
    assert!(!flaky.is_empty() && flaky.iter().all(|cell| cell["attempts"] == 2));
    assert_holds(flaky[0]["message"].as_str().unwrap(), "passed with the GPU to itself");
}
