use std::io::Read;

use serde_json::{Value, json};

use crate::support::*;

type Entries = Vec<(String, Vec<u8>)>;

/// Bundles the project, and moves the bundle to an empty folder.
fn shipped(project: &Project, args: &str) -> Project {
    project.offmatrix(&format!("bundle --out a.bundle {args}")).exits(0);
    Project::empty().file("a.bundle", std::fs::read(project.path("a.bundle")).unwrap())
}

fn entries(project: &Project) -> Entries {
    let mut archive =
        tar::Archive::new(zstd::Decoder::new(std::fs::File::open(project.path("a.bundle")).unwrap()).unwrap());
    let read = |mut entry: tar::Entry<_>| {
        let mut bytes = Vec::new();
        entry.read_to_end(&mut bytes).unwrap();
        (entry.path().unwrap().display().to_string(), bytes)
    };
    archive.entries().unwrap().map(Result::unwrap).map(read).collect()
}

fn archive(entries: &Entries) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, bytes) in entries {
        let mut header = tar::Header::new_gnu();
        // By hand, because the crate refuses to write the names that a bundle must not have.
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_size(bytes.len() as u64);
        header.set_cksum();
        archive.append(&header, &bytes[..]).unwrap();
    }
    zstd::encode_all(&archive.into_inner().unwrap()[..], 1).unwrap()
}

fn file_names(project: &Project) -> Vec<String> {
    let manifest: Value = serde_json::from_slice(&entries(project)[0].1).unwrap();
    manifest["files"].as_object().unwrap().keys().map(|path| path.rsplit('/').next().unwrap().to_owned()).collect()
}

#[test]
fn a_bundle_gives_the_same_verdicts_and_traces_with_no_compiler_and_no_sources() {
    need!(Clang, Python, Namespaces);
    let cases = "[cases.a]\nmodel = 'openmp'\nlibrary = 'a.c'\nflags = '-Dmain=work'\nmain = 'main.c'\nexpect = { stdout = '42', launches = 1 }
        axes.link = ['static', 'shared', 'dlopen', 'python']\naxes.how = { right = {}, on-host.flags = '-DCLAUSE=if(0)', typo.flags = '-Dx=' }
        [cases.other]\nmodel = 'openacc'\nmain = 'a.c'";
    let project = Project::new(&[CPU, cases])
        .file("a.c", SCALE)
        .file("main.c", "int work(void);\n#undef main\nint main(void) { work(); }");
    let expected = project.run("", 1).outcomes();
    let there = shipped(&project, "--compression 1");
    drop(project);

    let hide = "mount -t tmpfs none /usr/lib/llvm-19 && mount --bind /dev/null /usr/lib/*/libLLVM.so.19.1 && exec \"$0\" \"$@\"";
    let there = there.launched_by(&["unshare", "--mount", "sh", "-c", hide]);
    let cells = there.run("--bundle a.bundle", 1);
    assert_eq!(cells.outcomes(), expected);
    cells.has("a/cpu/how=right,link=python", "pass", "1 launch").has(
        "a/cpu/how=on-host,link=shared",
        "fail offload",
        "",
    );
    there.offmatrix("show how=typo,link=static").prints("fail at compile").prints("error: expected expression");
    let names = file_names(&there);
    assert!(
        names.contains(&"libomptarget.so.19.1".into())
            && !names.iter().any(|name| name.starts_with("libc.so") || name.starts_with("ld-"))
    );
    let contents: std::collections::HashSet<_> =
        entries(&there).into_iter().map(|(_, bytes)| blake3::hash(&bytes)).collect();
    assert_eq!(contents.len(), entries(&there).len());
}

#[test]
fn a_gpu_bundle_holds_the_plugin_and_the_tracer_and_is_built_for_the_given_gpu() {
    need!(GccNvptx, Nvcc);
    let there = shipped(&Project::scaling(NVIDIA, "openacc", ""), "--arch sm_75");
    let names = file_names(&there).join(" ");
    ["libgomp.so.1", "libgomp-plugin-nvptx.so.1", "libcupti.so", "cupti_probe.so"]
        .iter()
        .for_each(|name| assert_holds(&names, name));
    there.run("--bundle a.bundle --require-device", 3).has("a/nvidia", "built", "this machine has no NVIDIA GPU");
    there.offmatrix("show a/nvidia").prints("GCC PTX for sm_75");

    // With a GPU that is only claimed, the program runs on the host, and that is caught there too.
    let there = there.script("bin/nvidia-smi", "#!/bin/sh\necho 'GPU-0, Stand-in, 580.1, 9.0'");
    let bin = there.path("bin");
    let there = there.env("PATH", bin).env("CUDA_VISIBLE_DEVICES", "GPU-0").env("ACC_DEVICE_TYPE", "host");
    there.offmatrix("run --bundle a.bundle").exits(1).prints("fail at offload").prints("build with --arch sm_90");
}

