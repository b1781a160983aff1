use std::collections::BTreeSet;

use crate::support::*;

/// Six builds of `a`, each run twice; `b` compares its two cells; and `c` is always skipped.
fn project() -> Project {
    let flags: String = (1..=6).map(|n| format!("axes.n.v{n}.flags = '-DN={n}'\n")).collect();
    let others = "[cases.b]\nmodel = 'none'\nmain = 'b.c'\nexpect.same_as.opt = 'O0'\naxes.opt = { O0.flags = '-O0', O2.flags = '-O2' }
        [cases.c]\nmodel = 'cuda'\nmain = 'c.c'";
    let body = r#"for (int n = 0; n < 4000; n++) printf("%d\n", N); return N == 6;"#;
    let project = Project::running(body, &format!("{flags}axes.args = {{ x.args = 'x', y.args = 'y' }}\n{others}"));
    project.file("b.c", c_program("")).file("c.c", c_program(""))
}

fn run_shards(project: &Project, args: &str) {
    (1..=3).for_each(|n| {
        _ = project.offmatrix(&format!("run --shard {n}/3 --out s{n} {args}")).prints(&format!("Shard {n}/3 alone"))
    });
}

#[test]
fn shards_from_other_checkouts_merge_into_the_whole_run() {
    let (whole, merger) = (project(), Project::empty());
    let expected = whole.run("", 1).outcomes();
    for n in 1..=3 {
        project().offmatrix(&format!("run --shard {n}/3 --out '{}'", merger.path(&format!("s{n}")).display()));
    }
    merger
        .offmatrix("report s3 s1 s2")
        .exits(1)
        .prints("15 cells: 2 fail, 12 pass, 1 skipped")
        .prints("a fails when n=v6");
    assert_eq!(merger.cells().outcomes(), expected);
    for cell in merger.cells().0.iter().filter(|cell| cell["case"] == "a") {
        let log = merger.read(&format!("reports/latest/{}", cell["steps"][2]["stdout"]["file"].as_str().unwrap()));
        assert_eq!(Some(format!("v{}", &log[..1]).as_str()), cell["axes"]["n"].as_str());
    }
    merger
        .offmatrix("report s1 s2 s3 --out again --baseline reports/latest --regressions-only")
        .exits(0)
        .prints("No cell has changed");
}

#[test]
fn cells_that_share_a_build_or_a_reference_stay_together_whatever_is_installed() {
    let project = project();
    let parts = |project: &Project| {
        (1..=4).map(|n| project.offmatrix(&format!("list --shard {n}/4")).exits(0).stdout).collect::<Vec<_>>()
    };
    let found = parts(&project);
    for together in ["n=v1", "n=v2", "n=v6", "b/host"] {
        let counts: BTreeSet<_> = found.iter().map(|part| part.matches(together).count()).collect();
        assert_eq!(counts, [0, 2].into(), "{together}");
    }
    assert!(found.iter().all(|part| (3..=4).contains(&part.lines().count())), "{found:?}");
    assert_eq!(parts(&project.env("PATH", "/nowhere")), found);
}

#[test]
fn a_shard_that_is_missing_repeated_or_of_another_plan_is_an_error() {
    let project = project();
    run_shards(&project, "");
    let refused = |runs: &str, reason: &str| {
        _ = project.offmatrix(&format!("report {runs} --out merged")).exits(2).complains(reason)
    };
    refused("s1 s3", "shard 2/3 is missing");
    refused("s1", "shards 2/3, 3/3 are missing");
    refused("s1 s2 s2", "both shard 2/3");
    refused("s1 s2 nowhere", "there is no run at nowhere");
    for (args, reason) in [
        ("", "is a whole run"),
        ("--shard 3/4", "is shard 3/4"),
        ("--shard 3/3 --skip n=v6", "other cells are selected"),
    ] {
        project.offmatrix(&format!("run {args} --out other"));
        refused("s1 s2 other", reason);
    }
    let mut without_compilers = project.command("run --shard 3/3 --out other");
    without_compilers.env("PATH", "/nowhere");
    Ran::of(without_compilers, "").prints("skipped");
    refused("s1 s2 other", "a compiler is missing");
    project.replace("a.c", "N == 6", "0");
    project.offmatrix("run --shard 3/3 --out other");
    refused("s1 s2 other", "a source");
    assert!(!project.path("merged").exists());
    project.offmatrix("report s1 s2 s3 --out s2").exits(2).complains("would overwrite");
    ["0/3", "4/3", "2"]
        .iter()
        .for_each(|shard| _ = project.offmatrix(&format!("run --shard {shard}")).exits(2).complains("I from 1 to N"));
}

