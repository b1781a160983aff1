//! Programs and compilers that hang, leak, flood or crash.

use rustix::process::Signal;

use crate::background::*;
use crate::support::*;

/// The script as a case's program, beside a case `good`. `$ROOT` is the project.
fn as_program(script: &str, rest: &str) -> Project {
    let cases = "[cases.good]\nmodel = 'none'\nmain = 'good.c'\n[cases.a]\nmodel = 'none'\nbuild = [['true']]\nprogram = '{source_dir}/a.sh'";
    let project = Project::new(&[HOST, cases, rest]).file("good.c", c_program(""));
    project.script("a.sh", &format!("#!/bin/sh\nROOT=${{0%/*}}\n{script}\n"))
}

/// The script as what a compiler does after it has compiled `a.c`.
fn as_compiler(script: &str, rest: &str) -> Project {
    let cases = "cc = './cc'\n[cases.good]\nmodel = 'none'\nmain = 'good.c'\n[cases.a]\nmodel = 'none'\nmain = 'a.c'";
    let project = Project::new(&[HOST, cases, rest]).file("good.c", c_program("")).file("a.c", c_program(""));
    let wrapper =
        format!("#!/bin/sh\nROOT=${{0%/*}}\ngcc \"$@\" || exit\ncase \"$*\" in */a.c*) ;; *) exit;; esac\n{script}\n");
    project.script("cc", &wrapper)
}

#[track_caller]
fn assert_none_is_left(project: &Project, count: usize) {
    let pids = project.lines("pids");
    assert_eq!(pids.len(), count);
    assert_eq!(pids.iter().find(|pid| is_running(pid)), None);
}

#[test]
fn a_hang_that_ignores_term_is_a_timeout_with_its_output_and_the_run_goes_on() {
    let script = "trap '' TERM; echo so far; sleep 600 & printf '%s\\n' $$ $! >\"$ROOT/pids\"; wait";
    for (project, outcome, step) in [
        (as_program(script, "timeout = 5"), "timeout run", 1),
        (as_compiler(script, "[run]\nbuild_timeout = 15"), "timeout compile", 0),
    ] {
        let cells = project.run("-j1", 1);
        cells.has("a/host", outcome, "timed out").has("good/host", "pass", "");
        assert_eq!(cells.get("a/host")["steps"][step]["stdout"]["text"], "so far\n");
        assert_none_is_left(&project, 2);
    }
}

/// Three children that keep the pipes: one in the group, one in its own session, and one that also drops its environment.
const LEAKS: &str = r#"for how in '' setsid 'env -i setsid'; do
        $how sh -c 'echo $$ >>"$0/pids"; exec sleep 600' "$ROOT" &
    done
    until [ "$(cat "$ROOT/pids" 2>/dev/null | wc -l)" = 3 ]; do sleep 0.01; done"#;

#[test]
fn children_that_are_left_behind_are_ended_and_delay_nothing() {
    for project in [as_program(&format!("{LEAKS}; echo done"), "expect.stdout = 'done'"), as_compiler(LEAKS, "")] {
        // Had it waited for the pipes, it would have outlasted the test's patience.
        project.start("run").end().exits(0);
        project.cells().all(2, "pass");
        assert_none_is_left(&project, 3);
    }
}

#[test]
fn a_helper_of_a_command_that_still_runs_is_left_alone() {
    let script = r#"if [ "$1" = other ]; then until [ -s "$ROOT/pids" ]; do sleep 0.01; done; exit; fi
        (setsid sleep 600 & echo $! >"$ROOT/pids")
        until [ "$(grep -c '"verdict":"pass"' "$ROOT/out/journal.jsonl")" = 2 ]; do sleep 0.01; done
        kill -0 "$(cat "$ROOT/pids")""#;
    let project = as_program(script, "axes.n = { owner = {}, other.args = 'other' }");
    project.offmatrix("run -j3 --out out").exits(0);
    assert_none_is_left(&project, 1);
}

#[test]
fn a_process_that_offmatrix_inherited_is_left_alone() {
    let project = as_program("(env -i setsid sleep 1 &)", "");
    let launcher = ["sh", "-c", "sleep 600 >/dev/null 2>&1 & echo $! >pids; exec \"$0\" \"$@\""];
    let project = project.launched_by(&launcher);
    project.run("", 0);
    let pid = project.lines("pids").remove(0);
    assert!(is_running(&pid));
    project.shell(&format!("kill {pid}"));
}

