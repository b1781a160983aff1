//! Each test starts a real, private cluster of two nodes with one core each.

use std::process::Command;

use rustix::process::Signal;

use crate::background::*;
use crate::support::*;

struct Cluster(tempfile::TempDir);

impl Cluster {
    fn start() -> Self {
        let cluster = Self(tempfile::tempdir().unwrap());
        cluster.script("start", &[]).exits(0);
        cluster
    }

    fn words(&self, action: &str) -> [String; 3] {
        [format!("{REPOSITORY}/scripts/test-cluster"), action.to_owned(), self.0.path().display().to_string()]
    }

    fn script(&self, action: &str, args: &[&str]) -> Ran {
        let [script, action, folder] = self.words(action);
        let mut command = Command::new(script);
        command.args([action, folder]).args(args).current_dir(self.0.path());
        Ran::of(command, "")
    }

    fn shell(&self, line: &str) -> String {
        self.script("exec", &["sh", "-ec", line]).exits(0).stdout
    }

    fn hosts(&self, project: Project) -> Project {
        project.launched_by(&self.words("exec").each_ref().map(String::as_str))
    }

    fn jobs(&self) -> String {
        self.shell("squeue --noheader --format=%j")
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.script("stop", &[]);
    }
}

/// Both tasks have ended their quick cell, and wait in their slow one.
fn halfway(project: &Project) -> Background {
    let mut run = project.start("run --slurm");
    run.until("both waited", || project.lines("waiting").len() == 2).until_it_says("pass             a/host/n=quick-1");
    run.until_it_says("pass             a/host/n=quick-2");
    run
}

fn two_tasks(cluster: &Cluster, rest: &str) -> Project {
    cluster.hosts(gated(2, &format!("[slurm]\ntasks = 2\n{rest}")))
}

#[test]
fn the_cluster_gives_the_same_verdicts_wherever_the_cells_are_built() {
    need!(Slurm, Clang);
    let cluster = Cluster::start();
    let rest = "axes.how = { right = {}, on-host.flags = '-DCLAUSE=if(0)', typo.flags = '-Dx=', absent.flags = '-DA' }
        expect.stdout = '42'\nexclude = { toolchain = 'host', how = 'absent' }
        [cases.b]\nmodel = 'openacc'\nmain = 'a.c'\nexpect.same_as.toolchain = 'host'\n[slurm]\ntasks = 3\npartition = 'test'\ntime = '0:10:00'\nbuild = 'here'";
    // None of these may change what happens.
    let project = cluster.hosts(Project::scaling(&[HOST, CPU].concat(), "openmp", rest));
    let project = project
        .env("SBATCH_WAIT", "1")
        .env("SBATCH_ARRAY_INX", "7")
        .env("SQUEUE_PARTITION", "none")
        .env("SQUEUE_STATES", "F");
    let expected = project.run("--no-cache", 1).outcomes();

    project.offmatrix("run --slurm").exits(1).complains("Submitted 6 cells in 3 tasks");
    let cells = project.cells();
    assert_eq!(cells.has("a/cpu/how=right", "pass", "1 launch").outcomes(), expected);
    let hosts: std::collections::BTreeSet<_> = cells.0.iter().filter_map(|cell| cell["host"].as_str()).collect();
    assert_eq!(hosts, ["n1", "n2"].into());
    assert_eq!(cluster.shell("squeue --noheader --states=all --format=%l,%P | sort -u"), "10:00,test\n");
    project.offmatrix("bundle --out a.bundle").exits(0);
    assert_eq!(project.run("--slurm --bundle a.bundle", 1).outcomes(), expected);

    project.replace("matrix.toml", "'here'", "'nodes'");
    project.offmatrix("run --slurm").exits(1).complains("Submitted 9 cells in 3 tasks");
    assert_eq!(project.cells().outcomes(), expected);
}

#[test]
fn the_nodes_may_have_compilers_that_the_submitter_lacks() {
    need!(Slurm);
    let cluster = Cluster::start();
    let rest = "[slurm]\nbuild = 'nodes'\nargs = ['--export=PATH={source_dir}/bin:/usr/bin']";
    let project = Project::new(&[HOST, "cc = 'node-gcc'\n[cases.a]\nmodel = 'none'\nmain = 'a.c'", rest])
        .file("a.c", c_program(""));
    let project = cluster.hosts(project.script("bin/node-gcc", "#!/bin/sh\nexec gcc \"$@\""));
    project.run("--slurm --require-toolchain host", 0).all(1, "pass");
    assert!(project.results()["toolchains"][0]["version"].is_string());
}

#[test]
fn a_cancelled_task_loses_no_finished_cell_and_resume_submits_only_the_rest() {
    need!(Slurm);
    let cluster = Cluster::start();
    let project = two_tasks(&cluster, "");
    let mut run = halfway(&project);
    cluster.shell("scancel 1_1; while [ $(squeue -h | wc -l) = 2 ]; do sleep 0.1; done");
    project.write("gate", "");
    run.end().exits(3).complains("Slurm job 1: ");
    let cells = project.cells();
    cells.has("a/host/n=slow-1", "error", "Slurm task 1_1 ended first: CANCELLED");
    cells.has("a/host/n=quick-1", "pass", "").has("a/host/n=slow-2", "pass", "");

    project.offmatrix("run --resume reports/latest").exits(0).complains("Submitted 1 cell in 1 task");
    project.cells().all(4, "pass");
    assert_eq!(["quick-1", "quick-2", "slow-1", "slow-2"].map(|name| starts_of(&project, name)), [1, 1, 2, 1]);
}

