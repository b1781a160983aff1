//! An unpacked bundle as a plan for this machine.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, ensure};

use super::manifest::{Build, Manifest, ROOT, step_folder};
use crate::cache::{Digest, digest};
use crate::cluster::MISREAD_BY_THE_LOADER;
use crate::execute::{Made, Parked};
use crate::judge::Outcome;
use crate::model::{Machine, Obstacle, Plan, Recipe, Stdin, ToolchainInfo, Tracing};
use crate::process::{Capture, Shell};
use crate::toolchain;

pub struct Opened {
    pub plan: Plan,
    pub machine: Machine,
    /// A hash of all its files.
    pub contents: Digest,
    /// By step.
    pub built: Vec<Option<Made>>,
}

pub fn open(root: &Path) -> anyhow::Result<Opened> {
    let Manifest { system, mut plan, expectations, expectation_of, builds, files, .. } = Manifest::read(root)?;
    let machine = toolchain::machine(&plan.toolchains.iter().map(|toolchain| toolchain.target).collect::<Vec<_>>());
    ensure!(system == machine.system, "the bundle was built for {system}, and this machine is {}", machine.system);
    let folder = root.to_str().filter(|folder| !folder.contains(MISREAD_BY_THE_LOADER));
    let folder =
        folder.with_context(|| format!("the loader cannot search {}; name another --work-dir", root.display()))?;

    // The libraries came along, but a launcher may still need its modules.
    let mut modules = HashMap::new();
    for info in plan.toolchains.iter().filter(|info| info.missing.is_none()) {
        plan.notes.extend(other_architecture(info, &machine));
        match (!info.modules.is_empty()).then(|| toolchain::load_modules(&Shell::default(), &info.modules)) {
            Some(Ok(changes)) => _ = modules.insert(&info.name, Arc::new(changes)),
            Some(Err(reason)) => plan.notes.push(format!("{}: its programs ran without modules: {reason}", info.name)),
            None => {}
        }
    }
    for (cell, expectation) in plan.cells.iter_mut().zip(expectation_of) {
        cell.expect = expectations[expectation].clone();
        if let Ok(recipe) = &mut cell.recipe {
            recipe.run.module_env = modules.get(&cell.toolchain).cloned().unwrap_or_default();
            settle_in(recipe, folder);
        }
    }

    let built = builds.into_iter().enumerate().map(|(id, build)| Some(made(build?, root, id)));
    Ok(Opened { built: built.collect(), plan, machine, contents: digest(&files) })
}

fn other_architecture(toolchain: &ToolchainInfo, machine: &Machine) -> Option<String> {
    let gpu = machine.gpus.iter().find(|gpu| gpu.target == toolchain.target)?;
    let (built, present) =
        toolchain.arch.as_ref().zip(gpu.arch.as_ref()).filter(|(built, present)| !built.starts_with(*present))?;
    Some(format!(
        "{}: built for {built}, but the GPU is {present}; if its cells fail, build with --arch {present}",
        toolchain.name
    ))
}

fn settle_in(recipe: &mut Recipe, root: &str) {
    let run = &mut recipe.run;
    for word in run.command.iter_mut().chain(run.env.values_mut()).chain(run.search_first.values_mut()) {
        *word = word.replace(ROOT, root);
    }
    let settle = |path: &mut PathBuf| *path = path.to_string_lossy().replace(ROOT, root).into();
    if let Some(Stdin::File(path)) = &mut recipe.stdin {
        settle(path);
    }
    if let Tracing::Cupti { library, .. } = &mut recipe.tracing {
        settle(library);
    }

    let positions = [0].into_iter().chain(recipe.python.as_ref().map(|(position, _)| *position));
    let named = positions.filter_map(|position| run.command.get(position)).filter(|word| !word.starts_with('.'));
    let absent = named.chain(&recipe.requires).find(|program| Shell::of_step(run).which(program).is_none());
    recipe.hindrance =
        absent.map(|program| Obstacle::Missing(format!("{program} was not found where the bundle was run")));
}

fn made(build: Build, root: &Path, step: usize) -> Made {
    let Build { exit, seconds, reuse, made_product, was_held_open, stdout, stderr, products, binaries } = build;
    let parked = [&stdout, &stderr].map(|log| Some(Parked { file: root.join(log.file.as_ref()?), is_cut: log.cut }));
    let [stdout, stderr] = [stdout, stderr].map(|log| Capture::restored(Vec::new(), log.bytes, log.bytes > 0));
    let outcome = Outcome { exit, stdout, stderr, seconds, made_product, was_held_open };
    Made { outcome, parked, folder: root.join(step_folder(step)), binaries, products, reuse }
}
