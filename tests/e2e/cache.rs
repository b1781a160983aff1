//! A stale hit would be a false pass. Each test changes one input, and expects the program to change.

use std::process::Stdio;

use crate::support::*;

const PRINTS_VALUE: &str = "#include <value.h>\nprintf(\"%d\", VALUE);";

/// What the only cell's program printed, and whether its whole build was reused.
#[track_caller]
fn result(project: &Project, args: &str) -> (String, bool) {
    let cell = project.run(args, 0).0.remove(0);
    (
        cell["steps"].as_array().unwrap().last().unwrap()["stdout"]["text"].as_str().unwrap().trim().to_owned(),
        cell["cached"] == true,
    )
}

/// The program prints 1 and is reused, until `change` makes it print 2 for the reason that `show` gives.
#[track_caller]
fn assert_rebuilds(project: Project, reason: &str, change: impl FnOnce(Project) -> Project) {
    assert_eq!(result(&project, ""), ("1".into(), false));
    assert_eq!(result(&project, ""), ("1".into(), true), "{}", project.offmatrix("show a/").stdout);
    let project = change(project);
    assert_eq!(result(&project, ""), ("2".into(), false));
    project.offmatrix("show a/").prints(reason);
}

fn with_header(rest: &str) -> Project {
    Project::running(PRINTS_VALUE, rest).file("late/value.h", "#define VALUE 1").file("early/.keep", "")
}

