use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

pub const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");
pub const HOST: &str = "[toolchains.host]\nfamily = 'gcc'\ntarget = 'host'\n";
pub const CPU: &str = "[toolchains.cpu]\nfamily = 'llvm'\ntarget = 'cpu'\n";
pub const NVIDIA: &str = "[toolchains.nvidia]\nfamily = 'gcc'\ntarget = 'nvidia'\n";

/// One upload of `x`, one kernel in `scale`, one download. Macros change that.
pub const SCALE: &str = r#"#include <stdio.h>
#ifndef CLAUSE
#define CLAUSE
#endif
static void scale(double *x) {
#pragma acc parallel loop copy(x[0:1000])
#pragma omp target teams distribute parallel for map(tofrom: x[0:1000]) CLAUSE
  for (int i = 0; i < 1000; i++) x[i] *= 2;
}
int main(void) {
  static double x[1000] = {21};
  scale(x);
  fprintf(stderr, "done\n");
  printf("%g\n", x[0]);
}
"#;

/// Ends the test as skipped unless the tools are installed. In CI it fails instead.
macro_rules! need {
    ($($tool:ident),+) => {
        if !crate::support::have(&[$(crate::support::Tool::$tool),+]) {
            return;
        }
    };
}

#[derive(Clone, Copy, Debug)]
pub enum Tool {
    Gxx,
    Gfortran,
    GccNvptx,
    GccAmdgcn,
    Clang,
    Nvcc,
    Python,
    Cython,
    Chromedriver,
    Cmake,
    Make,
    Lmod,
    Mpi,
    /// The right to mount in a namespace of our own, which takes root.
    Namespaces,
    Slurm,
}

fn any_file(pattern: &str) -> bool {
    glob::glob(pattern).unwrap().next().is_some()
}

impl Tool {
    fn is_installed(self) -> bool {
        let on_path = |names: &[&str]| names.iter().any(|name| which::which(name).is_ok());
        match self {
            Self::Gxx => on_path(&["g++"]),
            Self::Gfortran => on_path(&["gfortran"]),
            Self::GccNvptx => any_file("/usr/lib*/gcc/*/*/accel/nvptx-none/mkoffload"),
            Self::GccAmdgcn => any_file("/usr/lib*/gcc/*/*/accel/amdgcn-amdhsa/mkoffload"),
            Self::Clang => on_path(&["clang-19"]) && any_file("/usr/lib/llvm-19/lib/libomptarget.so"),
            Self::Nvcc => on_path(&["nvcc"]) || any_file("/opt/cuda*/bin/nvcc"),
            Self::Python => on_path(&["python3"]),
            Self::Cython => on_path(&["cython", "cython3"]),
            Self::Chromedriver => on_path(&["chromedriver"]),
            Self::Cmake => on_path(&["cmake"]),
            Self::Make => on_path(&["make"]),
            Self::Lmod => any_file("/usr/share/lmod/lmod/init/bash"),
            Self::Namespaces => Command::new("unshare")
                .args(["--mount", "--net", "true"])
                .output()
                .is_ok_and(|ran| ran.status.success()),
            Self::Slurm => any_file("/usr/sbin/slurmd") && on_path(&["sbatch"]) && Self::Namespaces.is_installed(),
            Self::Mpi => on_path(&["mpirun"]) && on_path(&["mpicc"]),
        }
    }
}

pub fn have(tools: &[Tool]) -> bool {
    let Some(missing) = tools.iter().find(|tool| !tool.is_installed()) else { return true };
    let reason =
        format!("{missing:?} is not available; run scripts/install-compilers --for-tests, and the tests as root");
    assert!(std::env::var_os("CI").is_none(), "{reason}");
    say_skipped(&reason);
    false
}

/// Straight to stderr, because the test harness hides what a passing test prints.
pub fn say_skipped(reason: &str) {
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    std::io::stderr().write_all(format!("SKIPPED {test}: {reason}\n").as_bytes()).unwrap();
}

pub struct Project {
    folder: tempfile::TempDir,
    env: Vec<(String, String)>,
    launcher: Vec<String>,
}

impl Project {
    pub fn empty() -> Self {
        Self {
            folder: tempfile::Builder::new().prefix("offmatrix é ").tempdir().unwrap(),
            env: Vec::new(),
            launcher: Vec::new(),
        }
    }

