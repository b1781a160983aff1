//! Clang and Flang: OpenMP through libomptarget, whose CPU device needs no GPU.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::{Dialect, Options, Toolchain, cuda, probe, words};
use crate::model::{Language, Model, Target, TraceSource, Version, regex};

pub struct Llvm;

const RUNTIME: &str = "install its OpenMP offload runtime (Debian, Ubuntu: libomp-N-dev clang-tools-N lld-N)";
const SIGNS_OF_ABSENCE: [(&str, &str); 7] = [
    ("cannot find libdevice", "install a CUDA toolkit, or set `cuda` or CUDA_HOME"),
    ("cannot find ROCm device library", "install ROCm's device libraries"),
    ("'omp.h' file not found", RUNTIME),
    ("cannot find -lomp", RUNTIME),
    ("no library 'libomptarget", RUNTIME),
    ("doesn't exist!", RUNTIME),
    ("posix_spawn failed", RUNTIME),
];

impl Dialect for Llvm {
    fn driver_names(&self) -> &'static [[&'static str; 3]] {
        &[["clang", "clang++", "flang"], ["clang", "clang++", "flang-new"]]
    }

    fn usual_folders(&self) -> &'static [&'static str] {
        &["opt/rocm*/llvm/bin"]
    }

    fn version(&self, banner: &str) -> Option<Version> {
        static VERSION: LazyLock<Regex> = LazyLock::new(|| regex(r"version ([0-9]+(?:\.[0-9]+)+)"));
        VERSION.captures(banner)?[1].parse().ok()
    }

    fn to_install(&self, language: Language) -> &'static str {
        match language {
            Language::Fortran => "Flang",
            _ => "Clang with its offload runtime (Debian: clang-19 clang-tools-19 libomp-19-dev lld-19)",
        }
    }

    fn complete(&self, toolchain: &mut Toolchain) -> Result<(), String> {
        let runtime = if toolchain.spec.target == Target::Host { "libomp.so" } else { "libomptarget.so" };
        if let Some(driver) = toolchain.drivers.values().next() {
            let answer = toolchain.ask(&driver.path, &[format!("-print-file-name={runtime}")]);
            let folder = Path::new(answer.text.trim()).parent().filter(|folder| folder.is_absolute());
            toolchain.runtime_folder = folder.and_then(|folder| folder.canonicalize().ok());
        }
        if toolchain.spec.target == Target::Nvidia {
            choose_toolkit(toolchain)?;
        }
        probe::check_installed(toolchain, Model::Openmp, &SIGNS_OF_ABSENCE)
    }

    fn supports_model(&self, _: &Toolchain, model: Model) -> bool {
        model != Model::Openacc
    }

    fn offload_flags(&self, toolchain: &Toolchain, options: Options) -> Vec<String> {
        if options.model != Model::Openmp {
            return Vec::new();
        }
        let mut flags = words(["-fopenmp"]);
        flags.extend(toolchain.arch.iter().map(|arch| format!("--offload-arch={arch}")));
        match toolchain.spec.target {
            Target::Cpu => flags.push(format!("-fopenmp-targets={}", cpu_triple())),
            Target::Nvidia => {
                flags.extend(toolchain.cuda.iter().map(|cuda| format!("--cuda-path={}", cuda.root.display())));
                // Only releases before 21 look for a device runtime for each architecture there.
                let folder = toolchain.runtime_folder.iter().filter(|_| toolchain.is_before(&[21]));
                flags.extend(folder.map(|folder| format!("--libomptarget-nvptx-bc-path={}", folder.display())));
            }
            Target::Host | Target::Amd => {}
        }
        flags
    }

    /// libomptarget knows the names of variables only where there is some debug information.
    fn reporting_flags(&self, toolchain: &Toolchain, options: Options) -> Vec<String> {
        let traced = options.model == Model::Openmp && toolchain.spec.target != Target::Host;
        if traced { words(["-gline-tables-only"]) } else { Vec::new() }
    }

    fn traps(&self, toolchain: &Toolchain) -> Vec<String> {
        let folder = toolchain.runtime_folder.as_ref().map(|folder| folder.display());
        let rpath =
            folder.map(|folder| format!("Its runtime may be off the loader's path; link with -Wl,-rpath,{folder}."));
        let risky = |cuda: &cuda::Cuda| toolchain.spec.target == Target::Nvidia && !suits(toolchain, cuda);
        let toolkit = cuda::toolkits(toolchain).find(risky).map(|cuda| {
            format!(
                "Built with the CUDA 13 in {}, its programs silently run on the host; give --cuda-path a CUDA 12.",
                cuda.root.display()
            )
        });
        rpath.into_iter().chain(toolkit).collect()
    }

    fn plugins(&self) -> &'static [(&'static str, &'static str)] {
        &[("libomptarget.", "libomptarget.rtl.*.so*")]
    }

    fn trace_source(&self) -> Option<TraceSource> {
        Some(TraceSource::Libomptarget)
    }
}

fn cpu_triple() -> String {
    match std::env::consts::ARCH {
        "x86_64" => "x86_64-pc-linux-gnu".into(),
        "powerpc64" => "powerpc64le-ibm-linux-gnu".into(),
        arch => format!("{arch}-unknown-linux-gnu"),
    }
}

/// Clang 19 links against CUDA 13 without complaint, and its programs then run on the host.
fn suits(toolchain: &Toolchain, cuda: &cuda::Cuda) -> bool {
    !toolchain.is_before(&[22]) || cuda.version.as_ref().is_none_or(|version| version.is_before(&[13]))
}

fn choose_toolkit(toolchain: &mut Toolchain) -> Result<(), String> {
    let spec = &toolchain.spec;
    let chosen_by_user = spec.compilers.contains_key(&Language::Cuda)
        || spec.settings.flags.iter().any(|flag| flag.starts_with("--cuda-path"));
    if chosen_by_user || toolchain.cuda.as_ref().is_none_or(|cuda| suits(toolchain, cuda)) {
        return Ok(());
    }
    let toolkit = cuda::toolkits(toolchain).find(|cuda| suits(toolchain, cuda));
    toolchain.cuda =
        Some(toolkit.ok_or("this Clang needs a CUDA toolkit older than 13; install CUDA 12, or set `cuda`")?);
    Ok(())
}