fn wrapped(wrapper: &str) -> Project {
    let toolchain = "[toolchains.t]\nfamily = 'gcc'\ntarget = 'host'\ncc = 'bin/gcc'";
    let project = Project::new(&[toolchain, "[cases.a]\nmodel = 'none'\nmain = 'a.c'"])
        .file("a.c", c_program(r#"printf("%d", VALUE);"#));
    project.script("bin/gcc", wrapper)
}

/// A compiler in C that adds the `flag` which `body` chooses. Its helper `libflag.so` gives `-DVALUE=1`.
fn compiled_wrapper(link_flags: &str, body: &str) -> Project {
    let source = format!(
        r#"void *dlopen(char *, int), *dlsym(void *, char *); int dlclose(void *); {body}
        char *words[99] = {{"gcc", flag}}; memcpy(words + 2, argv + 1, argc * sizeof *argv); execvp("gcc", words);"#
    );
    let project = wrapped("").file("wrapper.c", c_program(&source)).file("flag.c", "char *value() { return FLAG; }");
    project.shell(&format!("mkdir early late; {}; gcc wrapper.c -o bin/gcc {link_flags}", flag_library("late", 1)));
    project
}

fn flag_library(folder: &str, value: u8) -> String {
    format!("gcc -shared -fPIC flag.c '-DFLAG=\"-DVALUE={value}\"' -o {folder}/libflag.so")
}

#[test]
fn a_compilers_plugin_is_an_input_and_so_is_a_library_that_its_rpath_would_find_first() {
    let rpath = r#"-Wl,-rpath,"$PWD/early:$PWD/late""#;
    let plugin = r#"void *plugin = dlopen("libflag.so", 1);
        char *flag = strdup(((char *(*)())dlsym(plugin, "value"))()); dlclose(plugin);"#;
    for (project, folder, reason) in [
        (compiled_wrapper(&format!("{rpath} -ldl"), plugin), "late", "late/libflag.so changed"),
        (
            compiled_wrapper(&format!("{rpath} -Llate -lflag"), "char *value(), *flag = value();"),
            "early",
            "libflag.so is new",
        ),
    ] {
        assert_rebuilds(project, reason, |project| {
            project.shell(&flag_library(folder, 2));
            project
        });
    }
}

#[test]
fn a_first_run_keeps_its_builds_where_files_are_stamped_coarsely() {
    need!(Namespaces);
    let project = Project::running("", "");
    // Unlike the usual file systems, ramfs has coarse times on every kernel.
    let script = r#"mkdir disk; mount -t ramfs none disk
        for n in $(seq 12); do mkdir disk/$n; cp a.c matrix.toml disk/$n; "$0" run -m disk/$n; "$0" run -m disk/$n; done >/dev/null
        grep -l '"cached": true' disk/*/reports/latest/results.json | wc -l"#;
    assert_eq!(project.with_own_mounts(script).exits(0).stdout.trim(), "12");
}

#[test]
fn a_compiler_with_a_sanitizer_still_starts() {
    // GCC 12's runtime crashes at random where the kernel spreads addresses widely.
    let project = compiled_wrapper("-fsanitize=address", r#"char *flag = "-DVALUE=1";"#);
    let can_fix_addresses = std::process::Command::new("setarch").args(["-R", "true"]).output();
    let launcher: &[&str] =
        if can_fix_addresses.is_ok_and(|ran| ran.status.success()) { &["setarch", "-R"] } else { &[] };
    assert_eq!(result(&project.launched_by(launcher), "").0, "1");
}

#[test]
fn a_variable_that_a_wrappers_own_files_name_is_an_input() {
    let project = wrapped("#!/bin/sh\n. \"${0%/*}/site.conf\"\nexec gcc $FLAGS \"$@\"\n");
    let project = project.file("bin/site.conf", "FLAGS=-DVALUE=$((level + 1))");
    assert_rebuilds(project, "the variable level changed", |project| {
        let project = project.env("NIGHTLY_NUMBER", "7");
        assert!(result(&project, "").1);
        project.env("level", "1")
    });
}

#[test]
fn a_link_that_is_switched_or_a_folder_that_is_removed_during_a_compile_is_noticed() {
    for change in ["ln -sfn two now", "rm -r one"] {
        let project = wrapped(&format!(
            "#!/bin/sh\nroot=${{0%/*}}/..\ngcc -I\"$root/now/a\" -I\"$root/two/a\" -include v.h \"$@\" || exit
            case \" $*\" in *' -c '*) cd \"$root\"; {change} || true;; esac\n"
        ));
        let project = project.file("one/a/v.h", "#define VALUE 1").file("two/a/v.h", "#define VALUE 2");
        project.shell("ln -s one now");
        assert_eq!([result(&project, "").0, result(&project, "").0], ["1", "2"], "{change}");
    }
}

#[test]
fn a_header_is_known_by_its_content_and_not_its_time() {
    assert_rebuilds(with_header("include_dirs = 'late'"), "late/value.h changed", |project| {
        project.shell("cp -p late/value.h old; echo -n '#define VALUE 2' >late/value.h; touch -r old late/value.h");
        project
    });
}

#[test]
fn a_new_header_that_shadows_an_old_one_is_noticed() {
    assert_rebuilds(with_header("include_dirs = ['early', 'late']"), "early/value.h is new", |project| {
        project.file("early/value.h", "#define VALUE 2")
    });
}

#[test]
fn cpath_and_its_kin_are_inputs_and_other_variables_are_not() {
    for name in ["CPATH", "C_INCLUDE_PATH"] {
        let project = with_header("").file("early/value.h", "#define VALUE 2");
        let (late, early) = (project.path("late"), project.path("early"));
        assert_rebuilds(project.env(name, late), &format!("the variable {name} changed"), |project| {
            project.env(name, early)
        });
    }
    let project = with_header("include_dirs = 'late'");
    result(&project, "");
    assert!(result(&project.env("GITHUB_RUN_ID", "2"), "").1);
}

#[test]
fn the_compiler_its_helpers_and_a_wrappers_variables_are_inputs() {
    let gcc = |flags: &str| format!("#!/bin/sh\nexec gcc {flags} \"$@\"\n");
    assert_rebuilds(wrapped(&gcc("-DVALUE=1")), "bin/gcc changed", |project| {
        project.script("bin/gcc", &gcc("-DVALUE=2"))
    });
    assert_rebuilds(wrapped(&gcc("-DVALUE=$level")).env("level", "1"), "the variable level changed", |project| {
        project.env("level", "2")
    });

    let cc1 = |value: u8| format!("#!/bin/sh\nexec \"$(gcc -print-prog-name=cc1)\" -DVALUE={value} \"$@\"\n");
    let project = wrapped(&gcc("-B\"${0%/*}/\"")).script("bin/cc1", &cc1(1));
    assert_rebuilds(project, "bin/cc1 changed", |project| project.script("bin/cc1", &cc1(2)));
}

#[test]
fn a_link_to_another_installation_with_the_same_driver_is_noticed() {
    let driver = "#!/bin/sh\nhome=$(realpath \"$0\")\nexec gcc @\"${home%/*}/flags\" \"$@\"\n";
    let project = wrapped("")
        .script("1/gcc", driver)
        .file("1/flags", "-DVALUE=1")
        .script("2/gcc", driver)
        .file("2/flags", "-DVALUE=2");
    project.shell("rm -r bin; ln -s 1 bin");
    assert_rebuilds(project, "changed", |project| {
        project.shell("ln -sfn 2 bin");
        project
    });
}

#[test]
fn libraries_found_by_l_are_inputs_and_so_is_one_that_would_be_found_first() {
    let archive = |project: &Project, folder: &str, value: u8| {
        project.shell(&format!(
            "mkdir -p early late; echo 'int v = {value};' | gcc -xc -c - -o v.o; ar rcs {folder}/libv.a v.o"
        ));
    };
    for (folder, reason) in [("late", "late/libv.a changed"), ("early", "early/libv.a is new")] {
        let project = Project::running(
            r#"extern int v; printf("%d", v);"#,
            "link_flags = ['-L{source_dir}/early', '-L{source_dir}/late', '-lv']",
        );
        archive(&project, "late", 1);
        assert_rebuilds(project, reason, |project| {
            archive(&project, folder, 2);
            project
        });
    }
}

#[test]
fn fortran_includes_and_modules_are_inputs_and_a_stale_module_is_not_read() {
    need!(Gfortran);
    let project = Project::new(&[HOST, "[cases.a]\nmodel = 'none'\nmain = ['m.f90', 'a.f90']"])
        .file("m.f90", "module m\ninclude 'value.inc'\nend module")
        .file("value.inc", "integer, parameter :: value = 1")
        .file("a.f90", "program a\nuse m\nprint *, value\nend program");
    project.shell("mkdir old; echo 'module m; integer, parameter :: value = 9; end module' >old/m.f90; gfortran -c old/m.f90 -o old/m.o",
    );
    assert_rebuilds(project, "m.mod changed", |project| project.file("value.inc", "integer, parameter :: value = 2"));
}

#[test]
fn nvccs_host_compiler_is_an_input() {
    need!(Nvcc);
    let toolchain =
        "[toolchains.t]\nfamily = 'nvcc'\ntarget = 'nvidia'\ncxx = 'bin/g++'\nrun = 'always'\ntrace = 'none'";
    let host = |value: u8| format!("#!/bin/sh\nexec g++ -DVALUE={value} \"$@\"\n");
    let project = Project::new(&[toolchain, "[cases.a]\nmodel = 'none'\nmain = 'a.cu'"])
        .file("a.cu", c_program(r#"printf("%d", VALUE);"#));
    assert_rebuilds(project.script("bin/g++", &host(1)), "bin/g++ changed", |project| {
        project.script("bin/g++", &host(2))
    });
}

#[test]
fn clangs_headers_are_watched_too() {
    need!(Clang);
    let project = with_header("include_dirs = ['early', 'late']");
    project.replace("matrix.toml", "'gcc'", "'llvm'");
    assert_rebuilds(project, "early/value.h is new", |project| project.file("early/value.h", "#define VALUE 2"));
}

#[test]
fn what_cannot_be_watched_is_always_rebuilt() {
    let unwatched = wrapped("#!/bin/sh\nexec env -u LD_PRELOAD gcc -DVALUE=1 \"$@\"\n");
    for (project, reason) in [
        (unwatched, "cannot be watched"),
        (compiled_wrapper("-static", r#"char *flag = "-DVALUE=1";"#), "cannot be watched"),
        (Project::running(r#"printf("%.0s1", T);"#, "flags = '-DT=__TIME__'"), "uses the date or time"),
        (Project::running(r#"printf("1");"#, "flags = '--coverage'"), "ties the product to its folder"),
        (Project::running(r#"printf("%.0s1", __TIME__);"#, ""), "uses the date or time"),
    ] {
        (0..2).for_each(|_| assert_eq!(result(&project, ""), ("1".into(), false)));
        project.offmatrix("show a/").prints(reason);
    }
}

#[test]
fn a_source_that_changes_during_its_compile_is_not_kept() {
    let project = wrapped(
        "#!/bin/sh\ngcc -DVALUE=1 \"$@\" && case \" $*\" in *' -c '*) sed -i s/VALUE/2/ \"${0%/*}/../a.c\";; esac\n",
    );
    assert_eq!(result(&project, "").0, "1");
    assert_eq!(result(&project, "").0, "2");
}

#[test]
fn a_fresh_checkout_hits_but_programs_always_run_again() {
    let project = Project::running(r#"return access(argv[1], F_OK) == 0;"#, "args = ['{source_dir}/broken']");
    project.run("", 0);
    project.shell("cp a.c copy; mv copy a.c; touch broken");
    project.offmatrix("run").exits(1).prints("(1 build reused)");
    project.offmatrix("show a/host").prints("reused from the cache");
    assert_eq!(project.run("--no-cache", 1).get("a/host")["cached"], false);
}

#[test]
fn only_a_known_failure_is_kept() {
    let project = Project::running("nonsense", "");
    (0..2).for_each(|_| assert_eq!(project.run("", 1).get("a/host")["cached"], false));
    project.write(
        "matrix.toml",
        project.read("matrix.toml") + "known = { stage = 'compile', matches = 'nonsense', reason = 'r' }",
    );
    project.run("", 0);
    assert_eq!(project.run("", 0).has("a/host", "xfail compile", "nonsense").get("a/host")["cached"], true);
    project.write("a.c", c_program(""));
    project.run("", 1).has("a/host", "xpass compile", "");
}

#[test]
fn damage_is_rebuilt() {
    let project = with_header("include_dirs = 'late'");
    result(&project, "");
    for damage in [
        r#"truncate -s +1 "$1"/*/main"#,
        r#"truncate -s 99 "$1"/*/.manifest"#,
        r#"rm "$1"/*/a.o"#,
        r#"chmod -x "$1"/*/main"#,
    ] {
        project.shell(&format!("set -- .offmatrix/cache-1; {damage}"));
        assert_eq!(result(&project, ""), ("1".into(), false), "{damage}");
        project.offmatrix("show a/").prints("damaged");
        assert!(result(&project, "").1);
    }
}

#[test]
fn runs_that_overlap_or_are_killed_leave_a_sound_cache() {
    let values = (0..12).map(|n| format!("axes.n.v{n}.flags = '-DN={n}'\n"));
    let rules = (0..12).map(|n| format!("[[adjust]]\nwhen.n = 'v{n}'\nexpect.stdout = '{n}'\n"));
    let project = Project::running(r#"printf("%d", N);"#, &values.chain(rules).collect::<String>());
    let start = |out: &str| {
        project.command(&format!("run --out {out}")).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
    };

    let mut killed = start("killed");
    while project.path(".offmatrix/cache-1").read_dir().map_or(0, Iterator::count) < 4
        && killed.try_wait().unwrap().is_none()
    {
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    killed.kill().unwrap();
    killed.wait().unwrap();
    let both = [start("one"), start("two")];
    assert_eq!(both.map(|mut run| run.wait().unwrap().code()), [Some(0), Some(0)]);
    assert!(project.run("", 0).all(12, "pass").0.iter().all(|cell| cell["cached"] == true));
}

#[test]
fn the_cache_keeps_to_its_size_and_clean_removes_only_what_is_ours() {
    let axes: String = (0..8).map(|n| format!("axes.n.v{n}.flags = '-DN={n}'\n")).collect();
    let project = Project::running("", &format!("{axes}[run]\ncache_size = '100 kB'"))
        .file(".offmatrix/cache-1/notes/mine", "mine");
    project.run("", 0);
    let files = || {
        glob::glob(&format!("{}/**/*", project.path(".offmatrix/cache-1").display()))
            .unwrap()
            .map(Result::unwrap)
            .filter(|path| path.is_file())
    };
    assert!((20_000..=100_004).contains(&files().map(|path| path.metadata().unwrap().len()).sum::<u64>()));
    project.offmatrix("clean").exits(0);
    assert_eq!(files().collect::<Vec<_>>(), [project.path(".offmatrix/cache-1/notes/mine")]);
    assert!(project.path("reports/latest/results.json").exists());
}

#[test]
fn a_probe_is_asked_again_only_when_the_compiler_changes() {
    let claiming = |version| {
        format!(
            "#!/bin/sh\n[ \"$1\" != --version ] || {{ echo >>\"$0.log\"; exec echo 'gcc (T) {version}'; }}\nexec gcc -DVALUE=1 \"$@\"\n"
        )
    };
    let project = wrapped(&claiming("30.1"));
    (0..2).for_each(|_| _ = project.run("", 0));
    assert_eq!(project.read("bin/gcc.log"), "\n");
    let project = project.script("bin/gcc", &claiming("31.1"));
    project.run("", 0);
    assert_eq!(project.results()["toolchains"][0]["version"], "31.1");
}
