//! The steps of one cell, whichever way its case is built.

use std::collections::BTreeMap;

use indexmap::IndexSet;

use super::expand::Point;
use super::{commands, sources, tracing};
use crate::config::{Build, RunSettings, Settings};
use crate::model::{BuiltinAxis, Env, Model, Obstacle, Place, Recipe, Step, StepId, StepKind, Target};
use crate::toolchain::{Options, Toolchain};

/// Collects one cell's steps. Its errors say what is not installed.
pub struct Builder<'a> {
    pub point: &'a Point<'a>,
    pub toolchain: &'a Toolchain,
    pub options: Options,
    /// The toolchain's, then the axes', then the case's.
    pub settings: Settings,
    /// The variables for the program.
    pub env: Env,
    run: &'a RunSettings,
    all_steps: &'a mut IndexSet<Step>,
    own_steps: Vec<StepId>,
}

/// How to start what was built.
pub struct Program {
    pub command: Vec<String>,
    pub inputs: Vec<StepId>,
    pub files: BTreeMap<String, String>,
    pub search_first: Env,
    /// If Python runs it, the name of one that would do on another machine.
    pub python: Option<String>,
}

impl Program {
    pub fn new(command: Vec<String>, inputs: Vec<StepId>) -> Self {
        Self { command, inputs, files: BTreeMap::new(), search_first: Env::new(), python: None }
    }
}

impl Builder<'_> {
    pub fn step(&self, kind: StepKind, command: Vec<String>, inputs: Vec<StepId>, product: Option<&str>) -> Step {
        Step {
            kind,
            command,
            env: self.toolchain.spec.settings.env.clone(),
            search_first: Env::new(),
            module_env: self.toolchain.module_env.clone(),
            place: Place::Apart,
            inputs,
            files: BTreeMap::new(),
            product: product.map(Into::into),
            timeout: self.run.build_timeout,
        }
    }

    /// Adds a step that only running needs, and so is no part of the cell's build.
    pub fn add_aside(&mut self, step: Step) -> StepId {
        self.all_steps.insert_full(step).0
    }

    pub fn add(&mut self, step: Step) -> StepId {
        let id = self.add_aside(step);
        self.own_steps.push(id);
        id
    }
}

pub fn recipe<'a>(
    run: &RunSettings,
    point: &Point,
    additions: impl Iterator<Item = &'a Settings>,
    all_steps: &mut IndexSet<Step>,
) -> Result<Recipe, Obstacle> {
    let toolchain = point.toolchain;
    if let Some(reason) = unsupported(point) {
        return Err(Obstacle::Unsupported(reason));
    }
    let mut settings = toolchain.spec.settings.clone();
    additions.for_each(|more| settings.add(more));
    let has_cuda = point.case.languages.iter().any(|language| language.is_cuda());
    let builder = Builder {
        point,
        toolchain,
        options: Options { model: point.case.info.model, rdc: point.value(BuiltinAxis::Rdc), has_cuda },
        env: run.env.clone().into_iter().chain(settings.env.clone()).collect(),
        settings,
        run,
        all_steps,
        own_steps: Vec::new(),
    };
    assemble(builder).map_err(Obstacle::Missing)
}

fn unsupported(point: &Point) -> Option<String> {
    let (case, toolchain) = (point.case, point.toolchain);
    let (dialect, spec, model) = (toolchain.dialect(), &toolchain.spec, case.info.model);
    if !dialect.supports_model(toolchain, model) {
        return Some(format!("{} has no {}", spec.name, model.title()));
    }
    if let Some(language) = case.languages.iter().find(|language| !dialect.supports_language(**language)) {
        return Some(format!("{} has no {language} compiler", spec.name));
    }
    let uses_cuda = model == Model::Cuda || case.languages.iter().any(|language| language.is_cuda());
    (uses_cuda && spec.target != Target::Nvidia).then(|| "CUDA needs the target nvidia".to_owned())
}

fn assemble(mut builder: Builder) -> Result<Recipe, String> {
    let (case, toolchain) = (builder.point.case, builder.toolchain);
    if let Some(missing) = &toolchain.missing {
        return Err(missing.clone());
    }
    let launcher = &toolchain.spec.launcher;
    // A case's own build may be what needs its `requires`; ours is not.
    let (to_build, to_run) = if let Build::Commands { .. } = case.build {
        (&case.requires[..], &[][..])
    } else {
        (&[][..], &case.requires[..])
    };
    let to_run_here = to_run.iter().chain(launcher.first()).filter(|_| !builder.run.elsewhere);
    to_build.iter().chain(to_run_here).try_for_each(|program| toolchain.tools.require(program))?;

    let program = match &case.build {
        Build::Sources(sources) => sources::build(&mut builder, sources)?,
        Build::Commands { commands, program } => commands::build(&mut builder, commands, program)?,
    };
    let (tracing, trace_env) = tracing::choose(&mut builder);
    let host_variables =
        toolchain.dialect().host_variables(case.info.model).iter().filter(|_| toolchain.spec.target == Target::Host);
    let defaults = host_variables.map(|(name, value)| ((*name).to_owned(), (*value).to_owned()));
    let run = Step {
        // The trace's variables come last: with another value the counts would be wrong.
        env: defaults.chain(builder.env.clone()).chain(trace_env).collect(),
        files: program.files,
        search_first: program.search_first,
        timeout: case.timeout.unwrap_or(builder.run.timeout),
        ..builder.step(
            StepKind::Run,
            [&launcher[..], &program.command, &builder.settings.args].concat(),
            program.inputs,
            None,
        )
    };
    Ok(Recipe {
        build: builder.own_steps,
        run,
        python: program.python.map(|name| (launcher.len(), name)),
        requires: to_run.to_vec(),
        hindrance: None,
        policy: toolchain.spec.run,
        exclusive: case.exclusive,
        stdin: case.stdin.clone(),
        tracing,
        has_directive_kernels: case.has_directive_kernels && case.info.model.uses_directives(),
        has_cuda_kernels: case.has_cuda_kernels,
        images_understood: toolchain.dialect().images_understood(),
    })
}