#[test]
fn the_files_that_a_program_is_given_come_along() {
    need!(Python, Cmake, Make);
    let cases = "[cases.data]\nmodel = 'none'\nmain = 'cat.c'\nargs = ['{source_dir}/../common/in.txt']\nstdin_file = 'stdin.txt'
        env.MORE = '{source_dir}/folder'\nexpect.stdout_file = 'expected.txt'
        [cases.script]\nmodel = 'none'\nmain = 'py/main.py'\nexpect.stdout = 'helped'
        [cases.own]\nmodel = 'none'\nbuild = [['cmake', '{source_dir}'], ['make']]\nprogram = 'demo'\nexpect.exit = 7";
    let body = r#"char line[99]; puts(fgets(line, 99, stdin)); puts(fgets(line, 99, fopen(argv[1], "r")));
        if (chdir(getenv("MORE"))) return 1; puts(fgets(line, 99, fopen("deep/x", "r"))); return !access(".env", F_OK);"#;
    let cmake = "cmake_minimum_required(VERSION 3.16)\nproject(d C)\nadd_library(k SHARED k.c)\nadd_executable(demo m.c)\ntarget_link_libraries(demo k)";
    let project = Project::empty();
    for (name, text) in [
        ("matrix.toml", &*format!("{HOST}{cases}")),
        ("cat.c", &c_program(body)),
        ("stdin.txt", "one"),
        ("../common/in.txt", "two"),
        ("folder/deep/x", "three"),
        ("folder/.env", "private"),
        ("expected.txt", "one\ntwo\nthree"),
        ("py/main.py", "import helper"),
        ("py/helper.py", "print('helped')"),
        ("CMakeLists.txt", cmake),
        ("k.c", "int k(void) { return 7; }"),
        ("m.c", "int k(void); int main(void) { return k(); }"),
    ] {
        project.write(&format!("suite/{name}"), text);
    }
    let there = shipped(&project, "-m suite");
    drop(project);
    there.run("--bundle a.bundle", 0).all(3, "pass");
    there.env("PATH", "/nowhere").run("--bundle a.bundle", 0).has("script/host", "skipped", "python3 was not found");
}

#[test]
fn one_cells_library_does_not_mend_another_that_cannot_find_it() {
    let rest = "link_flags = ['-L{source_dir}', '-lown']\naxes.rpath = { with.link_flags = ['-Wl,-rpath,{source_dir}'], without = {} }";
    let project = Project::running("int own(void); return own();", rest).file("own.c", "int own(void) { return 0; }");
    project.shell("gcc -shared -fPIC own.c -o libown.so");
    let there = shipped(&project, "");
    drop(project);
    there.run("--bundle a.bundle", 1).has("a/host/rpath=with", "pass", "").has(
        "a/host/rpath=without",
        "fail load",
        "libown.so",
    );
}

#[test]
fn a_bundle_can_be_filtered_sharded_and_resumed() {
    let there = shipped(
        &Project::running("", "axes.n = { a.flags = '-O1', b.flags = '-O2', c = {} }\nexpect.same_as.n = 'a'"),
        "",
    );
    assert_eq!(there.run("--bundle a.bundle --only n=b,language=c", 0).ids(), ["a/host/n=a", "a/host/n=b"]);
    there.run("--resume reports/latest", 0).all(2, "pass");
    there.offmatrix("run --bundle a.bundle --only n=d").exits(2).complains("no n matches `d`");
    (1..=2).for_each(|n| _ = there.offmatrix(&format!("run --bundle a.bundle --shard {n}/2 --out s{n}")).exits(0));
    there.offmatrix("report s1 s2").exits(0).prints("3 cells: 3 pass");
}

#[test]
fn a_bundle_that_was_built_anew_with_other_files_is_another_plan() {
    let project = Project::running("", "env.INPUT = '{source_dir}/input'").file("input", "1");
    project.offmatrix("bundle --out a.bundle").exits(0);
    project.run("--bundle a.bundle", 0);
    project.write("input", "2");
    project.offmatrix("bundle --out a.bundle").exits(0);
    project.offmatrix("run --resume reports/latest").exits(2).complains("a bundled file differs");
}