    /// For build systems and module files, which cannot take a space in a path.
    pub fn plainly_named() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), env: Vec::new(), launcher: Vec::new() }
    }

    pub fn new(matrix: &[&str]) -> Self {
        Self::empty().file("matrix.toml", matrix.join("\n"))
    }

    /// A host case `a` whose C `main` has this body; `rest` continues its table.
    pub fn running(body: &str, rest: &str) -> Self {
        Self::new(&[HOST, "[cases.a]\nmodel = 'none'\nmain = 'a.c'", rest]).file("a.c", c_program(body))
    }

    /// The case `a` made of [`SCALE`].
    pub fn scaling(toolchains: &str, model: &str, rest: &str) -> Self {
        Self::new(&[toolchains, &format!("[cases.a]\nmodel = '{model}'\nmain = 'a.c'"), rest]).file("a.c", SCALE)
    }

    pub fn file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        self.write(name, content);
        self
    }

    pub fn script(self, name: &str, content: &str) -> Self {
        // Written by a child, because a file that this process holds open cannot be executed.
        self.write(&format!("{name}.text"), content);
        assert!(
            Command::new("install")
                .arg(self.path(&format!("{name}.text")))
                .arg(self.path(name))
                .status()
                .unwrap()
                .success()
        );
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<Path>) -> Self {
        self.env.push((name.to_owned(), value.as_ref().to_str().unwrap().to_owned()));
        self
    }

    /// Puts the project's `bin` first on PATH.
    pub fn with_own_programs(self) -> Self {
        let path = format!("{}:{}", self.path("bin").display(), std::env::var("PATH").unwrap());
        self.env("PATH", path)
    }

    /// Puts these words before every offmatrix command.
    pub fn launched_by(self, words: &[&str]) -> Self {
        Self { launcher: words.iter().map(|word| (*word).to_owned()).collect(), ..self }
    }

    #[track_caller]
    pub fn shell(&self, script: &str) {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(self.path(""));
        Ran::of(shell, "").exits(0);
    }

    /// Runs a script that may mount, with offmatrix as `$0`.
    pub fn with_own_mounts(&self, script: &str) -> Ran {
        let mut command = Command::new("unshare");
        command.args(["--mount", "sh", "-c", script, env!("CARGO_BIN_EXE_offmatrix")]).current_dir(self.path(""));
        Ran::of(command, "")
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn replace(&self, name: &str, old: &str, new: &str) {
        assert!(self.read(name).contains(old), "{name} lacks {old}");
        self.write(name, self.read(name).replace(old, new));
    }

    pub fn command(&self, args: &str) -> Command {
        self.command_through(&[], args)
    }

    /// GPUs are hidden, so that the tests give the same verdicts on every machine.
    pub fn command_through(&self, first: &[&str], args: &str) -> Command {
        let mut words = first
            .iter()
            .copied()
            .chain(self.launcher.iter().map(String::as_str))
            .chain([env!("CARGO_BIN_EXE_offmatrix")]);
        let mut command = Command::new(words.next().unwrap());
        command.args(words).args(shlex::split(args).unwrap()).current_dir(self.folder.path());
        for name in ["GITHUB_ACTIONS", "COLUMNS", "CLICOLOR_FORCE", "NO_COLOR", "OMP_TARGET_OFFLOAD", "ACC_DEVICE_TYPE"]
        {
            command.env_remove(name);
        }
        command.env("CUDA_VISIBLE_DEVICES", "").env("ROCR_VISIBLE_DEVICES", "").envs(self.env.clone());
        command
    }

    pub fn offmatrix(&self, args: &str) -> Ran {
        Ran::of(self.command(args), "")
    }

    /// Runs the matrix, checks the exit status, and returns the cells.
    #[track_caller]
    pub fn run(&self, args: &str, status: i32) -> Cells {
        self.offmatrix(&format!("run {args}")).exits(status);
        self.cells()
    }

    pub fn results(&self) -> Value {
        serde_json::from_str(&self.read("reports/latest/results.json")).unwrap()
    }

    pub fn cells(&self) -> Cells {
        Cells(self.results()["cells"].as_array().unwrap().clone())
    }
}

pub fn c_program(body: &str) -> String {
    let headers =
        ["signal", "stdio", "stdlib", "string", "unistd"].map(|name| format!("#include <{name}.h>\n")).concat();
    format!("{headers}int main(int argc, char **argv) {{\n{body}\nreturn 0;\n}}\n")
}

pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: Command, stdin: &str) -> Self {
        let output = assert_cmd::Command::from_std(command).write_stdin(stdin).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert_holds(&self.stdout, text);
        self
    }

    #[track_caller]
    pub fn complains(self, text: &str) -> Self {
        assert_holds(&self.stderr, text);
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {}{}", self.stdout, self.stderr))
    }
}

/// However the lines were wrapped.
#[track_caller]
pub fn assert_holds(text: &str, part: &str) {
    let flat = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(flat(text).contains(&flat(part)), "`{part}` is not in:\n{text}");
}

pub struct Cells(pub Vec<Value>);

fn outcome(cell: &Value) -> String {
    [&cell["verdict"], &cell["stage"]].iter().filter_map(|word| word.as_str()).collect::<Vec<_>>().join(" ")
}

impl Cells {
    #[track_caller]
    pub fn get(&self, id: &str) -> &Value {
        self.0.iter().find(|cell| cell["id"] == id).unwrap_or_else(|| panic!("no cell {id} in {:?}", self.ids()))
    }

    pub fn ids(&self) -> Vec<&str> {
        self.0.iter().map(|cell| cell["id"].as_str().unwrap()).collect()
    }

    /// Each cell's id with its verdict and stage.
    pub fn outcomes(&self) -> Vec<String> {
        self.0.iter().map(|cell| format!("{} {}", cell["id"], outcome(cell))).collect()
    }

    /// `expected` is the verdict and any stage: "pass", "fail link". `message` is a part of the cell's.
    #[track_caller]
    pub fn has(&self, id: &str, expected: &str, message: &str) -> &Self {
        let cell = self.get(id);
        assert_eq!(outcome(cell), expected, "{id}: {}", cell["message"]);
        assert_holds(cell["message"].as_str().unwrap(), message);
        self
    }

    #[track_caller]
    pub fn all(&self, count: usize, expected: &str) -> &Self {
        assert_eq!(self.0.len(), count, "{:?}", self.ids());
        self.ids().iter().for_each(|id| _ = self.has(id, expected, ""));
        self
    }
}
