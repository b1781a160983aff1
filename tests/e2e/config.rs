use crate::support::*;

#[test]
fn all_errors_are_shown_at_once_before_anything_is_built() {
    let matrix = r#"include = "more.toml"
[run]
timeout = "soon"

[toolchains.t]
family = "gxx"
target = "host"

[axes]
link = ["static", "sharde"]
"#;
    let more = "[cases.a]\nmodel = 'none'\nmain = ['absent.c']\nexpect.stdot = '1'\nexclude = [{ toolchian = 't' }]\n";
    let project = Project::new(&[matrix]).file("more.toml", more);
    insta::assert_snapshot!(project.offmatrix("run").exits(2).stderr.replace(project.path("").to_str().unwrap(), ""));
    assert!(!project.path(".offmatrix").exists() && !project.path("reports").exists());
}

#[test]
fn each_mistake_is_named_with_its_line() {
    for (rest, message) in [
        ("expect.launches = 'many'", "not a count"),
        ("expect.exit = 256", "use 0 to 255"),
        ("expect.tolerance = -1", "out of range"),
        ("expect.tolerance = nan", "out of range"),
        ("expect.stdout_matches = '('", "not a regular expression: unclosed group"),
        ("expect.stdout_file = 'absent.txt'", "does not exist"),
        ("expect.events.'uplaod x' = 1", "did you mean `upload`?"),
        ("expect.same_as.toolchain = 'hots'", "did you mean `host`?"),
        ("flags = ['-O2 -g']", "give each flag a string of its own"),
        ("flags = 3", "write a list"),
        ("include_dirs = 'nowhere'", "the folder `nowhere` does not exist"),
        ("timeout = 0", "more than zero"),
        ("library = 'matrix.toml'", "language of `matrix.toml` is not known"),
        ("libraries.x = { sources = 'a.c', needs = 'x' }", "in a cycle"),
        ("axes.lnk = ['shared']", "did you mean `link`?"),
        ("axes.family.x = {}", "cannot name an axis"),
        ("known = { stage = 'run', matches = 'x' }", "lacks the key `reason`"),
        ("known = { stage = 'run', matches = '', reason = 'r' }", "would accept any failure"),
        ("exclude = [{}]", "would exclude every cell"),
        ("[cases.'../b']\nmodel = 'none'\nmain = 'a.c'", "cannot be a name"),
        ("[cases.b]\nmain = 'a.c'", "add `model`"),
        ("[cases.b]\nmodel = 'none'", "exactly one of `main`, `each` and `build`"),
        ("[toolchains.b]\nfamily = 'nvcc'", "lacks the key `target`"),
        ("toolchains = oops", "not valid TOML"),
    ] {
        Project::running("", rest).offmatrix("run").exits(2).complains(message).complains("matrix.toml:8:");
    }
}

#[test]
fn includes_are_relative_to_their_own_file_and_checked() {
    let project = Project::new(&["include = ['suite/all.toml', 'suite/*/case.toml']", HOST])
        .file("suite/all.toml", "include = '*/case.toml'")
        .file("suite/one/case.toml", "[cases.one]\nmodel = 'none'\nmain = 'one.c'")
        .file("suite/one/one.c", c_program(""));
    project.run("", 0).all(1, "pass");

    project.write("suite/two/case.toml", "[cases.one]\nmodel = 'none'\nmain = '../one/one.c'");
    project.offmatrix("list").exits(2).complains("defined twice").complains("suite/one/case.toml:1");
    project.write("suite/two/case.toml", "include = '../all.toml'");
    project.offmatrix("list").exits(2).complains("cycle");
    project.write("suite/two/case.toml", "include = 'none/*.toml'");
    project.offmatrix("list").exits(2).complains("no file matches");
}

