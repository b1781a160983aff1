//! Several commands at once in one project.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::background::*;
use crate::support::*;

#[test]
fn two_runs_at_once_are_both_right_but_cannot_share_a_folder() {
    let project = gated(1, "[[adjust]]\nwhen.n = 'quick-1'\nexpect.exit = 1");
    let mut runs =
        [project.start("run -j2"), project.start("run -j2 --only n=slow-1"), project.start("run -j2 --out mine")];
    runs[0].until("all waited", || project.lines("waiting").len() == 3);
    project.offmatrix("run --out mine").exits(3).complains("another run is writing to mine");
    project.offmatrix("clean").exits(0);
    project.write("gate", "");
    let [all, one, mine] = runs.map(|mut run| run.end());
    all.exits(1).prints("2 cells: 1 fail, 1 pass");
    one.exits(0).prints("1 cell: 1 pass");
    mine.exits(1).prints("2 cells: 1 fail, 1 pass");
    assert_eq!(glob::glob(project.path("reports/2*/results.json").to_str().unwrap()).unwrap().count(), 2);
}

#[test]
fn runs_and_cleans_that_tidy_the_same_folders_never_trip_each_other() {
    let values: String = (0..3).map(|n| format!("axes.n.v{n}.flags = '-DN={n}'\n")).collect();
    let project = Project::running("", &format!("{values}[run]\nkeep_runs = 1"));
    let have_ended = AtomicBool::new(false);
    let keep_running = || {
        for _ in 0..8 {
            let ran = project.offmatrix("run -j2").exits(0).prints("3 cells: 3 pass");
            assert!(!ran.stderr.contains("note:"), "{}", ran.stderr);
        }
    };
    let keep_cleaning = || {
        while !have_ended.load(Ordering::Relaxed) {
            project.offmatrix("clean").exits(0);
        }
    };
    std::thread::scope(|scope| {
        (0..2).for_each(|_| _ = scope.spawn(keep_cleaning));
        let runs = [(); 3].map(|()| scope.spawn(keep_running)).map(|runs| runs.join());
        have_ended.store(true, Ordering::Relaxed);
        assert!(runs.iter().all(Result::is_ok));
    });
    project.run("", 0);
    project.offmatrix("clean").exits(0);
    assert_eq!(project.path("reports").read_dir().unwrap().count(), 2, "the last run and `latest`");
    assert_eq!(glob::glob(project.path(".offmatrix/[!.]*").to_str().unwrap()).unwrap().count(), 0);
}

#[test]
fn a_run_is_not_pruned_while_it_lasts_nor_by_itself() {
    let project = gated(1, "[run]\nkeep_runs = 1");
    let mut slow = project.start("run --only n=slow-1");
    slow.until("it waited", || project.lines("waiting").len() == 1);
    let folder = project.path("reports/latest").canonicalize().unwrap();
    // As when it has written the first of its reports.
    std::fs::write(folder.join("results.json"), "").unwrap();
    project.run("--only n=quick-1", 0);
    assert!(folder.join("journal.jsonl").exists());
    project.write("gate", "");
    slow.end().exits(0);
    assert!(folder.join("report.html").exists());
}

#[test]
fn a_command_stays_with_the_run_that_was_the_latest_when_it_began() {
    let project = gated(1, "").file("gate", "");
    project.run("--only n=quick-1", 0);
    let first = project.path("reports/latest").canonicalize().unwrap();
    std::fs::remove_file(project.path("gate")).unwrap();
    let mut again = project.start("run --only n=slow-1 --out reports/latest");
    again.until("it waited", || project.lines("waiting").len() == 1);
    project.run("--only n=quick-1", 0);
    project.write("gate", "");
    again.end().exits(0);
    assert_eq!(project.cells().ids(), ["a/host/n=quick-1"]);
    assert_holds(&std::fs::read_to_string(first.join("results.json")).unwrap(), "a/host/n=slow-1");
}

#[test]
fn what_cannot_be_cleaned_is_named_and_is_still_ours_next_time() {
    need!(Namespaces);
    let project = Project::running("", "");
    project.run("", 0);
    let script = r#"busy=$(echo .offmatrix/run-*)/busy; mkdir "$busy"; mount -t tmpfs none "$busy"; exec "$0" clean"#;
    project.with_own_mounts(script).exits(3).complains("cannot remove").complains("/busy: ");
    project.offmatrix("clean").exits(0);
    assert_eq!(glob::glob(project.path(".offmatrix/run-*").to_str().unwrap()).unwrap().count(), 0);
}
