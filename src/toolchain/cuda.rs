//! CUDA toolkits, which every family needs for `.cu` sources and for CUPTI.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::{Program, Toolchain, search, words};
use crate::model::{Language, Rdc, Version, regex};
use crate::process::Shell;

pub const NOT_FOUND: &str = "nvcc was not found; install the CUDA toolkit, or set `cuda` or CUDA_HOME";

const USUAL_FOLDERS: &[&str] = &["usr/local/cuda/bin", "usr/local/cuda-*/bin", "opt/cuda*/bin", super::nvhpc::FOLDERS];
const LIBRARY_FOLDERS: [&str; 5] = ["targets/*/lib", "lib64", "lib", "lib/*-linux-gnu", "extras/CUPTI/lib64"];

#[derive(Clone, Debug)]
pub struct Cuda {
    pub nvcc: Program,
    pub version: Option<Version>,
    pub root: PathBuf,
}

impl Cuda {
    fn library(&self, name: &str) -> Option<PathBuf> {
        library_below(&self.root, name)
    }

    pub fn flags(toolchain: &Toolchain, rdc: Option<Rdc>) -> Vec<String> {
        let arch = toolchain.arch.iter().map(|arch| format!("-arch={arch}"));
        arch.chain(rdc.map(|rdc| format!("-rdc={}", rdc == Rdc::Rdc))).collect()
    }

    /// What a linker other than nvcc needs for nvcc's objects.
    pub fn runtime_flags(&self) -> Vec<String> {
        // By path: `-L` would also expose whatever else is there, such as conda's own libgomp.
        let runtime = self.library("libcudart_static.a").map(|path| path.to_string_lossy().into_owned());
        [vec![runtime.unwrap_or_else(|| "-lcudart_static".into())], words(["-ldl", "-lrt", "-lpthread"])].concat()
    }

    /// The toolkit on PyPI keeps its libraries where its own nvcc does not look.
    pub fn search_flag(&self) -> Option<String> {
        let folder = self.root.join("lib");
        (self.library("libcudart_static.a")?.parent()? == folder).then(|| format!("-L{}", folder.display()))
    }
}

fn library_below(root: &Path, name: &str) -> Option<PathBuf> {
    LIBRARY_FOLDERS.iter().find_map(|folder| search::glob_below(root, &format!("{folder}/{name}")).pop())
}

pub fn version(banner: &str) -> Option<Version> {
    static RELEASE: LazyLock<Regex> = LazyLock::new(|| regex(r"release ([0-9]+\.[0-9]+)"));
    RELEASE.captures(banner)?[1].parse().ok()
}

/// Each nvcc in the `preferred` folders, then where the environment points, then in the usual places.
pub fn installed(shell: &Shell, preferred: Vec<PathBuf>) -> Vec<PathBuf> {
    let homes = ["CUDA_HOME", "CUDA_PATH"].iter().filter_map(|name| Some(Path::new(&shell.var(name)?).join("bin")));
    let folders = preferred
        .into_iter()
        .chain(homes.filter(|home| home.is_absolute()))
        .chain(search::folders(shell, USUAL_FOLDERS));
    folders.filter_map(|folder| shell.which(folder.join("nvcc"))).collect()
}

/// The toolkits that the toolchain could use, best first. Each is examined only when it is asked for.
pub fn toolkits(toolchain: &Toolchain) -> impl Iterator<Item = Cuda> + '_ {
    let shell = &toolchain.shell;
    let paths: Vec<PathBuf> = match toolchain.spec.compilers.get(&Language::Cuda) {
        Some(named) => shell.which(named).into_iter().collect(),
        None => {
            // NVHPC's device link refuses objects from a toolkit newer than its own.
            let own = toolchain.drivers.values().filter(|_| toolchain.dialect().links_cuda());
            let own = own.filter_map(|driver| driver.path.parent().map(Path::to_owned));
            installed(shell, own.collect())
        }
    };
    paths.into_iter().map(|path| toolkit(toolchain, path))
}

pub fn toolkit(toolchain: &Toolchain, nvcc: PathBuf) -> Cuda {
    let shell = &toolchain.shell;
    let beside = nvcc.canonicalize().ok().and_then(|path| Some(path.parent()?.parent()?.to_owned()));
    let root = beside.filter(|root| library_below(root, "libcudart_static.a").is_some()).or_else(|| {
        // This nvcc is a wrapper; the real one says where it is.
        let plan = toolchain.ask(&nvcc, &["--dryrun", "-E", "-x", "cu", "/dev/null"]).text;
        Some(Path::new(plan.lines().find_map(|line| line.strip_prefix("#$ _HERE_="))?).parent()?.to_owned())
    });
    let version = version(&toolchain.ask(&nvcc, &["--version"]).text);
    Cuda { version, root: root.unwrap_or_else(|| nvcc.clone()), nvcc: search::program(shell, nvcc) }
}

pub fn find_cupti(toolchain: &Toolchain) -> Option<PathBuf> {
    const NAME: &str = "libcupti.so*";
    let on_loader_path = || {
        let folders = toolchain.shell.var("LD_LIBRARY_PATH")?;
        let mut folders = std::env::split_paths(&folders).filter(|folder| folder.is_absolute());
        folders.find_map(|folder| search::glob_below(&folder, NAME).pop())
    };
    let named = toolchain.spec.cupti.clone();
    named
        .or_else(|| toolchain.cuda.as_ref()?.library(NAME))
        .or_else(on_loader_path)
        .or_else(|| toolkits(toolchain).find_map(|cuda| cuda.library(NAME)))
}
