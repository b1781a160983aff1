//! nvcc alone: CUDA, with C and C++ passed on to its host compiler.

use std::path::Path;

use super::{Contents, Cuda, Dialect, Options, Toolchain, cuda, words};
use crate::config::ToolchainSpec;
use crate::model::{Language, Model, TraceSource, Version};

pub struct Nvcc;

fn is_nvcc(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().contains("nvcc"))
}

impl Dialect for Nvcc {
    fn driver_names(&self) -> &'static [[&'static str; 3]] {
        &[]
    }

    fn version(&self, banner: &str) -> Option<Version> {
        cuda::version(banner)
    }

    fn to_install(&self, _: Language) -> &'static str {
        "the CUDA toolkit"
    }

    fn find(&self, toolchain: &mut Toolchain) -> Result<(), String> {
        let named = toolchain.spec.compilers.values().rfind(|path| is_nvcc(path));
        let toolkit = match named.and_then(|name| toolchain.shell.which(name)) {
            Some(path) => cuda::toolkit(toolchain, path),
            None => cuda::toolkits(toolchain).next().ok_or(cuda::NOT_FOUND)?,
        };
        toolchain.version = toolkit.version.clone();
        toolchain.drivers = [Language::C, Language::Cxx].map(|language| (language, toolkit.nvcc.clone())).into();
        toolchain.arch = toolchain.arch.take().or_else(|| self.default_arch(toolchain).map(Into::into));
        toolchain.cuda = Some(toolkit);
        Ok(())
    }

    fn supports_model(&self, _: &Toolchain, model: Model) -> bool {
        !model.uses_directives()
    }

    fn supports_language(&self, language: Language) -> bool {
        !language.is_fortran()
    }

    fn has_rdc(&self, _: &ToolchainSpec, languages: &[Language]) -> bool {
        languages.is_empty() || languages.contains(&Language::Cuda)
    }

    fn offload_flags(&self, toolchain: &Toolchain, options: Options) -> Vec<String> {
        let named =
            [Language::Cxx, Language::C].into_iter().filter_map(|language| toolchain.spec.compilers.get(&language));
        let host = named.filter(|path| !is_nvcc(path)).take(1).map(|path| format!("-ccbin={}", path.display()));
        Cuda::flags(toolchain, options.rdc).into_iter().chain(host).collect()
    }

    fn pic_flags(&self) -> Vec<String> {
        words(["-Xcompiler", "-fPIC"])
    }

    fn rpath_flags(&self, folder: &str) -> Vec<String> {
        words(["-Xlinker", &format!("-rpath={folder}")])
    }

    fn runtime_flags(&self, toolchain: &Toolchain, _: &Contents) -> Vec<String> {
        toolchain.cuda.iter().filter_map(Cuda::search_flag).collect()
    }

    fn links_cuda(&self) -> bool {
        true
    }

    fn trace_source(&self) -> Option<TraceSource> {
        None
    }
}