#[test]
fn informal_spellings_mean_the_same() {
    let matrix = "\u{feff}[run]\r\ntimeout = '2 min'\r\nbuild_timeout = 30\r\n[toolchains.t]\r\nfamily = 'GCC'\r\ntarget = 'Host'\r\n\
        flags = '-O2 -DTEXT=\\\"hi\\\"'\r\n[cases.a]\r\nmodel = 'None'\r\nmain = 'a b.c'\r\nexpect.stdout = '''\r\nhi\r\n'''";
    Project::new(&[matrix]).file("a b.c", c_program("puts(TEXT);")).run("", 0).has("a/t", "pass", "");
}

#[test]
fn a_matrix_that_is_absent_empty_or_enormous_is_refused() {
    Project::empty().offmatrix("run -m absent.toml").exits(2).complains("cannot read absent.toml");
    Project::new(&[HOST]).offmatrix("run").exits(2).complains("defines no cases");
    let axes: String = (0..70).map(|n| format!("axes.x{n} = {{ a = {{}}, b = {{}} }}\n")).collect();
    Project::running("", &axes).offmatrix("list").exits(2).complains("more than 1,000,000 cells");
}

#[test]
fn a_file_or_a_chain_of_includes_past_its_limit_is_refused() {
    Project::new(&[&"# padding\n".repeat(1_700_000)]).offmatrix("list").exits(2).complains("limit of 16 MiB");
    let chain = (0..40).fold(Project::new(&["include = '0.toml'"]), |project, n| {
        project.file(&format!("{n}.toml"), format!("include = '{}.toml'", n + 1))
    });
    chain.offmatrix("list").exits(2).complains("more than 32 deep");
}

#[test]
fn a_name_that_could_lead_out_of_a_folder_is_refused() {
    for table in [
        "[cases.'../b']\nmodel = 'none'\nmain = 'a.c'",
        "[axes.x]\n'..' = {}",
        "[toolchains.'/t']\nfamily = 'gcc'\ntarget = 'host'",
    ] {
        Project::running("", table).offmatrix("run").exits(2).complains("cannot be a name");
    }
}

#[test]
fn an_expected_file_means_the_same_however_it_was_saved() {
    let project = Project::running(r#"puts("é 1"); puts("two");"#, "expect.stdout_file = 'résultat attendu.txt'");
    for text in ["é 1\ntwo\n", "é 1\r\ntwo\r\n", "\u{feff}é 1\ntwo"] {
        project.write("résultat attendu.txt", text);
        project.run("", 0).all(1, "pass");
    }
}

#[test]
fn a_known_rule_that_selects_no_cell_is_reported() {
    let rule = |when: &str| {
        format!("[[known]]\nwhen = {{ {when} }}\nstage = 'run'\nmatches = 'x'\nreason = 'r'\nstrict = false\n")
    };
    let absent = "[toolchains.absent]\nfamily = 'nvhpc'\ntarget = 'host'\ncc = 'no-such-nvc'\n";
    let rules =
        ["family = 'gcc'", "link = 'shared'", "family = 'gcc', version = '<3'", "family = 'nvhpc', version = '<3'"];
    let project = Project::running("", &(rules.map(rule).concat() + absent));
    let note = "No cell of this matrix is selected by 2 known rules: matrix.toml:14, matrix.toml:20";
    project.offmatrix("list").exits(0).complains(note);
    project.offmatrix("run").exits(0).prints(note);
    assert!(!project.offmatrix("list --only toolchain=absent").stderr.contains("known rule"));

    let foreign = Project::running("", &["family = 'llvm'", "target = 'amd'"].map(rule).concat());
    foreign.offmatrix("list").complains("by 2 known rules for other toolchains than it has: matrix.toml:8, …");
}

#[test]
fn a_glob_survives_odd_neighbours_and_reports_a_broken_link() {
    let project =
        Project::new(&[HOST, "[cases.t]\nmodel = 'none'\neach = './t/*.c'"]).file("t/a.c", "").file("t/.hidden.c", "");
    project.shell(r#"touch "t/$(printf 'caf\351').txt""#);
    assert_eq!(project.offmatrix("list").exits(0).stdout, "t/a/host\n");
    project.shell("ln -s gone.c t/b.c");
    project.offmatrix("list").exits(2).complains("b.c, which is a broken link");
}