#[test]
fn what_only_running_needs_is_looked_for_where_the_bundle_runs() {
    let project = Project::new(&[
        HOST,
        "launcher = 'site-launcher'\n[cases.a]\nmodel = 'none'\nmain = 'a.c'\nrequires = 'site-tool'",
    ]);
    let there =
        shipped(&project.file("a.c", c_program("return 1;")), "").script("bin/site-launcher", "#!/bin/sh\nexec \"$@\"");
    let bin = there.path("bin");
    let there = there.env("PATH", bin);
    there.run("--bundle a.bundle", 3).has("a/host", "skipped", "site-tool was not found");
    there.run("--bundle a.bundle --require-toolchain host", 3).has("a/host", "error", "site-tool was not found");
    there.script("bin/site-tool", "#!/bin/sh").run("--bundle a.bundle", 1).has("a/host", "fail run", "");
}

#[test]
fn a_folder_comes_along_whole_through_links_and_whatever_its_names() {
    let cases =
        "[cases.a]\nmodel = 'none'\nbuild = [['ln', '-s', '{source_dir}/data']]\nprogram = '{source_dir}/count.sh'
        args = ['{source_dir}/data']\nexpect.stdout = '1 2 3 1 2 3'";
    let project = Project::new(&[HOST, cases]).script("count.sh", "#!/bin/sh\necho $(cat data/*/* \"$1\"/*/*)");
    let project = project.file("data/a/results.json", "1 ").file("other/x", "2 ").file("data/reports/x", "3 ");
    project.shell("ln -s ../other data/b; ln -s nowhere data/c; ln -s . data/.circle");
    project.run("", 0);
    let there = shipped(&project, "");
    drop(project);
    there.run("--bundle a.bundle", 0);
}

#[test]
fn a_librarys_rpath_does_not_mend_the_program_beside_it() {
    let build = "#!/bin/sh -e\nmkdir lib; echo 'int f;' | gcc -shared -fPIC -xc - -o lib/libf.so
        link='-Wl,--no-as-needed -Llib -lf'; gcc -shared -xc /dev/null -o lib/libg.so $link -Wl,-rpath,'$ORIGIN'
        echo 'int main(void) {}' | gcc -xc - -o demo $link";
    let project = Project::new(&[HOST, "[cases.a]\nmodel = 'none'\nbuild = [['./build.sh']]\nprogram = 'demo'"])
        .script("build.sh", build);
    shipped(&project, "").run("--bundle a.bundle", 1).has("a/host", "fail load", "libf.so");
}

#[test]
fn nothing_is_packed_where_nothing_can_be_built_and_the_level_decides_the_size() {
    let project = Project::running("", "");
    let size = |level: u8| {
        std::fs::metadata(shipped(&project, &format!("--compression {level}")).path("a.bundle")).unwrap().len()
    };
    assert!(size(19) < size(1));
    project.offmatrix("bundle --out b --arch 90").exits(2).complains("like sm_90");
    project
        .env("PATH", "/nowhere")
        .offmatrix("bundle --out b")
        .exits(3)
        .complains("every cell was skipped: gcc was not found");
}

