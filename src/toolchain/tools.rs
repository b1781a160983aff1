//! The programs beside the compilers that a recipe may call.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::{Program, Toolchain, search};
use crate::config::{Build, Matrix};
use crate::model::{BuiltinAxis, Language, Link};

/// What the matrix could call, so that nothing else is looked for.
pub struct Needs {
    python: bool,
    programs: BTreeSet<String>,
}

impl Needs {
    pub fn of(matrix: &Matrix) -> Self {
        let all_axes = std::iter::once(&matrix.axes).chain(matrix.cases.iter().map(|case| &case.axes));
        let mut links = all_axes.filter_map(|axes| axes.get(BuiltinAxis::Link.name()));
        let mut python = links.any(|values| values.contains_key(&Link::Python.to_string()))
            || matrix.cases.iter().any(|case| case.languages.contains(&Language::Python));

        let mut programs = BTreeSet::new();
        for case in &matrix.cases {
            programs.extend(case.requires.clone());
            if let Build::Commands { commands, program } = &case.build {
                python |= program.ends_with(".py");
                programs.extend(commands.iter().filter_map(|command| command.first().cloned()));
            }
        }
        programs.extend(matrix.toolchains.iter().filter_map(|toolchain| toolchain.launcher.first().cloned()));
        Self { python, programs }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Tools {
    cc: Option<Program>,
    cxx: Option<Program>,
    ar: Option<Program>,
    python: Option<Program>,
    python_headers: Option<PathBuf>,
    /// Such as "3.11".
    pub python_version: String,
    cython: Option<Program>,
    absent: BTreeSet<String>,
}

fn required<'a>(program: &'a Option<Program>, what: &str, package: &str) -> Result<&'a str, String> {
    program
        .as_ref()
        .map(|program| program.word.as_str())
        .ok_or_else(|| format!("{what} was not found; install {package}"))
}

impl Tools {
    pub(super) fn find(toolchain: &Toolchain, needs: &Needs) -> Self {
        let shell = &toolchain.shell;
        let mut tools = Self {
            cc: search::first_program(shell, &["cc", "gcc", "clang"]),
            cxx: search::first_program(shell, &["c++", "g++", "clang++"]),
            ar: search::first_program(shell, &["ar", "llvm-ar"]),
            absent: needs.programs.iter().filter(|program| shell.which(program).is_none()).cloned().collect(),
            ..Self::default()
        };
        if let Some(python) = search::first_program(shell, &["python3"]).filter(|_| needs.python) {
            // The interpreter itself: a version manager's shim is slow, and depends on the working folder.
            let question = "import sys, sysconfig; print(sysconfig.get_python_version()); print(sysconfig.get_path('include')); print(sys.executable)";
            let answer = toolchain.ask(&python.path, &["-c", question]);
            let mut lines = answer.text.lines().rev().filter(|_| answer.success).map(PathBuf::from);
            tools.python = lines.next().map(|path| search::program(shell, path));
            tools.python_headers = lines.next().filter(|folder| folder.join("Python.h").is_file());
            tools.python_version = lines.next().map(|version| version.display().to_string()).unwrap_or_default();
            tools.cython = search::first_program(shell, &["cython", "cython3"]);
        }
        tools
    }

    /// The system's own compiler, which knows nothing of offloading.
    pub fn host_compiler(&self, language: Language) -> Result<&str, String> {
        match language {
            Language::Cxx => required(&self.cxx, "the system's C++ compiler", "g++"),
            _ => required(&self.cc, "the system's C compiler", "gcc"),
        }
    }

    pub fn ar(&self) -> Result<&str, String> {
        required(&self.ar, "ar", "binutils")
    }

    pub fn python(&self) -> Result<&str, String> {
        required(&self.python, "python3", "Python 3")
    }

    pub fn cython(&self) -> Result<&str, String> {
        required(&self.cython, "Cython", "it (Debian: cython3; pip: cython)")
    }

    pub fn python_headers(&self) -> Result<&PathBuf, String> {
        let missing = || "Python.h was not found; install Python's headers (Debian: python3-dev)".to_owned();
        self.python_headers.as_ref().ok_or_else(missing)
    }

    pub fn require(&self, program: &str) -> Result<(), String> {
        match self.absent.contains(program) {
            true => Err(format!("{program} was not found; install it, or put it on PATH")),
            false => Ok(()),
        }
    }
}
