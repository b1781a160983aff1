//! Full disks, closed pipes, other people's files, and secrets.

use crate::support::*;

#[test]
fn a_full_disk_is_a_clear_error_wherever_it_strikes_and_the_earlier_run_stays() {
    need!(Namespaces);
    let project = Project::running(
        r#"for (int n = 0; n < 3000; n++) printf("%d\n", n);"#,
        "axes.n = { a = {}, b.flags = '-O1' }",
    );
    let script = r#"mkdir reports .offmatrix; mount -t tmpfs -o size=1m none "$1"; cd "$1"; disk=$PWD; cd ..
        "$0" run >/dev/null 2>&1 || exit 9; first=$(readlink -f reports/latest); before=$(cat "$first"/*.* | cksum)
        for room in 0 4 8 16 24 40 56; do
            cat /dev/zero >"$disk/filler" 2>/dev/null; truncate -s -${room}K "$disk/filler"
            "$0" run --no-cache 2>&1; echo "status $?"
        done
        [ "$before" = "$(cat "$first"/*.* | cksum)" ]"#;
    for folder in ["reports", ".offmatrix"] {
        let text = project.with_own_mounts(&format!("set {folder}; {script}")).exits(0).stdout;
        assert!(text.contains("status 3"), "{text}");
        for run in text.split_inclusive("\nstatus ").zip(text.split("\nstatus ").skip(1)) {
            let is_clear = run.0.contains("No space left") || run.0.contains("out of disk space");
            assert!(run.1.starts_with('0') || run.1.starts_with('3') && is_clear, "{}{}", run.0, &run.1[..1]);
        }
    }
}

#[test]
fn a_folder_that_cannot_be_written_is_named_with_the_way_out() {
    let project = Project::running("", "");
    project.offmatrix("run --out /proc/run").exits(2).complains("cannot write in /proc/run");
    project.offmatrix("run --work-dir /proc/work").exits(3).complains("name another with --work-dir");
    project.offmatrix("bundle --out /proc/x/a.bundle").exits(2).complains("cannot make /proc/x");
    project.file("reports", "a file").offmatrix("run").exits(3).complains("name another with --out");
}

#[test]
fn a_reader_that_has_gone_costs_neither_the_reports_nor_the_status() {
    let project = Project::running("return 1;", "");
    for (args, status) in [("run", 1), ("list --commands", 0), ("show a/host", 0), ("schema", 0), ("--help", 0)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ended = project.command(args).stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap();
        assert_eq!(ended.code(), Some(status), "{args}");
    }
    project.cells().all(1, "fail run");
}

#[test]
fn nothing_that_offmatrix_did_not_write_is_removed_or_overwritten() {
    let theirs = [
        "out/notes.txt",
        "work/run-1/data",
        "work/cache-1/notes",
        "work/steps/1/a.o",
        "a.bundle",
        "theirs/results.json",
        "logs/logs/x",
    ];
    let project = theirs.iter().fold(Project::running("", ""), |project, name| project.file(name, "mine"));
    project.offmatrix("run --out out --work-dir work").exits(0);
    project.write("out/logs/build.stdout", "mine");
    project.offmatrix("run --out out --work-dir work").exits(0);
    project.offmatrix("report out --out theirs").exits(2).complains("did not write");
    project.write("theirs/copy.json", project.read("out/results.json"));
    project.offmatrix("report theirs/copy.json").exits(2).complains("report --out DIR");
    project.offmatrix("run --out logs").exits(2).complains("did not write");
    project.offmatrix("bundle --out a.bundle").exits(2).complains("is no bundle");
    for folder in ["work", "out", "."] {
        project.offmatrix(&format!("clean --work-dir {folder}")).exits(0);
    }
    assert!(theirs.iter().chain(&["out/logs/build.stdout"]).all(|name| project.read(name) == "mine"));
    assert_eq!(project.path("work").read_dir().unwrap().count(), 3);
    project.offmatrix("show a/host --run out").exits(0);
}

#[test]
fn no_secret_of_the_environment_is_stored_even_if_a_command_prints_it() {
    need!(Python);
    const SECRET: &str = "hunter2-0123456789-hunter2";
    let cases = "cc = './cc'\n[cases.a]\nmodel = 'none'\nmain = 'a.c'\nexpect = { stdout = 'calm', stderr_forbids = 'hunter2-0' }
        [cases.script]\nmodel = 'none'\nmain = 'main.py'";
    let body = r#"printf("%85s%s\n", "", getenv("DEPLOY_TOKEN")); for (int n = 0; n < 999; n++) fprintf(stderr, "error %s\n", getenv("DEPLOY_TOKEN"));"#;
    let project = Project::new(&[HOST, cases]).file("a.c", c_program(body)).file("main.py", "");
    let project = project.script("cc", "#!/bin/sh\necho \"using $DEPLOY_TOKEN\" >&2; exec gcc \"$@\"");
    let project = project.env("DEPLOY_TOKEN", SECRET).env("PLAIN", "hunter2-plain").env("PYTHONPATH", "/hunter2");
    let ran = project.offmatrix("run --out kept/run").exits(1).prints("holds what is forbidden: error ***");
    project.write("kept/terminal", ran.stdout + &ran.stderr);
    project.offmatrix("repro a/host --run kept/run --out kept/repro").exits(0);
    project.offmatrix("bundle --out a.bundle").exits(0);
    project.write("kept/bundle", zstd::decode_all(std::fs::File::open(project.path("a.bundle")).unwrap()).unwrap());
    for file in glob::glob(project.path("kept/**/*").to_str().unwrap()).unwrap().flatten().filter(|path| path.is_file())
    {
        let text = String::from_utf8_lossy(&std::fs::read(&file).unwrap()).replace("hunter2-0\"", "");
        assert!(!text.contains("hunter2"), "{}", file.display());
    }

    let project = project.script("cc", "#!/bin/sh\nexec gcc \"-Wl,-rpath,$DEPLOY_TOKEN\" \"$@\"");
    project.offmatrix("bundle --out b.bundle").exits(3).complains("holds the value of DEPLOY_TOKEN");
    assert!(!project.path("b.bundle").exists());
}

#[test]
fn no_large_part_of_a_secret_is_stored_where_it_was_cut_or_taken_for_a_path() {
    let body = r#"const char *secret = getenv("CLOUD_SECRET"); printf("%1004s%s%9999s%s%65516s", "", secret, "", secret, "");
        fprintf(stderr, "error: %s\n", secret); return 1;"#;
    let project = Project::running(body, "[run]\noutput_limit = 1024");
    let project = project.env("CLOUD_SECRET", "/Z@0Z@1Z@2/Z@3Z@4Z@5Z@6Z@7Z@8");
    project.run("", 1).has("a/host", "fail run", "error: ***");
    project.shell("! grep -r Z@ reports");
}