#[test]
fn a_bundle_that_is_damaged_newer_or_would_escape_is_refused() {
    let there = shipped(&Project::running("", ""), "");
    let (whole, good) = (std::fs::read(there.path("a.bundle")).unwrap(), entries(&there));
    let changed = |change: &dyn Fn(&mut Entries)| {
        let mut entries = good.clone();
        change(&mut entries);
        archive(&entries)
    };
    let with_manifest = |change: &dyn Fn(&mut Value)| {
        let mut manifest = serde_json::from_slice(&good[0].1).unwrap();
        change(&mut manifest);
        changed(&|entries| entries[0].1 = manifest.to_string().into_bytes())
    };
    let flipped = |at: usize| [&whole[..at], &[!whole[at]], &whole[at + 1..]].concat();
    let (outside, blob) = (there.path("escaped").display().to_string(), &good[1].0["files/".len()..]);
    for (bytes, reason) in [
        (b"text".to_vec(), "no bundle"),
        (Vec::new(), "no bundle"),
        (whole[..whole.len() / 2].to_vec(), "damaged"),
        (whole[..whole.len() - 1].to_vec(), "damaged"),
        (flipped(whole.len() / 2), "damaged"),
        (flipped(whole.len() - 1), "damaged"),
        (changed(&|entries| entries[1].1[99] ^= 1), "does not match its hash"),
        (changed(&|entries| _ = entries.pop()), "it lacks"),
        (changed(&|entries| entries.push(("../../../escaped".into(), Vec::new()))), "would land outside"),
        (changed(&|entries| entries.push((outside.clone(), Vec::new()))), "would land outside"),
        (
            with_manifest(&|manifest| *manifest = json!({ "format": 2 })),
            "it has format 2, and this offmatrix reads up to 1",
        ),
        (with_manifest(&|manifest| manifest["files"]["../../../escaped"] = json!(blob)), "would land outside"),
        (
            with_manifest(&|manifest| {
                manifest["plan"]["cells"][0]["recipe"]["Ok"]["run"]["files"][&outside] = json!("")
            }),
            "would land outside",
        ),
        (with_manifest(&|manifest| manifest["plan"]["cells"][0]["recipe"]["Ok"]["build"] = json!([99])), "damaged"),
        (with_manifest(&|manifest| manifest["system"] = json!("Linux vax")), "built for Linux vax"),
    ] {
        there.write("bad.bundle", bytes);
        there.offmatrix("run --bundle bad.bundle").exits(2).complains(reason);
        assert!(!there.path("escaped").exists() && !there.path("reports").exists());
    }
    there.file("same.bundle", archive(&good)).run("--bundle same.bundle", 0);
}

#[test]
fn a_bundles_run_is_redacted_of_both_machines_paths() {
    need!(Gfortran);
    let project = Project::new(&[HOST, "[cases.a]\nmodel = 'none'\nmain = 'a.f90'\nargs = ['{source_dir}/a.f90']"]);
    let there = shipped(&project.file("a.f90", "print *, 1\nend"), "");
    there.run("--bundle a.bundle", 0);
    there.offmatrix("report reports/latest --redact --out public").exits(0);
    there.offmatrix("show a/host --run public").prints("./main a.f90");
    let results = there.read("public/results.json");
    assert!(results.contains("LD_LIBRARY_PATH") && !results.contains(".offmatrix/"), "{results}");
}

#[test]
fn a_bundles_run_keeps_as_many_runs_as_the_matrix_beside_it_says() {
    let there = shipped(&Project::running("", ""), "").file("matrix.toml", "[run]\nkeep_runs = 1");
    let count_after_a_run = || {
        there.run("--bundle a.bundle", 0);
        glob::glob(there.path("reports/2*").to_str().unwrap()).unwrap().count()
    };
    assert_eq!([(); 2].map(|()| count_after_a_run()), [1, 1]);
    there.shell(
        "for n in $(seq 10 49); do cp -rL reports/latest reports/2001-01-01T0000${n}Z; done; echo [ >>matrix.toml",
    );
    assert_eq!(count_after_a_run(), 42, "a matrix that cannot be read may ask for any number");
}

#[test]
fn a_path_that_only_ends_like_the_projects_is_not_moved() {
    let project = Project::running(
        r#"puts(argv[1]); return access(argv[2] + 2, F_OK);"#,
        "args = ['/other{source_dir}/data', '-I{source_dir}/data']",
    );
    let there = shipped(&project.file("data", ""), "");
    let cells = there.run("--bundle a.bundle", 0);
    let printed = cells.get("a/host")["steps"][2]["stdout"]["text"].as_str().unwrap();
    assert!(printed.starts_with("/other/") && !printed.contains("/bundle/"), "{printed}");
}

#[test]
fn a_file_that_changes_while_it_is_packed_is_named() {
    let project = Project::running("", "args = '{source_dir}/changing'");
    // It reads differently each time.
    project.shell("ln -s /proc/sys/kernel/random/uuid changing");
    project.offmatrix("bundle --out a.bundle").exits(3).complains("changing changed while it was being packed");
    assert!(!project.path("a.bundle").exists());
}

#[test]
fn yesterdays_shard_of_a_bundle_is_not_merged_in_place_of_todays() {
    let there = shipped(&Project::running("", ""), "");
    there.offmatrix("run --bundle a.bundle --shard 1/1 --out s1").exits(0);
    there.write("a.bundle", "damaged");
    there.offmatrix("run --bundle a.bundle --shard 1/1 --out s1").exits(2);
    there.offmatrix("report s1").exits(2).complains("s1 is outdated");
}