#[test]
fn a_kill_of_offmatrix_ends_its_children() {
    let script = format!("trap '' TERM; {LEAKS}; echo $$ >>\"$ROOT/pids\"; sleep 600");
    for project in [as_program(&script, ""), as_compiler(&script, "")] {
        project.start("run").until("all had started", || project.lines("pids").len() == 4).signal(Signal::KILL).end();
        wait_until("all had ended", || !project.lines("pids").iter().any(|pid| is_running(pid)));
    }
}

#[test]
fn a_crash_after_the_right_output_fails_and_names_the_signal() {
    as_program("echo right; kill -SEGV $$", "expect.stdout = 'right'").run("", 1).has("a/host", "fail run", "SIGSEGV");
    as_compiler("kill -ABRT $$", "").run("", 1).has("a/host", "fail compile", "SIGABRT");
}

#[test]
fn a_gigabyte_of_output_takes_little_memory_and_meets_no_expectation() {
    let lines = "echo head; yes 0123456789012345678901234567890123456789 | head -c 1000000000; echo tail";
    let one_line = "(printf head; head -c 1000000000 /dev/zero; printf tail) >&2";
    let traced = "[toolchains.traced]\nfamily = 'gcc'\ntarget = 'host'\ntrace = 'nvhpc'";
    for (project, id, outcome, stream) in [
        (as_program(lines, "expect.stdout_matches = 'head'"), "a/host", "fail output", "stdout"),
        (
            as_program(one_line, &format!("timeout = '6m'\nexpect.stderr_forbids = 'error'\n{traced}")),
            "a/traced",
            "fail output",
            "stderr",
        ),
        (as_compiler(one_line, "expect.build_forbids = 'error'"), "a/host", "fail compile", "stderr"),
    ] {
        let mut run = project.start(&format!("run {id}"));
        let megabytes = run.peak_megabytes();
        assert!((1..100).contains(&megabytes), "{megabytes} MB");
        run.end().exits(1);
        let cells = project.cells();
        let steps = cells.has(id, outcome, "cut off").get(id)["steps"].as_array().unwrap();
        let output = &steps.iter().find(|step| step[stream]["cut"] == true).unwrap()[stream];
        let log = project.read(&format!("reports/latest/{}", output["file"].as_str().unwrap()));
        assert!(output["bytes"].as_u64() > Some(1_000_000_000) && log.len() < 4_300_000);
        assert!(log.starts_with("head") && log.trim_end().ends_with("tail") && log.contains("bytes left out"));
    }
}

#[test]
fn whatever_a_compiler_prints_stays_text() {
    let project = as_compiler(r"printf 'error: <img src=x> \033[2J \0 \377 \357\277\277 ]]>\n' >&2; exit 1", "");
    let terminal = project.offmatrix("run").exits(1).stdout;
    let [markdown, html, junit] =
        ["report.md", "report.html", "junit.xml"].map(|name| project.read(&format!("reports/latest/{name}")));
    assert!(
        [&terminal, &markdown, &html, &junit]
            .iter()
            .all(|text| !text.contains(['\x1b', '\0', '\u{ffff}']) && text.contains("x1b[2J"))
    );
    assert!(!html.contains("<img") && roxmltree::Document::parse(&junit).is_ok());
}

