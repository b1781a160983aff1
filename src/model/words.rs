//! The fixed vocabularies. Their spellings are part of the public interface.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantArray, VariantNames};

macro_rules! vocabulary {
    ($($(#[$doc:meta])* $name:ident { $($body:tt)* })+) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize, JsonSchema, Display, EnumString, VariantArray, VariantNames)]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        pub enum $name { $($body)* }
    )+};
}

vocabulary! {
    Family { Gcc, Llvm, Nvhpc, Nvcc, Generic }
    Target { Host, Cpu, Nvidia, Amd }
    Model { Openacc, Openmp, Cuda, None }
    Language {
        C,
        #[serde(rename = "c++")]
        #[strum(serialize = "c++")]
        Cxx,
        Fortran,
        Cuda,
        #[serde(rename = "cuda-fortran")]
        #[strum(serialize = "cuda-fortran")]
        CudaFortran,
        Cython,
        Python,
    }
    Link { Direct, Static, Shared, Dlopen, Python }
    Rdc { Rdc, Nordc }
    Linker { Offload, Plain, Host }
    BuiltinAxis { Link, Rdc, MainLinker, LibraryLinker }
    RunPolicy { Auto, Always, Never }
    TraceSource { Nvhpc, Libomptarget, Libgomp, Cray, Cupti, None }
    Stage { Compile, Link, Load, Run, Output, Offload, Trace }
    // Worst first: reports sort by this order.
    Verdict { Error, Fail, Timeout, Xpass, Flaky, Xfail, Pass, Built, Skipped }
    StepKind { Compile, Archive, Link, Build, Helper, Run }
    EventKind { Launch, Upload, Download, Allocation, Free, Wait }
    Evidence { Measured, Reported, Inferred }
}

impl Family {
    pub fn targets(self) -> &'static [Target] {
        match self {
            Self::Gcc => &[Target::Host, Target::Nvidia, Target::Amd],
            Self::Nvhpc => &[Target::Host, Target::Nvidia],
            Self::Nvcc => &[Target::Nvidia],
            Self::Llvm | Self::Generic => <Target as VariantArray>::VARIANTS,
        }
    }
}

impl Target {
    pub fn is_gpu(self) -> bool {
        matches!(self, Self::Nvidia | Self::Amd)
    }

    /// The variable that limits which of this target's GPUs a process sees.
    pub fn visibility_variable(self) -> Option<&'static str> {
        match self {
            Self::Nvidia => Some("CUDA_VISIBLE_DEVICES"),
            Self::Amd => Some("ROCR_VISIBLE_DEVICES"),
            Self::Host | Self::Cpu => None,
        }
    }

    pub fn device(self) -> &'static str {
        match self {
            Self::Host => "host",
            Self::Cpu => "CPU offload device",
            Self::Nvidia => "NVIDIA GPU",
            Self::Amd => "AMD GPU",
        }
    }
}

impl Model {
    pub fn uses_directives(self) -> bool {
        matches!(self, Self::Openacc | Self::Openmp)
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Openacc => "OpenACC",
            Self::Openmp => "OpenMP offloading",
            Self::Cuda => "CUDA",
            Self::None => "host code",
        }
    }
}

impl Language {
    pub fn of(source: &Path) -> Option<Self> {
        let extension = source.extension()?.to_str()?;
        if extension == "C" {
            return Some(Self::Cxx);
        }
        Some(match extension.to_ascii_lowercase().as_str() {
            "c" => Self::C,
            "cc" | "cpp" | "cxx" | "c++" => Self::Cxx,
            "f" | "for" | "f90" | "f95" | "f03" | "f08" => Self::Fortran,
            "cu" => Self::Cuda,
            "cuf" => Self::CudaFortran,
            "pyx" => Self::Cython,
            "py" => Self::Python,
            _ => return None,
        })
    }

    pub fn is_fortran(self) -> bool {
        matches!(self, Self::Fortran | Self::CudaFortran)
    }

    pub fn is_cuda(self) -> bool {
        matches!(self, Self::Cuda | Self::CudaFortran)
    }
}

impl Link {
    pub fn makes_shared_library(self) -> bool {
        !matches!(self, Self::Direct | Self::Static)
    }
}

impl BuiltinAxis {
    pub fn name(self) -> &'static str {
        <Self as VariantNames>::VARIANTS[self as usize]
    }

    pub fn values(self) -> &'static [&'static str] {
        match self {
            Self::Link => <Link as VariantNames>::VARIANTS,
            Self::Rdc => <Rdc as VariantNames>::VARIANTS,
            Self::MainLinker | Self::LibraryLinker => <Linker as VariantNames>::VARIANTS,
        }
    }
}

impl Verdict {
    /// Whether a person has to look at the cell.
    pub fn is_unexpected(self) -> bool {
        self <= Self::Xpass
    }

    /// Whether it failed in a way that no rule excuses.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Fail | Self::Timeout)
    }

    /// Whether the program ran and met every expectation.
    pub fn is_success(self) -> bool {
        matches!(self, Self::Pass | Self::Flaky)
    }

    pub fn symbol(self) -> &'static str {
        match self {
            Self::Error => "!",
            Self::Fail => "✗",
            Self::Timeout => "◷",
            Self::Xpass => "↑",
            Self::Flaky => "~",
            Self::Xfail => "⊘",
            Self::Pass => "✓",
            Self::Built => "□",
            Self::Skipped => "–",
        }
    }
}

impl EventKind {
    pub fn is_transfer(self) -> bool {
        matches!(self, Self::Upload | Self::Download)
    }
}
