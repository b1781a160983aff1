//! A case that brings its own build: CMake, Make, setup.py.

use super::recipe::{Builder, Program};
use crate::cache::digest;
use crate::model::{Env, Language, Place, Step, StepKind, shell_line};

pub fn build(builder: &mut Builder, commands: &[Vec<String>], program: &str) -> Result<Program, String> {
    let mut env = compiler_variables(builder);
    env.extend(builder.settings.vars.clone().into_iter().chain(builder.env.clone()));
    let placeholders: Vec<_> = builder.point.axes.iter().chain(&builder.settings.vars).collect();
    let fill = |word: &str| {
        placeholders.iter().fold(word.to_owned(), |word, (name, value)| word.replace(&format!("{{{name}}}"), value))
    };
    let program = fill(program);
    let filled: Vec<Vec<String>> =
        commands.iter().map(|command| command.iter().map(|word| fill(word)).collect()).collect();

    // Cells that differ only in how they are run get the same name, and so the same steps.
    let (case, toolchain) = (&builder.point.case.info.name, &builder.toolchain.spec.name);
    let place = Place::Own(format!("{}-{}", plain(case), &digest(&(case, toolchain, &filled, &env, &program))[..12]));
    let mut inputs = Vec::new();
    for (position, command) in filled.into_iter().enumerate() {
        command.first().map_or(Ok(()), |program| builder.toolchain.tools.require(program))?;
        let product = (position + 1 == commands.len()).then_some(program.as_str());
        let step = builder.step(StepKind::Build, command, inputs, product);
        inputs = vec![builder.add(Step { env: env.clone(), place: place.clone(), ..step })];
    }

    let program = if program.starts_with(['/', '.']) { program } else { format!("./{program}") };
    if program.ends_with(".py") {
        return super::sources::python_script(builder, &program, inputs);
    }
    Ok(Program::new(vec![program], inputs))
}

/// Build systems choke on many characters in a path.
fn plain(name: &str) -> String {
    name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).take(100).collect()
}

/// The variables by which build systems take their compilers and flags.
fn compiler_variables(builder: &Builder) -> Env {
    let toolchain = builder.toolchain;
    let languages = [
        (Language::C, "CC", "CFLAGS"),
        (Language::Cxx, "CXX", "CXXFLAGS"),
        (Language::Fortran, "FC", "FFLAGS"),
        (Language::Cuda, "CUDACXX", "CUDAFLAGS"),
    ];
    let mut env = Env::new();
    for (language, compiler, flags) in languages {
        // nvcc can stand in for the C compiler of our own recipe, but not for that of a build system.
        if language != Language::Cuda && builder.is_nvcc(language) {
            continue;
        }
        if let Ok(driver) = toolchain.driver(language) {
            env.insert(compiler.into(), driver.word.clone());
            env.insert(flags.into(), shell_line(&builder.compile_flags(language)));
        }
    }
    let cuda_arch = toolchain.arch.as_ref().and_then(|arch| arch.strip_prefix("sm_"));
    env.extend(cuda_arch.map(|number| ("CUDAARCHS".into(), number.into())));
    let offload = if builder.is_nvcc(Language::C) { Vec::new() } else { builder.offload_link_flags() };
    env.insert(
        "LDFLAGS".into(),
        shell_line(&[offload, builder.settings.flags.clone(), builder.settings.link_flags.clone()].concat()),
    );
    env
}