#[test]
fn a_signal_ends_compilers_and_programs_and_the_reports_say_what_was_not_judged() {
    let script = "echo $$ >\"$ROOT/pids\"; echo so far; exec sleep 600";
    for (signal, status) in [(Signal::INT, 130), (Signal::TERM, 143), (Signal::HUP, 129)] {
        let rule = "[[cases.a.known]]\nstage = 'run'\nmatches = '.'\nreason = 'it excuses no interruption'";
        for project in [as_program(script, rule), as_compiler(script, "")] {
            let mut run = project.start("run -j2");
            run.until("it had started", || project.lines("pids").len() == 1).until_it_says("good/host").signal(signal);
            run.end().exits(status).complains("signal again").complains("offmatrix run --resume");
            project.cells().has("a/host", "error", "interrupted").has("good/host", "pass", "");
            assert_holds(&project.read("reports/latest/junit.xml"), r#"errors="1""#);
            assert_holds(&project.read("reports/latest/report.md"), "could not be judged");
            assert_none_is_left(&project, 1);
        }
    }
}

#[test]
fn a_second_signal_ends_it_before_its_children_have_gone() {
    let project = as_program("trap 'kill $PPID' TERM; echo $$ >\"$ROOT/pids\"; while :; do sleep 1; done", "");
    let mut run = project.start("run");
    run.until("it had started", || project.lines("pids").len() == 1).signal(Signal::INT);
    run.end().exits(143);
    assert!(!project.path("reports/latest/results.json").exists());
    wait_until("it had ended", || !is_running(&project.lines("pids")[0]));
}

#[test]
fn a_program_that_gets_the_jobs_signal_first_is_not_judged_by_it() {
    let project = as_program(
        r#"env -i setsid sh -c ': >"$2/up"; while kill -0 $1; do :; done; kill $0' $PPID $$ "$ROOT" >/dev/null 2>&1 &
        until [ -e "$ROOT/up" ]; do sleep 0.01; done; kill $$"#,
        "[[cases.a.known]]\nstage = 'run'\nmatches = 'SIGTERM'\nreason = 'none'",
    );
    // With a child from birth, offmatrix cannot know that the one which signals it is its own to end.
    project.launched_by(&["sh", "-c", "sleep 1 & exec \"$0\" \"$@\""]).run("a", 143).has(
        "a/host",
        "error",
        "interrupted",
    );
}

#[test]
fn under_nohup_a_hangup_changes_nothing() {
    as_program("kill -HUP $PPID; sleep 0.2", "").launched_by(&["nohup"]).run("", 0).all(2, "pass");
}

#[test]
fn what_a_programs_own_filter_prints_after_its_exit_is_judged() {
    let project =
        as_program("(while kill -0 $$ 2>/dev/null; do :; done; echo FAIL) &", "expect.stdout_forbids = 'FAIL'");
    project.run("a", 1).has("a/host", "fail output", "forbidden: FAIL");
    let cells = as_program("sleep 600 &", "expect.stdout_forbids = 'FAIL'").run("a", 0);
    assert_holds(cells.get("a/host")["unchecked"][0].as_str().unwrap(), "killed before it closed the output");
}

#[test]
fn a_compilers_output_that_was_held_open_is_not_vouched_for_by_the_cache_or_a_bundle() {
    let project = as_compiler("sleep 600 &", "expect.build_forbids = 'FAIL'");
    project.offmatrix("bundle a --out a.bundle").exits(0);
    for args in ["a", "--bundle a.bundle"] {
        let cells = project.run(args, 0);
        let cell = cells.get("a/host");
        assert_holds(cell["unchecked"][0].as_str().unwrap(), "build_forbids: a child that was left behind");
        assert_holds(cell["steps"][0]["reuse"]["rebuilt"].as_str().unwrap(), "not kept: it left a child behind");
    }
}

#[test]
fn a_skip_is_not_believed_if_a_complaint_may_have_been_cut_off() {
    let rest = "expect = { skip_exit = 77, stdout_forbids = 'FAIL' }\n[run]\noutput_limit = 1024";
    as_program("seq 1000; echo FAIL; seq 100000; exit 77", rest).run("", 1).has("a/host", "fail run", "77");
}

#[test]
fn many_commands_that_print_much_take_little_memory_together() {
    let values: String = (0..24).map(|n| format!("axes.n.v{n}.flags = '-DN={n}'\n")).collect();
    let flood = "yes 'a line that is printed again and again' | head -c 5000000";
    let empty_lines =
        as_program("yes '' | head -c 4000000", "expect.stdout_file = 'lines'").file("lines", "\n".repeat(4_000_000));
    for (project, status) in [
        (as_program(&format!("{flood}; exit 1"), &format!("{values}[run]\nretries = 1")), 1),
        (as_compiler(flood, &values), 0),
        (empty_lines, 0),
    ] {
        let mut run = project.start("run -j2 a");
        let megabytes = run.peak_megabytes();
        assert!((1..100).contains(&megabytes), "{megabytes} MB");
        run.end().exits(status);
    }
}
