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
        let signs = ["could not find accel/", "is not configured to support", "could not run lto-wrapper"];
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

    fn traps(&self, toolchain: &Toolchain) -> Vec<String> {
        let (target, old) = (toolchain.spec.target, toolchain.is_before(&[12]));
        let ptxas = toolchain.shell.which("ptxas").map(|path| toolchain.shell.ask(&path, &["--version"]).text);
        let recent_ptxas =
            ptxas.and_then(|banner| super::cuda::version(&banner)).is_some_and(|version| !version.is_before(&[12]));
        let newer_gpu = toolchain
            .arch
            .as_deref()
            .and_then(|arch| arch.strip_prefix("sm_")?.parse::<u32>().ok())
            .is_some_and(|level| level > 80);
        let nvidia = target == Target::Nvidia;
        let traps = [
            (
                target == Target::Host,
                "Without -foffload=disable, GCC silently uses whichever offload compilers are installed; on a machine with a GPU, such a host build needs ACC_DEVICE_TYPE=host.",
            ),
            (
                nvidia,
                "With no usable GPU its programs run on the host and exit 0, under GCC 12 even with OMP_TARGET_OFFLOAD=MANDATORY. ACC_DEVICE_TYPE=nvidia makes OpenACC programs fail instead.",
            ),
            (
                nvidia && recent_ptxas && old,
                "The ptxas on PATH refuses this GCC's architectures; pass -foffload=-Wa,--no-verify.",
            ),
            (
                nvidia && recent_ptxas && !old,
                "The ptxas on PATH can refuse GCC's default architecture; pass -foffload-options=nvptx-none=-march-map=sm_80.",
            ),
            (
                nvidia && newer_gpu && toolchain.is_before(&[15]),
                "This GCC knows architectures up to sm_80, which runs on newer GPUs; -misa refuses a newer one, and -march-map accepts it.",
            ),
            (
                nvidia && !old,
                "Kernels need their own libraries: -foffload-options=-lm for maths, and -latomic likewise for two reductions in one loop. The DT_TEXTREL warning is harmless.",
            ),
            (
                nvidia && old,
                "Kernels need their own libraries: -foffload=-lm for maths. The DT_TEXTREL warning is harmless.",
            ),
        ];
        traps.iter().filter(|(met, _)| *met).map(|(_, note)| (*note).to_owned()).collect()
    }

    fn plugins(&self) -> &'static [(&'static str, &'static str)] {
        &[("libgomp.", "libgomp-plugin-*.so.?")]
    }

    fn trace_source(&self) -> Option<TraceSource> {
        Some(TraceSource::Libgomp)
    }
}
