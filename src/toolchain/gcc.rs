//! GCC: OpenACC and OpenMP, for the host or through its nvptx and amdgcn offload compilers.

use std::sync::LazyLock;

use regex::Regex;

use super::{Dialect, Options, Toolchain, probe, words};
use crate::model::{Language, Model, Target, TraceSource, Version, regex};

pub struct Gcc;

impl Dialect for Gcc {
    fn driver_names(&self) -> &'static [[&'static str; 3]] {
        &[["gcc", "g++", "gfortran"]]
    }

    fn version(&self, banner: &str) -> Option<Version> {
        static VERSION: LazyLock<Regex> = LazyLock::new(|| regex(r"\) ([0-9]+(?:\.[0-9]+)+)"));
        VERSION.captures(banner)?[1].parse().ok()
    }

    fn to_install(&self, language: Language) -> &'static str {
        match language {
            Language::Cxx => "g++",
            Language::Fortran => "gfortran",
            _ => "GCC",
        }
    }

    fn complete(&self, toolchain: &mut Toolchain) -> Result<(), String> {
        let package = match toolchain.spec.target {
            Target::Nvidia => "nvptx",
            Target::Amd => "amdgcn",
            Target::Host | Target::Cpu => return Ok(()),
        };
        let major = toolchain.version.as_ref().map_or("N".to_owned(), |version| version.major().to_string());
        let remedy = format!("install its offload compiler (Debian, Ubuntu: gcc-{major}-offload-{package})");
        let signs = ["could not find accel/", "is not configured to support", "offload compiler"];
        probe::check_installed(toolchain, Model::Openacc, &signs.map(|sign| (sign, remedy.as_str())))
    }

    fn supports_model(&self, _: &Toolchain, _: Model) -> bool {
        true
    }

    fn offload_flags(&self, toolchain: &Toolchain, options: Options) -> Vec<String> {
        let mut flags = match options.model {
            Model::Openacc => words(["-fopenacc"]),
            Model::Openmp => words(["-fopenmp"]),
            Model::Cuda | Model::None => return Vec::new(),
        };
        let arch = toolchain.arch.as_deref().unwrap_or_default();
        flags.extend(match (toolchain.spec.target, toolchain.is_before(&[12])) {
            // Left unsaid, a distribution's GCC uses whichever offload compilers are installed.
            (Target::Host | Target::Cpu, _) => words(["-foffload=disable"]),
            // `-march-map` takes the newest architecture that this GCC knows and the GPU runs.
            (Target::Nvidia, false) => {
                let arch = arch.trim_end_matches(['a', 'f']);
                let known = if toolchain.is_before(&[16]) && arch.len() > "sm_90".len() { "sm_90" } else { arch };
                words(["-foffload=nvptx-none", &format!("-foffload-options=nvptx-none=-march-map={known}")])
            }
            // These know only architectures that a recent ptxas refuses to verify.
            (Target::Nvidia, true) => words(["-foffload=nvptx-none", "-foffload=-Wa,--no-verify"]),
            (Target::Amd, false) => {
                words(["-foffload=amdgcn-amdhsa", &format!("-foffload-options=amdgcn-amdhsa=-march={arch}")])
            }
            (Target::Amd, true) => vec![format!("-foffload=amdgcn-amdhsa=-march={arch}")],
        });
        flags
    }

    fn reporting_flags(&self, _: &Toolchain, options: Options) -> Vec<String> {
        if options.model.uses_directives() { words(["-fopt-info-omp"]) } else { Vec::new() }
    }

    fn fortran_runtime(&self) -> Vec<String> {
        words(["-lgfortran", "-lm"])
    }

    /// libgomp picks a GPU even for a program with no device image, which then dies.
    fn host_variables(&self, model: Model) -> &'static [(&'static str, &'static str)] {
        match model {
            Model::Openacc => &[("ACC_DEVICE_TYPE", "host")],
            Model::Openmp => &[("OMP_TARGET_OFFLOAD", "disabled")],
            Model::Cuda | Model::None => &[],
        }
    }

    fn trace_source(&self) -> Option<TraceSource> {
        Some(TraceSource::Libgomp)
    }
}
