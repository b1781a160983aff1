//! This machine and the GPUs that this process may use.

use std::path::Path;

use super::search;
use crate::model::{Env, Gpu, Machine, Target};
use crate::process::Shell;

/// Inherited variables that change where or how a program offloads. Only these are ever stored.
const STEERING_VARIABLES: [&str; 16] = [
    "ACC_DEVICE_NUM",
    "ACC_DEVICE_TYPE",
    "CUDA_DEVICE_MAX_CONNECTIONS",
    "CUDA_DEVICE_ORDER",
    "CUDA_LAUNCH_BLOCKING",
    "CUDA_MODULE_LOADING",
    "CUDA_VISIBLE_DEVICES",
    "GOMP_OPENACC_DIM",
    "HIP_VISIBLE_DEVICES",
    "HSA_OVERRIDE_GFX_VERSION",
    "HSA_XNACK",
    "OMP_DEFAULT_DEVICE",
    "OMP_NUM_TEAMS",
    "OMP_NUM_THREADS",
    "OMP_TARGET_OFFLOAD",
    "ROCR_VISIBLE_DEVICES",
];

/// Looks only for the GPUs of these targets, because asking a driver can take a second.
pub fn machine(targets: &[Target]) -> Machine {
    let system = rustix::system::uname();
    let inherited = STEERING_VARIABLES.iter().filter_map(|name| Some(((*name).to_owned(), std::env::var(name).ok()?)));
    let env: Env = inherited.collect();
    let mut gpus = Vec::new();
    for (target, installed) in [(Target::Nvidia, nvidia_gpus as fn() -> _), (Target::Amd, amd_gpus)] {
        if targets.contains(&target) {
            let list = target.visibility_variable().and_then(|name| env.get(name));
            gpus.extend(visible(installed(), list.map(String::as_str)));
        }
    }
    Machine {
        host: system.nodename().to_string_lossy().into_owned(),
        system: format!("{} {}", system.sysname().to_string_lossy(), system.machine().to_string_lossy()),
        gpus,
        env,
    }
}

/// Like the drivers, reads the list up to its first entry that names no GPU.
fn visible(installed: Vec<Gpu>, list: Option<&str>) -> Vec<Gpu> {
    let Some(list) = list else { return installed };
    let named = |entry: &str| {
        let gpu = match entry.parse::<usize>() {
            Ok(index) => installed.get(index),
            Err(_) if entry.starts_with("MIG-") => installed.first(),
            Err(_) => installed.iter().find(|gpu| entry.starts_with("GPU-") && gpu.id.starts_with(entry)),
        };
        Some(Gpu { id: entry.to_owned(), ..gpu?.clone() })
    };
    list.split(',').map(str::trim).map_while(named).collect()
}

fn nvidia_gpus() -> Vec<Gpu> {
    let shell = Shell::default();
    let Some(smi) = shell.which("nvidia-smi") else {
        let files = search::glob_below(Path::new("/dev"), "nvidia[0-9]*");
        return (0..files.len()).map(|index| unnamed(Target::Nvidia, index)).collect();
    };
    // Drivers before 510 do not know `compute_cap`.
    let answers = ["uuid,name,driver_version,compute_cap", "uuid,name,driver_version"].into_iter();
    let mut answers =
        answers.map(|fields| shell.ask(&smi, &[&format!("--query-gpu={fields}"), "--format=csv,noheader"]));
    answers.find(|answer| answer.success).iter().flat_map(|answer| answer.text.lines()).filter_map(nvidia_gpu).collect()
}

fn nvidia_gpu(line: &str) -> Option<Gpu> {
    let mut fields = line.split(", ").map(str::trim);
    Some(Gpu {
        target: Target::Nvidia,
        id: fields.next().filter(|id| id.starts_with("GPU-"))?.to_owned(),
        name: fields.next()?.to_owned(),
        driver: fields.next().map(Into::into),
        arch: fields
            .next()
            .filter(|level| level.parse::<f32>().is_ok())
            .map(|level| format!("sm_{}", level.replace('.', ""))),
    })
}

fn amd_gpus() -> Vec<Gpu> {
    let mut nodes = search::glob_below(Path::new("/sys/class/kfd/kfd/topology/nodes"), "*/properties");
    nodes.reverse();
    let archs = nodes.iter().filter_map(|node| amd_arch(&std::fs::read_to_string(node).ok()?));
    let usable = archs.filter(|_| Path::new("/dev/kfd").exists());
    usable.enumerate().map(|(index, arch)| Gpu { arch: Some(arch), ..unnamed(Target::Amd, index) }).collect()
}

/// The kernel writes gfx90a as 90010, and 0 for a CPU.
fn amd_arch(properties: &str) -> Option<String> {
    let number: u32 = properties.lines().find_map(|line| line.strip_prefix("gfx_target_version "))?.parse().ok()?;
    (number > 0).then(|| format!("gfx{}{:x}{:x}", number / 10000, number / 100 % 100, number % 100))
}

fn unnamed(target: Target, index: usize) -> Gpu {
    Gpu { target, id: index.to_string(), name: target.device().to_owned(), arch: None, driver: None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_inherited_list_limits_the_gpus() {
        let installed = || {
            ["GPU-aa, NVIDIA H200, 580.1, 9.0", "GPU-bb, Tesla T4, 580.1, 7.5"].map(|line| nvidia_gpu(line).unwrap())
        };
        let archs = |list| visible(installed().into(), list).into_iter().filter_map(|gpu| gpu.arch).collect::<Vec<_>>();
        assert_eq!(archs(None), ["sm_90", "sm_75"]);
        assert_eq!(archs(Some("1,0")), ["sm_75", "sm_90"]);
        assert_eq!(archs(Some("GPU-b,7,0")), ["sm_75"]);
        assert!(archs(Some("")).is_empty() && archs(Some("-1")).is_empty());
    }

    #[test]
    fn amd_versions_are_spelt_as_compilers_do() {
        assert_eq!(amd_arch("simd_count 440\ngfx_target_version 90010\n").as_deref(), Some("gfx90a"));
        assert_eq!(amd_arch("gfx_target_version 110000\n").as_deref(), Some("gfx1100"));
        assert_eq!(amd_arch("gfx_target_version 0\n"), None);
    }
}
