//! The questions that each compiler family answers.

use std::collections::BTreeSet;

use super::{Toolchain, find};
use crate::config::ToolchainSpec;
use crate::model::{Language, Model, Rdc, Target, TraceSource, Version};

/// The choices of a cell that decide its offload flags.
#[derive(Clone, Copy)]
pub struct Options {
    pub model: Model,
    /// Absent where the matrix leaves it to the compiler.
    pub rdc: Option<Rdc>,
    /// Whether any source of the case is CUDA or CUDA Fortran.
    pub has_cuda: bool,
}

/// What goes into one executable or shared library.
pub struct Contents {
    pub languages: BTreeSet<Language>,
    /// The language of the driver that links it.
    pub driver: Language,
    /// The language of its entry point, if it is an executable.
    pub entry: Option<Language>,
}

impl Contents {
    pub fn has(&self, language: Language) -> bool {
        self.languages.contains(&language)
    }

    pub fn lacks_cxx_runtime(&self) -> bool {
        self.driver != Language::Cxx && (self.has(Language::Cxx) || self.has(Language::Cuda))
    }

    pub fn lacks_fortran_runtime(&self) -> bool {
        self.driver != Language::Fortran && self.languages.iter().any(|language| language.is_fortran())
    }
}

pub fn words<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(String::from).into()
}

pub trait Dialect: Sync {
    /// Names of the C, C++ and Fortran drivers that are installed together. A version may follow each.
    fn driver_names(&self) -> &'static [[&'static str; 3]];

    /// Globs of the folders off PATH where it is usually installed.
    fn usual_folders(&self) -> &'static [&'static str] {
        &[]
    }

    /// Reads the answer to `--version`.
    fn version(&self, banner: &str) -> Option<Version>;

    /// What to install to get a compiler for the language.
    fn to_install(&self, language: Language) -> &'static str;

    /// Fills in the drivers and the version, or says what is missing.
    fn find(&self, toolchain: &mut Toolchain) -> Result<(), String> {
        find::choose_drivers(toolchain)
    }

    /// Finds what else these drivers need for the target, or says what is missing.
    fn complete(&self, _: &mut Toolchain) -> Result<(), String> {
        Ok(())
    }

    /// The architecture to build for when neither the matrix nor a GPU names one.
    fn default_arch(&self, toolchain: &Toolchain) -> Option<&'static str> {
        match toolchain.spec.target {
            Target::Nvidia => Some("sm_80"),
            // The newest for which Debian's GCC 12 has device libraries.
            Target::Amd => Some("gfx906"),
            Target::Host | Target::Cpu => None,
        }
    }

    fn supports_model(&self, toolchain: &Toolchain, model: Model) -> bool;

    fn supports_language(&self, language: Language) -> bool {
        language != Language::CudaFortran
    }

    /// Whether the compilers for these languages have a switch for relocatable device code.
    fn has_rdc(&self, _: &ToolchainSpec, languages: &[Language]) -> bool {
        languages.contains(&Language::Cuda)
    }

    /// Whether nvcc's objects must be relocatable when the matrix does not say.
    fn default_rdc(&self) -> Rdc {
        Rdc::Nordc
    }

    /// Given to every compile, and to the links that `offload` performs.
    fn offload_flags(&self, toolchain: &Toolchain, options: Options) -> Vec<String>;

    /// Given to compiles alone: they ask for remarks, or for names in the trace.
    fn reporting_flags(&self, _: &Toolchain, _: Options) -> Vec<String> {
        Vec::new()
    }

    fn pic_flags(&self) -> Vec<String> {
        words(["-fPIC"])
    }

    /// Two words for the linker: Clang 19's device link chokes on `-rpath=FOLDER`.
    fn rpath_flags(&self, folder: &str) -> Vec<String> {
        vec![format!("-Wl,-rpath,{folder}")]
    }

    /// What any link by its drivers needs after the objects, such as another language's runtime.
    fn runtime_flags(&self, _: &Toolchain, contents: &Contents) -> Vec<String> {
        if contents.lacks_cxx_runtime() { words(["-lstdc++"]) } else { Vec::new() }
    }

    /// What a driver of another language needs to link its Fortran objects.
    fn fortran_runtime(&self) -> Vec<String> {
        Vec::new()
    }

    /// Whether its drivers device-link nvcc's objects and add the CUDA runtime.
    fn links_cuda(&self) -> bool {
        false
    }

    /// Variables that keep a program of the target `host` off any GPU that the machine has.
    fn host_variables(&self, _: Model) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// What would mislead someone who builds with this installation by hand, each with its cure.
    fn traps(&self, _: &Toolchain) -> Vec<String> {
        Vec::new()
    }

    /// The start of a runtime library's name, and a glob of the files beside it that it loads by itself.
    fn plugins(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// The trace that its own runtime can print.
    fn trace_source(&self) -> Option<TraceSource>;

    /// Whether `inspect` knows every form in which it embeds device code.
    fn images_understood(&self) -> bool {
        true
    }
}
