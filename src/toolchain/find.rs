//! From a toolchain's definition to the best matching compilers that are installed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::tools::{Needs, Tools};
use super::{Toolchain, cuda, key_of, modules, search};
use crate::cache::Cache;
use crate::config::{Matrix, ToolchainSpec};
use crate::model::{Gpu, Language, Target};
use crate::process::Shell;

const LANGUAGES: [Language; 3] = [Language::C, Language::Cxx, Language::Fortran];
const MPI_WRAPPERS: [[&str; 3]; 2] = [["mpicc", "mpicxx", "mpifort"], ["mpicc", "mpic++", "mpif90"]];

/// Each search takes up to a probe build, so they run side by side.
pub fn find_all(matrix: &Matrix, specs: &[&ToolchainSpec], gpus: &[Gpu], cache: Option<&Arc<Cache>>) -> Vec<Toolchain> {
    let needs = &Needs::of(matrix);
    std::thread::scope(|scope| {
        let searches: Vec<_> =
            specs.iter().map(|spec| scope.spawn(move || find(spec, needs, gpus, cache.cloned()))).collect();
        searches.into_iter().map(joined).collect()
    })
}

fn joined<T>(thread: std::thread::ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn find(spec: &ToolchainSpec, needs: &Needs, gpus: &[Gpu], cache: Option<Arc<Cache>>) -> Toolchain {
    let gpu_arch = gpus.iter().find(|gpu| gpu.target == spec.target).and_then(|gpu| gpu.arch.clone());
    let mut toolchain = Toolchain {
        spec: spec.clone(),
        shell: Shell::default(),
        module_env: Arc::default(),
        cache,
        drivers: BTreeMap::new(),
        version: None,
        arch: spec.arch.clone().or(gpu_arch),
        cuda: None,
        cupti: None,
        runtime_folder: None,
        tools: Tools::default(),
        missing: None,
        passed_over: Vec::new(),
    };
    toolchain.missing = fill_in(&mut toolchain, needs).err();
    toolchain
}

fn fill_in(toolchain: &mut Toolchain, needs: &Needs) -> Result<(), String> {
    toolchain.shell = Shell::layered(&toolchain.module_env, &toolchain.spec.settings.env);
    if !toolchain.spec.modules.is_empty() {
        toolchain.module_env = Arc::new(modules::load(&toolchain.shell, &toolchain.spec.modules)?);
        toolchain.shell = Shell::layered(&toolchain.module_env, &toolchain.spec.settings.env);
    }
    for (language, name) in &toolchain.spec.compilers {
        if toolchain.shell.which(name).is_none() {
            return Err(format!("{} was not found; install it, or correct `{}`", name.display(), key_of(*language)));
        }
    }
    // Asking Python can take as long as the trial build, and needs no compiler.
    let bare = toolchain.clone();
    let (found, tools) = std::thread::scope(|scope| {
        let tools = scope.spawn(|| Tools::find(&bare, needs));
        (toolchain.dialect().find(toolchain), joined(tools))
    });
    found?;
    if toolchain.spec.target == Target::Nvidia {
        toolchain.cupti = cuda::find_cupti(toolchain);
    }
    toolchain.tools = tools;
    Ok(())
}

/// Takes the first set of drivers that works for the target, trying those with most languages first.
pub fn choose_drivers(toolchain: &mut Toolchain) -> Result<(), String> {
    let dialect = toolchain.dialect();
    let mut candidates = candidates(toolchain);
    candidates.sort_by_key(|drivers| std::cmp::Reverse(drivers.len()));

    for drivers in candidates {
        let mut candidate = toolchain.clone();
        let banner = drivers.values().next().map(|driver| candidate.ask(driver, &["--version"]));
        candidate.version = banner.and_then(|banner| dialect.version(&banner.text));
        let drivers = drivers.into_iter().map(|(language, path)| (language, search::program(&toolchain.shell, path)));
        candidate.drivers = drivers.collect();
        candidate.arch = candidate.arch.take().or_else(|| dialect.default_arch(&candidate).map(Into::into));
        if candidate.spec.target == Target::Nvidia {
            let best = cuda::toolkits(&candidate).next();
            candidate.cuda = best;
        }
        match dialect.complete(&mut candidate) {
            Ok(()) => {
                *toolchain = candidate;
                return Ok(());
            }
            Err(failure) => toolchain.passed_over.push(failure),
        }
    }
    Err(toolchain.passed_over.first().cloned().unwrap_or_else(|| {
        let name = dialect.driver_names().first().map_or("its compiler", |names| names[0]);
        format!("{name} was not found; install {}", dialect.to_install(Language::C))
    }))
}

fn candidates(toolchain: &Toolchain) -> Vec<BTreeMap<Language, PathBuf>> {
    let (shell, dialect) = (&toolchain.shell, toolchain.dialect());
    let named = toolchain.spec.compilers.iter().filter(|(language, _)| LANGUAGES.contains(language));
    let named: BTreeMap<_, _> = named.filter_map(|(language, name)| Some((*language, shell.which(name)?))).collect();
    if let Some((language, path)) = named.first_key_value() {
        let mut drivers = siblings(toolchain, *language, path);
        drivers.extend(named);
        return vec![drivers];
    }
    let names: Vec<_> = dialect.driver_names().iter().map(|names| names[0]).collect();
    let found = search::installed(shell, &search::folders(shell, dialect.usual_folders()), &names);
    found.iter().map(|path| siblings(toolchain, Language::C, path)).collect()
}

/// The drivers beside this one with the same prefix and suffix: `g++-12` for `gcc-12`.
fn siblings(toolchain: &Toolchain, language: Language, driver: &Path) -> BTreeMap<Language, PathBuf> {
    let file_name = driver.file_name().unwrap_or_default().to_string_lossy();
    let mut drivers = BTreeMap::from([(language, driver.to_owned())]);
    for names in toolchain.dialect().driver_names().iter().chain(&MPI_WRAPPERS) {
        let named = || LANGUAGES.into_iter().zip(names);
        let own_name = named().find(|(own, _)| *own == language);
        let Some((prefix, suffix)) = own_name.and_then(|(_, name)| file_name.rsplit_once(name)) else { continue };
        for (language, name) in named() {
            if let Some(path) = toolchain.shell.which(driver.with_file_name(format!("{prefix}{name}{suffix}"))) {
                drivers.entry(language).or_insert(path);
            }
        }
    }
    drivers
}
