//! Matrices that offmatrix writes itself, for `try`, `init` and `doctor`. They are ordinary TOML.

mod sources;
mod starter;

pub use sources::{Request, Trial};
pub use starter::{PROBES, library_files, starter_files, starter_matrix};

use crate::model::{Family, Target};

/// Every toolchain that can be found without being described.
const STANDARD: [(&str, Family, Target); 8] = [
    ("gcc-host", Family::Gcc, Target::Host),
    ("gcc-nvidia", Family::Gcc, Target::Nvidia),
    ("gcc-amd", Family::Gcc, Target::Amd),
    ("clang-cpu", Family::Llvm, Target::Cpu),
    ("clang-nvidia", Family::Llvm, Target::Nvidia),
    ("clang-amd", Family::Llvm, Target::Amd),
    ("nvcc", Family::Nvcc, Target::Nvidia),
    ("nvhpc", Family::Nvhpc, Target::Nvidia),
];

fn toolchain_table(name: &str, family: Family, target: Target) -> String {
    format!("[toolchains.{name}]\nfamily = \"{family}\"\ntarget = \"{target}\"\nflags = [\"-O2\"]\n")
}

pub fn standard_toolchains() -> String {
    STANDARD.map(|(name, family, target)| toolchain_table(name, family, target)).join("\n")
}
