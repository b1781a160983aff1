use crate::support::*;

fn known(stage: &str, matches: &str) -> String {
    format!("[[cases.a.known]]\nstage = '{stage}'\nmatches = '{matches}'\nreason = 'it is so'\n")
}

#[test]
fn a_right_program_passes_and_is_stored() {
    let project = Project::running(r#"puts("hi");"#, "expect.stdout = \"hi\\n\"");
    project
        .offmatrix("run")
        .exits(0)
        .prints("✓ pass")
        .prints("All as expected: 1 cell passed")
        .complains("[1/1] pass a/host");
    let results = project.results();
    assert_eq!(results["format"], 1);
    assert_eq!(results["cells"][0]["trace"]["launches"], serde_json::Value::Null);
    for name in ["report.html", "report.md", "junit.xml"] {
        assert_holds(&project.read(&format!("reports/latest/{name}")), "host");
    }
    project.offmatrix("show a/host").exits(0).prints("-c").prints("│ hi");
    let mut names: Vec<_> = project.path("").read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
    names.sort();
    assert_eq!(names, [".offmatrix", "a.c", "matrix.toml", "reports"]);
}

#[test]
fn each_stage_is_named() {
    for (body, outcome, message) in [
        ("nonsense", "fail compile", "error"),
        ("void absent(void); absent();", "fail link", "undefined reference to `absent'"),
        (r#"puts("8"); return 3;"#, "fail run", "exited with status 3"),
        (r#"puts("8"); fflush(stdout); abort();"#, "fail run", "SIGABRT"),
        (r#"puts("3");"#, "fail output", r#"got "3", expected "8""#),
        ("", "fail output", "got nothing"),
    ] {
        Project::running(body, "expect.stdout = '8'").run("", 1).has("a/host", outcome, message);
    }
}

#[test]
fn a_library_that_cannot_be_loaded_fails_at_load_even_if_that_status_is_expected() {
    need!(Python);
    let case = "[cases.a]\nmodel = 'none'\nlibrary = 'lib.c'\nmain = 'a.c'\naxes.link = ['dlopen', 'python']\nexpect.exit = 127";
    let project = Project::new(&[HOST, case]).file("lib.c", "void absent(void); void f(void) { absent(); }");
    project.file("a.c", c_program("void f(void); f();")).run("", 1).all(2, "fail load");
}

#[test]
fn a_known_rule_excuses_its_own_failure_only() {
    let case = |body, rule: String| Project::running(body, &format!("expect.stdout = 'value 8'\n{rule}"));
    case(r#"puts("value 3");"#, known("output", "^value 3$")).run("", 0).has("a/host", "xfail output", "");
    case(r#"puts("value 4");"#, known("output", "value 3")).run("", 1).has("a/host", "fail output", "");
    case(r#"puts("value 3"); return 1;"#, known("output", "value 3")).run("", 1).has("a/host", "fail run", "");
    case(r#"puts("value 8");"#, known("output", "value 3")).run("", 1).has("a/host", "xpass output", "matrix.toml:");
    for lenient in ["strict = false", "strict = '<3'"] {
        case(r#"puts("value 8");"#, known("output", "value 3") + lenient).run("", 0).has("a/host", "pass", "");
    }
    case(r#"puts("value 3");"#, known("output", "value 3") + "when.version = '<3'").run("", 1).has(
        "a/host",
        "fail output",
        "",
    );
}

#[test]
fn a_hang_is_a_timeout_that_only_a_rule_about_timeouts_excuses() {
    let body = r#"puts("so far"); fflush(stdout); signal(SIGTERM, SIG_IGN); for (;;) pause();"#;
    let cells = Project::running(body, &format!("timeout = '5s'\n{}", known("run", "so far"))).run("", 1);
    cells.has("a/host", "timeout run", "timed out after 5s");
    assert_eq!(cells.get("a/host")["steps"][2]["stdout"]["text"], "so far\n");
    Project::running("pause();", &format!("timeout = 0.2\n{}", known("run", "timed out"))).run("", 0).has(
        "a/host",
        "xfail run",
        "",
    );
}

#[test]
fn a_pass_on_a_retry_is_flaky() {
    let body = r#"if (access(argv[1], F_OK)) return !!fopen(argv[1], "w");"#;
    let project = Project::running(body, "args = ['{source_dir}/tried']\n[run]\nretries = 2");
    let cells = project.run("", 0);
    cells.has("a/host", "flaky", "at first the program exited with status 1");
    assert_eq!(cells.get("a/host")["attempts"], 2);
    assert_eq!(Project::running("return 1;", "[run]\nretries = 2").run("", 1).get("a/host")["attempts"], 3);
}

#[test]
fn a_missing_compiler_is_a_skip_unless_it_is_required_or_alone() {
    let absent = "[toolchains.absent]\nfamily = 'nvhpc'\ntarget = 'nvidia'\ncc = 'no-such-nvc'";
    let project = Project::running("", absent);
    project
        .offmatrix("run")
        .exits(0)
        .prints("absent: 1 cell skipped: no-such-nvc was not found; install it")
        .prints("1 did not run");
    project.offmatrix("run --require-device").exits(3).prints("no cell ran on a GPU");
    project.run("--only toolchain=absent", 3).all(1, "skipped");
    project.run("--require-toolchain 'abs*'", 3).has("a/absent", "error", "required").has("a/host", "pass", "");
    Project::running("", &format!("{absent}\nrequired = true")).run("", 3);
}

#[test]
fn a_missing_gpu_gives_built() {
    need!(GccNvptx);
    let project = Project::scaling(NVIDIA, "openacc", &known("output", "wrong"));
    project.offmatrix("run").exits(0).prints("0 cells passed, and 1 did not run");
    project.cells().has("a/nvidia", "built", "no NVIDIA GPU");
    project.offmatrix("run --require-device").exits(3).prints("a device is required");
    project.run("--require-device=nvidia", 3);
    // The build is behind it, so a rule about the build is known to be out of date.
    project.replace("matrix.toml", "'output'", "'link'");
    project.run("", 1).has("a/nvidia", "xpass link", "");
}

#[test]
fn a_program_can_skip_itself() {
    let project = Project::running("return 77;", "expect.skip_exit = 77\n[cases.b]\nmodel = 'none'\nmain = 'b.c'");
    project.file("b.c", c_program("")).run("", 0).has("a/host", "skipped", "skipped itself").has("b/host", "pass", "");
}

#[test]
fn a_program_that_skips_itself_is_no_sign_of_a_required_device() {
    need!(Clang);
    let project = Project::running(
        "return 77;",
        &format!("expect.skip_exit = 77\n[cases.b]\nmodel = 'none'\nmain = 'b.c'\nexclude.toolchain = 'cpu'\n{CPU}"),
    );
    project.file("b.c", c_program("")).offmatrix("run --require-device=cpu").exits(3).prints("no cell ran on it");
}

#[test]
fn cells_run_side_by_side() {
    // Each program waits for the other, so one at a time they would time out.
    let body = r#"fclose(fopen(argv[1], "w")); while (access(argv[2], F_OK)) usleep(1000);"#;
    let axes = "axes.side.left.args = ['{source_dir}/l', '{source_dir}/r']\naxes.side.right.args = ['{source_dir}/r', '{source_dir}/l']";
    Project::running(body, axes).run("-j 2", 0).all(2, "pass");
}

#[test]
fn each_mismatch_of_a_stage_needs_a_rule() {
    let body = r#"puts("value 3"); fputs("CORRUPT", stderr);"#;
    let rest =
        format!("expect = {{ stdout = 'value 8', stderr_forbids = 'CORRUPT' }}\n{}", known("output", "^value 3$"));
    Project::running(body, &rest).run("", 1).has("a/host", "fail output", "which is known; but also stderr holds");
    Project::running(body, &(rest + &known("output", "CORRUPT"))).run("", 0).has("a/host", "xfail output", "");

    let project = Project::running("other_bad;", &format!("library = 'lib.c'\n{}", known("compile", "known_bad")));
    project.file("lib.c", "int x = known_bad;").run("", 1).has("a/host", "fail compile", "but also a.c");
}

#[test]
fn the_skip_status_does_not_hide_forbidden_output() {
    let rest = "expect = { skip_exit = 77, stdout_forbids = 'FAIL' }\nadjust = { when.case = 'a', expect.stdout_forbids = 'other' }";
    Project::running(r#"puts("FAIL"); return 77;"#, rest).run("", 1).has("a/host", "fail run", "status 77");
}

#[test]
fn no_program_finds_what_another_or_an_earlier_attempt_wrote() {
    let body = r#"if (access("left", F_OK) == 0) return 1; if (argc > 1) fclose(fopen("left", "w"));"#;
    Project::running(body, "axes.n = { a = {}, b.args = 'write', c = {}, d.args = 'write', e = {} }")
        .run("-j 1", 0)
        .all(5, "pass");
    let body = r#"FILE *own = fopen("libcase.so", "a+"); fseek(own, -1, SEEK_END);
        if (fgetc(own) == 'X') return 1; if (argc > 1) fputc('X', own);"#;
    let rest = "library = 'lib.c'\naxes.link = 'shared'\naxes.n = { a.args = 'spoil', b = {} }";
    let project =
        Project::running(&format!("int f(void); f(); {body}"), rest).file("lib.c", "int f(void) { return 0; }");
    project.run("-j 1", 0).all(2, "pass");
    let body = r#"return access("left", F_OK) ? !!fopen("left", "w") : 0;"#;
    Project::running(body, "[run]\nretries = 1").run("", 1).all(1, "fail run");
}

#[test]
fn a_message_does_not_name_the_folder_of_the_run() {
    let project = Project::running(r#"fprintf(stderr, "error: %s/data is bad", getenv("PWD")); return 1;"#, "");
    project.run("", 1).has("a/host", "fail run", "status 1: error: data is bad");
}
