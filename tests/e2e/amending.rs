//! `bless` and `adopt`.

use crate::support::*;

#[test]
fn bless_shows_and_makes_its_changes_and_keeps_the_rest_of_the_file() {
    let rest =
        "expect.stdout = 'old' # kept\nexpect.stderr_file = 'err.txt'\n\n[cases.b]\nmodel = 'none'\nmain = 'a.c'";
    let project = Project::running(r#"puts("new \"one\""); fputs("\xff\n", stderr);"#, rest).file("err.txt", "");
    project.run("", 1);
    let before = project.read("matrix.toml");
    project
        .offmatrix("bless --dry-run")
        .exits(0)
        .prints("Would change the stdout of a in matrix.toml")
        .prints("│ -old │ +new \"one\"");
    assert_eq!(project.read("matrix.toml"), before);

    project.offmatrix("bless").exits(0).prints("Changed the stderr of a in err.txt").prints("Changed the stdout of b");
    assert_holds(&project.read("matrix.toml"), "# kept");
    project.run("", 0);
    project.offmatrix("bless").exits(0).prints("Nothing to change");
    project.write("a.c", c_program(""));
    project.run("", 1).all(2, "fail output");
}

#[test]
fn bless_refuses_crashes_and_disagreement() {
    let rest = "expect.stdout = '0'\naxes.n = { one.flags = '-DN=1', two.flags = '-DN=2', crash.flags = '-DN=3' }";
    let project = Project::running(r#"printf("%d\n", N); fflush(stdout); if (N == 3) abort();"#, rest);
    project.run("", 1);
    let before = project.read("matrix.toml");
    project.offmatrix("bless").exits(1).prints("a/host/n=crash did not run well: the program was killed by SIGABRT");
    project.offmatrix("bless --skip n=crash").exits(1).prints("a/host/n=two disagrees with a/host/n=one");
    assert_eq!(project.read("matrix.toml"), before);
    project.offmatrix("bless --only n=two").exits(0);
    project.run("--only n=two", 0);
}

#[test]
fn bless_writes_a_golden_trace_but_not_from_a_fall_back() {
    need!(Clang);
    let project =
        Project::scaling(&format!("{HOST}{CPU}"), "openmp", "expect.stdout = '42'\nexpect.trace_file = 'a.trace'")
            .file("a.trace", "");
    project.run("", 1);
    project.offmatrix("bless").exits(0);
    assert_eq!(project.read("a.trace"), "upload x 8000\nlaunch scale\ndownload x 8000\n");

    let project = project.env("OMP_TARGET_OFFLOAD", "disabled");
    project.run("", 1);
    project.offmatrix("bless").exits(1).prints("nothing ran on");
}

#[test]
fn a_suite_is_adopted_in_one_step_and_its_rules_stay_narrow() {
    let suite = "[cases.suite]\nmodel = 'none'\neach = 'tests/*.c'\ninclude_dirs = 'common'\ntimeout = 5\naxes.o = { O0.flags = '-O0', O2.flags = '-O2' }\n\
        expect = { skip_exit = 77, stdout_forbids = 'FAIL' }";
    let mut project = Project::new(&[HOST, suite]).file("common/suite.h", "#define SKIP 77");
    for (name, body) in [
        ("good", ""),
        ("skips (really)", "#include <suite.h>\nreturn SKIP;"),
        ("one", "return 1;"),
        ("also-one", "return 1;"),
        ("says-so", r#"puts("FAIL [a+b]");"#),
        ("broken", "nonsense"),
        ("unlinked", "void absent(void); absent();"),
        ("hangs", "pause();"),
        ("optimised", "#ifdef __OPTIMIZE__\nreturn 1;\n#endif"),
    ] {
        project = project.file(&format!("tests/{name}.c"), c_program(body));
    }
    project.run("", 1).has("suite/skips__really_/host/o=O0", "skipped", "").has(
        "suite/says-so/host/o=O0",
        "fail output",
        "forbidden",
    );

    project.offmatrix("adopt --out known.toml").exits(0).prints("13 cells");
    project.offmatrix("adopt --out known.toml").exits(2).complains("exists already");
    project.write("matrix.toml", format!("include = 'known.toml'\n{}", project.read("matrix.toml")));
    project.run("", 0).has("suite/hangs/host/o=O2", "xfail run", "").has("suite/optimised/host/o=O0", "pass", "");

    project.write("tests/one.c", c_program("return 13;"));
    project.write("tests/also-one.c", c_program(""));
    project.write("tests/good.c", c_program("return 1;"));
    let cells = project.run("suite --only o=O0 --skip case=suite/hangs", 1);
    cells.has("suite/one/host/o=O0", "fail run", "").has("suite/also-one/host/o=O0", "xpass run", "").has(
        "suite/good/host/o=O0",
        "fail run",
        "",
    );
}

#[test]
fn each_file_can_have_its_own_expected_output() {
    let project = Project::new(&[HOST, "[cases.s]\nmodel = 'none'\neach = '*.c'\nexpect.stdout_file = '{stem}.out'"]);
    let project = project
        .file("x.c", c_program(r#"puts("x");"#))
        .file("x.out", "x")
        .file("y.c", c_program(r#"puts("y");"#))
        .file("y.out", "x");
    project.run("", 1).has("s/x/host", "pass", "").has("s/y/host", "fail output", "");
}

#[test]
fn an_adopted_answer_is_matched_digit_for_digit() {
    let project = Project::running(r#"puts("sum -1000001");"#, "expect.stdout = 'sum -1000000'");
    project.run("", 1);
    project.write("matrix.toml", project.read("matrix.toml") + "\n" + &project.offmatrix("adopt").exits(0).stdout);
    project.run("", 0);
    project.replace("a.c", "1000001", "2000001");
    project.run("", 1);
}

#[test]
fn an_adopted_exit_status_does_not_excuse_a_fall_back() {
    need!(Clang);
    let project = Project::scaling(CPU, "openmp", "");
    project.replace("a.c", "x[0]);", "x[0]); return 1;");
    project.run("", 1);
    project.write("matrix.toml", project.read("matrix.toml") + "\n" + &project.offmatrix("adopt").exits(0).stdout);
    project.run("", 0);
    project.env("OMP_TARGET_OFFLOAD", "disabled").run("", 1).has("a/cpu", "fail run", "but also nothing ran");
}
