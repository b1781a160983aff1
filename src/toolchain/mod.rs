//! Finds compilers and devices, and knows how each family is spoken to. It knows nothing of cells.
//!
//! All that is peculiar to a family stands in its own file, behind [`Dialect`].

mod cuda;
mod device;
mod dialect;
mod find;
mod gcc;
mod generic;
mod llvm;
mod modules;
mod nvcc;
mod nvhpc;
mod probe;
mod search;
mod tools;
mod traps;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use cuda::Cuda;
pub use device::machine;
pub use dialect::{Contents, Dialect, Options, words};
pub use find::find_all;
pub use modules::load as load_modules;
pub use tools::Tools;
pub use traps::{environment_traps, installed_compilers, traps};

use crate::cache::{self, Cache};
use crate::config::ToolchainSpec;
use crate::model::{Family, Language, ToolchainInfo, Version};
use crate::process::{Answer, Shell};

/// A program that was found.
#[derive(Clone, Debug)]
pub struct Program {
    pub path: PathBuf,
    /// How commands name it: by its file name where PATH leads to it.
    pub word: String,
}

/// A toolchain of the matrix, as it is installed here.
#[derive(Clone, Debug)]
pub struct Toolchain {
    pub spec: ToolchainSpec,
    /// The environment of its compilers: its modules, then its `env`.
    pub shell: Shell,
    pub module_env: Arc<BTreeMap<String, Option<String>>>,
    cache: Option<Arc<Cache>>,
    pub drivers: BTreeMap<Language, Program>,
    pub version: Option<Version>,
    pub arch: Option<String>,
    pub cuda: Option<Cuda>,
    pub cupti: Option<PathBuf>,
    /// The folder of its offload runtime, where that is off the loader's path.
    pub runtime_folder: Option<PathBuf>,
    pub tools: Tools,
    /// Why it cannot be used here, and what to install.
    pub missing: Option<String>,
    /// Why other installed compilers were not taken.
    pub passed_over: Vec<String>,
}

pub fn dialect(family: Family) -> &'static dyn Dialect {
    match family {
        Family::Gcc => &gcc::Gcc,
        Family::Llvm => &llvm::Llvm,
        Family::Nvhpc => &nvhpc::Nvhpc,
        Family::Nvcc => &nvcc::Nvcc,
        Family::Generic => &generic::Generic,
    }
}

/// The libraries that this one loads at run time, whichever family it belongs to.
pub fn plugins_of(library: &Path) -> Vec<PathBuf> {
    let name = library.file_name().unwrap_or_default().to_string_lossy();
    let plugins = <Family as strum::VariantArray>::VARIANTS.iter().flat_map(|family| dialect(*family).plugins());
    let patterns = plugins.filter(|(start, _)| name.starts_with(start));
    patterns.flat_map(|(_, pattern)| search::glob_below(&library.with_file_name(""), pattern)).collect()
}

/// The key of the matrix that names the compiler for a language.
fn key_of(language: Language) -> &'static str {
    match language {
        Language::C | Language::Cython | Language::Python => "cc",
        Language::Cxx => "cxx",
        Language::Fortran | Language::CudaFortran => "fc",
        Language::Cuda => "cuda",
    }
}

impl Toolchain {
    pub fn dialect(&self) -> &'static dyn Dialect {
        dialect(self.spec.family)
    }

    /// The compiler for a language, or what to do about its absence.
    pub fn driver(&self, language: Language) -> Result<&Program, String> {
        let language = if language.is_fortran() { Language::Fortran } else { language };
        if language == Language::Cuda {
            return self.cuda.as_ref().map(|cuda| &cuda.nvcc).ok_or_else(|| cuda::NOT_FOUND.to_owned());
        }
        self.drivers.get(&language).ok_or_else(|| {
            let (install, key) = (self.dialect().to_install(language), key_of(language));
            format!("no {language} compiler was found for this toolchain; install {install}, or set `{key}`")
        })
    }

    /// The answer is cached, so the program must not look at anything but files and variables.
    fn ask(&self, program: &Path, args: &[impl AsRef<str>]) -> Answer {
        cache::ask(self.cache.as_deref(), &self.shell, program, args, &[])
    }

    /// Whether its version is known to be older than the release that `numbers` starts.
    fn is_before(&self, numbers: &[u32]) -> bool {
        self.version.as_ref().is_some_and(|version| version.is_before(numbers))
    }

    pub fn info(&self) -> ToolchainInfo {
        let drivers = self.drivers.iter().map(|(language, driver)| (*language, driver));
        let drivers = drivers.chain(self.cuda.as_ref().map(|cuda| (Language::Cuda, &cuda.nvcc)));
        ToolchainInfo {
            name: self.spec.name.clone(),
            family: self.spec.family,
            target: self.spec.target,
            version: self.version.clone(),
            arch: self.arch.clone(),
            compilers: drivers.map(|(language, driver)| (key_of(language).to_owned(), driver.path.clone())).collect(),
            cuda_version: self.cuda.as_ref().and_then(|cuda| cuda.version.clone()),
            cupti: self.cupti.clone(),
            modules: self.spec.modules.clone(),
            required: self.spec.required,
            missing: self.missing.clone(),
        }
    }
}
