//! For `doctor`: what is installed, and what here would mislead a build by hand.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{Toolchain, cuda, dialect, search};
use crate::model::{Family, Machine, Target};
use crate::process::Shell;

/// Every compiler on PATH or in a usual folder, each under one of its names.
pub fn installed_compilers() -> BTreeMap<Family, Vec<PathBuf>> {
    let shell = Shell::default();
    let of_family = |family: &Family| {
        let names: Vec<_> = dialect(*family).driver_names().iter().map(|names| names[0]).collect();
        let mut paths = match family {
            Family::Nvcc => cuda::installed(&shell, Vec::new()),
            _ => search::installed(&shell, &search::folders(&shell, dialect(*family).usual_folders()), &names),
        };
        let mut seen = std::collections::HashSet::new();
        paths.retain(|path| seen.insert(path.canonicalize().ok()));
        (!paths.is_empty()).then_some((*family, paths))
    };
    <Family as strum::VariantArray>::VARIANTS.iter().filter_map(of_family).collect()
}

pub fn traps(toolchain: &Toolchain) -> Vec<String> {
    if toolchain.missing.is_some() {
        return Vec::new();
    }
    let mut notes = toolchain.dialect().traps(toolchain);
    if toolchain.spec.target == Target::Nvidia && toolchain.cupti.is_none() {
        notes.push("CUPTI was not found, so CUDA kernels and GCC's transfers cannot be traced. Install it beside nvcc, or set `cupti`.".to_owned());
    }
    notes.extend(toolchain.passed_over.first().map(|reason| format!("Another was passed over: {reason}.")));
    notes
}

pub fn environment_traps(machine: &Machine) -> Vec<String> {
    let harmful = |(name, value): (&String, &String)| {
        let effect = match (name.as_str(), value.to_lowercase().as_str()) {
            ("OMP_TARGET_OFFLOAD", "disabled") => "keeps every OpenMP region on the host",
            ("ACC_DEVICE_TYPE", "host" | "multicore") => "keeps every OpenACC region on the host",
            (_, "" | "-1") if name.ends_with("VISIBLE_DEVICES") => "hides every GPU",
            _ => return None,
        };
        Some(format!("{name}={value} {effect}; unset it"))
    };
    machine.env.iter().filter_map(harmful).collect()
}
