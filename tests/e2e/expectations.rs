use crate::support::*;

#[test]
fn numbers_have_a_tolerance_and_a_difference_is_shown() {
    let project = Project::running(
        r#"puts("pi 3.14159"); puts("e 2.7");"#,
        "expect.stdout_file = 'out.txt'\nexpect.tolerance = 1e-4",
    );
    project.write("out.txt", "\u{feff}pi 3.1416\r\ne 2.70001");
    project.run("", 0);
    project.write("out.txt", "pi 3.1416\ne 2.8\n");
    project.offmatrix("run").exits(1).prints("│ -e 2.8 │ +e 2.7");
}

#[test]
fn patterns_must_match_or_be_absent_on_their_own_stream() {
    let body = r#"puts("3 tests FAILED"); fputs("careful\n", stderr); return 2;"#;
    for (expect, outcome) in [
        ("stdout_matches = '^3 tests'\nstderr = 'careful'", "pass"),
        ("stdout_matches = 'careful'", "fail output"),
        ("stdout_forbids = 'FAIL'", "fail output"),
        ("stderr = ''", "fail output"),
    ] {
        let project = Project::running(body, &format!("[cases.a.expect]\nexit = 2\n{expect}"));
        project.run("", i32::from(outcome != "pass")).has("a/host", outcome, "");
    }
}

#[test]
fn output_that_was_cut_off_meets_nothing() {
    let body = r#"puts("PASS"); for (int i = 0; i < 100000; i++) puts(i == 500 ? "FAIL" : "......");"#;
    for expect in ["stdout_matches = 'PASS'", "stdout_forbids = 'FAIL'"] {
        let project = Project::running(body, &format!("expect.{expect}\n[run]\noutput_limit = 1024"));
        project.run("", 1).has("a/host", "fail output", "cut off");
    }
}

#[test]
fn arguments_input_and_variables_reach_the_program_in_order() {
    let body = r#"char word[9]; scanf("%8s", word); printf("%s %s %s %s %s\n", argv[1], argv[2], word, getenv("A"), getenv("B"));"#;
    let rest = "args = ['case arg']\nstdin = 'typed'\nenv.B = 2\nexpect.stdout = 'axis case arg typed axis 2'\n\
        [run]\nenv = { A = 'run', B = 'run' }\n[axes.own]\nv = { args = 'axis', env.A = 'axis' }";
    Project::running(body, rest).run("", 0).has("a/host/own=v", "pass", "");
}

#[test]
fn adjust_changes_some_cells_only() {
    let rest = "axes.n = { one.flags = '-DN=1', two.flags = '-DN=2' }\nexpect.stdout = '1'\n\
        [[adjust]]\nwhen = { case = 'a', n = 'two' }\nexpect.stdout = '2'";
    Project::running(r#"printf("%d\n", N);"#, rest).run("", 0).all(2, "pass");
}

#[test]
fn the_builds_remarks_are_kept_and_can_be_expected() {
    let remark = "assigned OpenACC .* loop parallelism";
    let project = Project::scaling(HOST, "openacc", &format!("expect.build_matches = '{remark}'"));
    project.run("", 0);
    project.offmatrix("show a/host").prints("optimized: assigned OpenACC");
    project.replace("matrix.toml", "build_matches", "build_forbids");
    project.run("", 1).has("a/host", "fail compile", "forbidden");
    Project::scaling(HOST, "openacc", "expect.build_matches = 'vectorised by magic'").run("", 1).has(
        "a/host",
        "fail compile",
        "",
    );
}

#[test]
fn same_as_compares_with_a_reference_that_runs_even_when_filtered_out() {
    let other = "[toolchains.other]\nfamily = 'gcc'\ntarget = 'host'\nflags = '-DERROR=1e-3'";
    let rest = format!(
        "axes.n = {{ one.flags = '-DN=1', two.flags = '-DN=2' }}\nexpect.same_as.toolchain = 'host'\nexpect.tolerance = 1e-2\n{other}"
    );
    let project = Project::running("#ifndef ERROR\n#define ERROR 0.0\n#endif\nprintf(\"%f\\n\", N + ERROR);", &rest);
    let cells = project.run("--only toolchain=other,n=two", 0);
    assert_eq!(cells.ids(), ["a/host/n=two", "a/other/n=two"]);

    project.replace("matrix.toml", "1e-2", "1e-6");
    project.run("", 1).has("a/other/n=one", "fail output", "differs from that of a/host/n=one").has(
        "a/host/n=one",
        "pass",
        "",
    );
}

#[test]
fn same_as_is_never_met_without_a_good_reference() {
    let broken = "[toolchains.broken]\nfamily = 'gcc'\ntarget = 'host'\ncc = 'no-such-gcc'";
    let project = Project::running("", &format!("expect.same_as.toolchain = 'broken'\n{broken}"));
    project.run("", 3).has("a/host", "error output", "a/broken is skipped");
}
