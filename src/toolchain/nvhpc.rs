//! The NVIDIA HPC SDK and PGI before it. Written from their documentation: neither has been run.
//!
//! Their drivers stop at any switch that they do not know, so only documented ones are given.

use std::sync::LazyLock;

use regex::Regex;

use super::{Contents, Dialect, Options, Toolchain, words};
use crate::config::ToolchainSpec;
use crate::model::{Language, Model, Rdc, Target, TraceSource, Version, regex};

pub const FOLDERS: &str = "opt/nvidia/hpc_sdk/Linux_*/*.*/compilers/bin";

pub struct Nvhpc;

/// By version, because recent releases still answer to the old names.
fn is_pgi(toolchain: &Toolchain) -> bool {
    toolchain.is_before(&[20, 5])
}

impl Dialect for Nvhpc {
    fn driver_names(&self) -> &'static [[&'static str; 3]] {
        &[["nvc", "nvc++", "nvfortran"], ["pgcc", "pgc++", "pgfortran"], ["pgcc", "pgc++", "pgf90"]]
    }

    fn usual_folders(&self) -> &'static [&'static str] {
        &[FOLDERS, "opt/pgi/linux*/*.*/bin"]
    }

    fn version(&self, banner: &str) -> Option<Version> {
        static VERSION: LazyLock<Regex> = LazyLock::new(|| regex(r" ([0-9]+\.[0-9]+)-[0-9]+ .*target on"));
        VERSION.captures(banner)?[1].parse().ok()
    }

    fn to_install(&self, _: Language) -> &'static str {
        "the NVIDIA HPC SDK"
    }

    /// `nvc` is also the name of a VHDL compiler.
    fn complete(&self, toolchain: &mut Toolchain) -> Result<(), String> {
        match toolchain.version.is_none() && toolchain.spec.compilers.is_empty() {
            true => Err("the nvc that was found is not NVIDIA's; install the NVIDIA HPC SDK".into()),
            false => Ok(()),
        }
    }

    fn default_arch(&self, toolchain: &Toolchain) -> Option<&'static str> {
        (toolchain.spec.target == Target::Nvidia).then_some(if is_pgi(toolchain) { "sm_70" } else { "sm_80" })
    }

    fn supports_model(&self, toolchain: &Toolchain, model: Model) -> bool {
        model != Model::Openmp || toolchain.spec.target == Target::Host || !is_pgi(toolchain)
    }

    fn supports_language(&self, _: Language) -> bool {
        true
    }

    fn has_rdc(&self, spec: &ToolchainSpec, _: &[Language]) -> bool {
        spec.target == Target::Nvidia
    }

    fn default_rdc(&self) -> Rdc {
        Rdc::Rdc
    }

    fn offload_flags(&self, toolchain: &Toolchain, options: Options) -> Vec<String> {
        let pgi = is_pgi(toolchain);
        if toolchain.spec.target == Target::Host {
            return match options.model {
                Model::Openacc if pgi => words(["-acc", "-ta=multicore"]),
                Model::Openacc => words(["-acc=host"]),
                Model::Openmp => words(["-mp"]),
                Model::Cuda | Model::None => Vec::new(),
            };
        }
        let mut flags = match options.model {
            Model::Openacc => words(["-acc"]),
            Model::Openmp => words(["-mp=gpu"]),
            Model::None if !options.has_cuda => return Vec::new(),
            Model::Cuda | Model::None => Vec::new(),
        };
        let arch = toolchain.arch.iter().map(|arch| arch.trim_end_matches(['a', 'f']).replace("sm_", "cc"));
        let details = arch.chain(options.rdc.map(|rdc| rdc.to_string())).collect::<Vec<_>>().join(",");
        flags.push(format!("{}{details}", if pgi { "-ta=tesla:" } else { "-gpu=" }));
        if options.has_cuda || options.model == Model::Cuda {
            flags.push(if pgi { "-Mcuda" } else { "-cuda" }.into());
        }
        flags
    }

    fn reporting_flags(&self, _: &Toolchain, options: Options) -> Vec<String> {
        match options.model {
            Model::Openacc => words(["-Minfo=accel"]),
            Model::Openmp => words(["-Minfo=mp"]),
            Model::Cuda | Model::None => Vec::new(),
        }
    }

    fn runtime_flags(&self, _: &Toolchain, contents: &Contents) -> Vec<String> {
        let foreign_main =
            contents.driver == Language::Fortran && contents.entry.is_some_and(|entry| !entry.is_fortran());
        let wanted = [(foreign_main, "-Mnomain"), (contents.lacks_cxx_runtime(), "-lstdc++")];
        wanted.iter().filter(|(wanted, _)| *wanted).map(|(_, flag)| (*flag).to_owned()).collect()
    }

    fn links_cuda(&self) -> bool {
        true
    }

    fn plugins(&self) -> &'static [(&'static str, &'static str)] {
        &[("libacc", "libacc*.so"), ("libacc", "libcudadevice.so")]
    }

    fn trace_source(&self) -> Option<TraceSource> {
        Some(TraceSource::Nvhpc)
    }

    fn images_understood(&self) -> bool {
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_is_read_whatever_the_driver_is_called() {
        for (banner, version) in [
            ("\npgfortran (aka nvfortran) 25.11-0 64-bit target on x86-64 Linux -tp znver4\nPGI Compilers", "25.11"),
            ("\npgc++ (aka pgc++19) 19.10-0 LLVM 64-bit target on x86-64 Linux -tp skylake", "19.10"),
            ("\nnvc 21.3-0 linuxarm64 target on aarch64 Linux", "21.3"),
        ] {
            assert_eq!(Nvhpc.version(banner).unwrap().to_string(), version);
        }
        assert!(Nvhpc.version("nvc 1.11.3 (Using LLVM 17.0.6)").is_none());
    }
}