#[test]
fn a_lost_node_and_a_time_limit_are_given_as_the_reasons() {
    need!(Slurm);
    let cluster = Cluster::start();
    let project = two_tasks(&cluster, "time = '10m'");
    let mut run = halfway(&project);
    cluster.shell("scontrol update NodeName=$(squeue -h -j 1_1 -o %N) State=DOWN Reason=test; scontrol update JobId=1_2 EndTime=now+5");
    run.end().exits(3);
    project.cells().has("a/host/n=slow-1", "error", "NODE_FAIL").has("a/host/n=slow-2", "error", "TIMEOUT (TimeLimit)");

    project.replace("matrix.toml", "time = '10m'", "time = '1h'");
    project.write("gate", "");
    project.run("--resume reports/latest", 0).all(4, "pass");
}

#[test]
fn ctrl_c_cancels_this_runs_tasks_and_no_others() {
    need!(Slurm);
    let cluster = Cluster::start();
    cluster.shell("sbatch --job-name=other --wrap 'sleep 600'");
    let project = two_tasks(&cluster, "");
    let mut run = project.start("run --slurm");
    run.until_it_says("1 task running").until_it_says("1 task pending (").until_it_says("pass ");
    run.until("one waited", || !project.lines("waiting").is_empty()).signal(Signal::INT).end().exits(130);
    project.cells().has("a/host/n=quick-1", "pass", "").has("a/host/n=quick-2", "error", "the run was interrupted");
    wait_until("only the other job was left", || cluster.jobs() == "other\n");
}

#[test]
fn the_tasks_outlive_a_killed_submitter_and_resume_collects_them() {
    need!(Slurm);
    let cluster = Cluster::start();
    let project = two_tasks(&cluster, "");
    halfway(&project).signal(Signal::KILL).end();
    project.offmatrix("clean").exits(0);
    let mut run = project.start("run --resume reports/latest");
    run.until_it_says("2 tasks running");
    project.write("gate", "");
    assert!(!run.end().exits(0).stderr.contains("Submitted"));
    project.cells().all(4, "pass");
    assert_eq!(project.lines("started").len(), 4);
}

#[test]
fn a_node_without_the_compiler_is_noticed_even_after_a_kill_of_the_submitter() {
    need!(Slurm);
    let cluster = Cluster::start();
    let project = two_tasks(&cluster, "build = 'nodes'\nargs = '--hold'").file("gate", "");
    let project = project.script("cc", "#!/bin/sh\nexec gcc \"$@\"");
    project.replace("matrix.toml", HOST, &format!("{HOST}cc = './cc'"));
    let mut run = project.start("run --slurm");
    run.until_it_says("pending (JobHeldUser)");
    cluster.shell("scontrol release 1_1");
    run.until_it_says("[2/").signal(Signal::KILL).end();
    project.shell("mv cc away");
    cluster.shell("scontrol release 1_2");
    wait_until("both tasks had ended", || cluster.jobs().is_empty());
    project.shell("mv away cc");
    project.run("--resume reports/latest", 3).has("a/host/n=slow-2", "error", "has other compilers");
}

#[test]
fn a_reference_whose_log_is_gone_is_submitted_again() {
    need!(Slurm);
    let cluster = Cluster::start();
    let project = cluster.hosts(gated(1, "expect.same_as.n = 'quick-1'"));
    let mut run = project.start("run --slurm");
    run.until_it_says("pass ").until("it waited", || !project.lines("waiting").is_empty()).signal(Signal::INT).end();
    project.shell("rm -r reports/latest/logs; touch gate");
    project.run("--resume reports/latest", 1).has("a/host/n=slow-1", "fail output", "differs from that of");
}

#[test]
fn a_query_that_fails_changes_nothing_and_a_refusal_is_quoted() {
    need!(Slurm);
    let cluster = Cluster::start();
    let project = two_tasks(&cluster, "partition = 'absent'")
        .file("gate", "")
        .script("bin/squeue", "#!/bin/sh\necho 'Socket timed out' >&2; exit 1");
    let project = project.with_own_programs();
    project.run("--slurm", 3).all(4, "error").has("a/host/n=quick-1", "error", "invalid partition specified: absent");
    project.replace("matrix.toml", "'absent'", "'test'");
    project
        .offmatrix("run --resume reports/latest")
        .exits(0)
        .complains("squeue failed, and will be asked again: Socket timed out");
}

#[test]
fn one_answer_that_lists_nothing_does_not_abandon_the_job() {
    need!(Slurm);
    let cluster = Cluster::start();
    let forgetful = "#!/bin/sh\necho >>queries; [ $(wc -l <queries) = 4 ] || exec /usr/bin/squeue \"$@\"";
    let project = two_tasks(&cluster, "").script("bin/squeue", forgetful);
    let project = project.with_own_programs();
    let mut run = project.start("run --slurm");
    run.until("it had asked again", || project.lines("queries").len() > 4);
    project.write("gate", "");
    run.end().exits(0);
}

#[test]
fn a_matrix_that_changes_while_the_job_waits_is_an_error() {
    need!(Slurm);
    let cluster = Cluster::start();
    let project = cluster.hosts(Project::running("", "[slurm]\nbuild = 'nodes'\nargs = '--hold'"));
    let mut run = project.start("run --slurm");
    run.until_it_says("pending (JobHeldUser)");
    project.write("a.c", c_program("puts(\"new\");"));
    cluster.shell("scontrol release 1");
    run.end().exits(3);
    project.cells().has("a/host", "error", "FAILED").has("a/host", "error", "not the one that was submitted: a source");
}

#[test]
fn without_slurm_nothing_is_built() {
    let project = Project::running("", "").env("PATH", "/nowhere");
    project.offmatrix("run --slurm").exits(3).complains("sbatch was not found");
    assert!(!project.path("reports").exists());
}