#[test]
fn an_empty_shard_is_fine_and_what_the_whole_lacks_fails_the_merge() {
    let project = project();
    run_shards(&project, "b");
    project.offmatrix("run --shard 3/3 --out s3 b").exits(0).prints("0 cells");
    project.offmatrix("report s1 s2 s3").exits(0);
    run_shards(&project, "b --require-device=nvidia");
    project.offmatrix("report s1 s2 s3").exits(3).prints("the NVIDIA GPU is required");
    run_shards(&project, "c");
    project.offmatrix("report s1 s2 s3").exits(3).prints("every cell was skipped");
}

#[test]
fn a_shard_is_no_baseline_and_no_list_of_failures_for_the_whole() {
    let project = project();
    project.offmatrix("run --shard 1/1").exits(1);
    project.offmatrix("run --failed").exits(2).complains("only a shard");
    project
        .offmatrix("report reports/latest --baseline reports/latest --regressions-only")
        .exits(2)
        .complains("only shard 1/1");
}

#[test]
fn shards_for_two_architectures_are_two_plans() {
    need!(GccNvptx);
    let project = Project::scaling(NVIDIA, "openacc", "");
    project.offmatrix("run --shard 1/2 --arch sm_75 --out s1").exits(0);
    project.offmatrix("run --shard 2/2 --arch sm_80 --out s2").exits(0);
    project.offmatrix("report s1 s2").exits(2).complains("architecture");
}

#[test]
fn merging_again_keeps_a_regression_and_the_merged_run_has_its_own_baseline() {
    let project = Project::running("return !access(argv[1], F_OK);", "args = '{source_dir}/bad'");
    let shards =
        || (1..=2).for_each(|n| _ = project.offmatrix(&format!("run --shard {n}/2 --out s{n} --baseline s{n}")));
    let merge = || project.offmatrix("report s1 s2 --out night --baseline night --regressions-only");
    shards();
    merge().exits(0);
    project.write("bad", "");
    shards();
    merge().exits(1).prints("Newly failing");
    merge().exits(1).prints("Newly failing");
    project.offmatrix("run --resume s1").exits(1);
    project.offmatrix("run --shard 2/2 --out s2").exits(0);
    merge().exits(1).prints("Newly failing");
    shards();
    merge().exits(0).prints("Still failing");

    project.offmatrix("run --shard 1/2 --out t1 --baseline s1 --regressions-only").exits(0);
    project.offmatrix("report t1 s2 --out other").exits(1);
    project.offmatrix("run --resume other").exits(1);
}

#[test]
fn a_shard_that_is_outdated_or_was_less_strict_is_not_merged() {
    let project = Project::running("", "");
    run_shards(&project, "");
    project.offmatrix("run --shard 2/3 --out s2 --only typo=1").exits(2);
    project.offmatrix("report s1 s2 s3").exits(2).complains("s2 is outdated");
    project.shell("rm -r s2");
    project.offmatrix("run --shard 2/3 --out s2 --require-toolchain host").exits(0);
    project.offmatrix("report s1 s2 s3").exits(2).complains("the same --require-toolchain");
    run_shards(&project, "--require-toolchain host");
    project.offmatrix("report s1 s2 s3 --out whole").exits(0);

    project.offmatrix("run --out whole typo").exits(2);
    project.offmatrix("report whole").exits(0);
    project.offmatrix("run --resume whole").exits(2).complains("whole is outdated");

    project.run("--shard 1/1", 0);
    project.offmatrix("run typo").exits(2);
    project.offmatrix("report reports/latest").exits(0);
}
