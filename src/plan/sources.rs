//! The built-in recipe: compile each source, then link as the axes say.

use std::collections::{BTreeSet, HashSet};

use super::recipe::{Builder, Program};
use crate::config::{Build, Library, Source, Sources};
use crate::model::{BuiltinAxis, Family, Language, Link, Linker, Rdc, Step, StepId, StepKind};
use crate::toolchain::{self, Contents, Cuda, words};

const EXECUTABLE: &str = "main";
/// The loaders know this name.
const MAIN_AS_LIBRARY: &str = "main.so";

/// A file that a link takes.
#[derive(Clone)]
struct Piece {
    step: StepId,
    file: String,
    /// Of the objects that it brings into the link; a shared library brings none.
    languages: BTreeSet<Language>,
}

impl Piece {
    fn is_shared(&self) -> bool {
        self.languages.is_empty()
    }
}

struct Assembly<'a, 'b> {
    builder: &'a mut Builder<'b>,
    /// Everything is position-independent where there is a library, so that all link modes share objects.
    position_independent: bool,
    taken_names: HashSet<String>,
    /// Earlier Fortran compiles, whose module files later ones may read.
    modules: Vec<StepId>,
}

pub fn build(builder: &mut Builder, sources: &Sources) -> Result<Program, String> {
    let point = builder.point;
    let python_main = sources.entry == Language::Python;
    let mode = point.value(BuiltinAxis::Link).unwrap_or(if python_main { Link::Shared } else { Link::Direct });
    let linker = |axis| point.value(axis).unwrap_or(Linker::Offload);
    let position_independent = !sources.libraries.is_empty();
    let mut assembly = Assembly { builder, position_independent, taken_names: HashSet::new(), modules: Vec::new() };

    let mut libraries: Vec<Vec<Piece>> = Vec::new();
    for library in &sources.libraries {
        let needed = library.needs.iter().flat_map(|need| libraries[*need].clone()).collect();
        libraries.push(assembly.library(library, mode, linker(BuiltinAxis::LibraryLinker), needed)?);
    }
    // A linker takes a library's users before the library.
    let libraries: Vec<Piece> = libraries.into_iter().rev().flatten().collect();
    let mut inputs: Vec<StepId> = libraries.iter().filter(|piece| piece.is_shared()).map(|piece| piece.step).collect();
    if let (true, Some(script)) = (python_main, sources.main.first()) {
        return python_script(builder, &script.path.to_string_lossy(), inputs);
    }

    let pieces = [assembly.objects(&sources.main)?, libraries].concat();
    let loaded = matches!(mode, Link::Dlopen | Link::Python);
    let (file, entry) = if loaded { (MAIN_AS_LIBRARY, None) } else { (EXECUTABLE, Some(sources.entry)) };
    inputs.push(assembly.link(file, entry, linker(BuiltinAxis::MainLinker), pieces)?.step);
    match mode {
        Link::Dlopen => c_loader(builder, inputs),
        Link::Python => {
            let command = words([builder.toolchain.tools.python()?, "-I", "-S", "loader.py"]);
            let files = [("loader.py".to_owned(), include_str!("loader.py").to_owned())].into();
            Ok(Program { files, python: Some("python3".to_owned()), ..Program::new(command, inputs) })
        }
        Link::Direct | Link::Static | Link::Shared => Ok(Program::new(vec![format!("./{EXECUTABLE}")], inputs)),
    }
}

/// `-B` keeps Python from writing a cache among the sources.
pub fn python_script(builder: &Builder, script: &str, inputs: Vec<StepId>) -> Result<Program, String> {
    let (case, tools) = (builder.point.case, &builder.toolchain.tools);
    // An extension module fits only the release of Python for which it was built.
    let has_extension = case.languages.contains(&Language::Cython) || matches!(case.build, Build::Commands { .. });
    Ok(Program {
        search_first: [("PYTHONPATH".to_owned(), ".".to_owned())].into(),
        python: Some(format!("python{}", if has_extension { &tools.python_version } else { "3" })),
        ..Program::new(words([tools.python()?, "-B", script]), inputs)
    })
}

fn c_loader(builder: &mut Builder, mut inputs: Vec<StepId>) -> Result<Program, String> {
    let command = words([builder.toolchain.tools.host_compiler(Language::C)?, "loader.c", "-o", "loader", "-ldl"]);
    let files = [("loader.c".to_owned(), include_str!("loader.c").to_owned())].into();
    inputs.push(builder.add(Step { files, ..builder.step(StepKind::Helper, command, Vec::new(), Some("loader")) }));
    Ok(Program::new(words(["./loader"]), inputs))
}

fn stem(source: &Source) -> String {
    source.path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

impl Assembly<'_, '_> {
    fn add(&mut self, kind: StepKind, command: Vec<String>, inputs: Vec<StepId>, product: &str) -> StepId {
        self.builder.add(self.builder.step(kind, command, inputs, Some(product)))
    }

    /// A name that no other product has, that needs no quoting, and that cannot be read as an option.
    fn unique_name(&mut self, stem: &str, extension: &str) -> String {
        let stem = stem.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let mut name = format!("{stem}.{extension}");
        for number in 2.. {
            if self.taken_names.insert(name.clone()) {
                break;
            }
            name = format!("{stem}-{number}.{extension}");
        }
        name
    }

    fn objects(&mut self, sources: &[Source]) -> Result<Vec<Piece>, String> {
        sources.iter().map(|source| self.object(source)).collect()
    }

    fn object(&mut self, source: &Source) -> Result<Piece, String> {
        let toolchain = self.builder.toolchain;
        let (mut path, mut language) = (source.path.to_string_lossy().into_owned(), source.language);
        let mut inputs = if language.is_fortran() { self.modules.clone() } else { Vec::new() };
        let mut include_flags = Vec::new();
        if language == Language::Cython {
            let translated = self.unique_name(&stem(source), "c");
            let command = words([toolchain.tools.cython()?, "-3", &path, "-o", &translated]);
            let folders = source.path.parent().into_iter().chain([toolchain.tools.python_headers()?.as_path()]);
            include_flags = folders.map(|folder| format!("-I{}", folder.display())).collect();
            inputs = vec![self.add(StepKind::Compile, command, Vec::new(), &translated)];
            (path, language) = (translated, Language::C);
        }

        let file = self.unique_name(&stem(source), "o");
        let dialect = if language == Language::Cuda { toolchain::dialect(Family::Nvcc) } else { toolchain.dialect() };
        let command = [
            vec![toolchain.driver(language)?.word.clone()],
            self.builder.compile_flags(language),
            include_flags,
            if self.position_independent { dialect.pic_flags() } else { Vec::new() },
            words(["-c", &path, "-o", &file]),
        ];
        let step = self.add(StepKind::Compile, command.concat(), inputs, &file);
        if language.is_fortran() {
            self.modules.push(step);
        }
        Ok(Piece { step, file, languages: [language].into() })
    }

    fn library(
        &mut self,
        library: &Library,
        mode: Link,
        linker: Linker,
        needed: Vec<Piece>,
    ) -> Result<Vec<Piece>, String> {
        let objects = self.objects(&library.sources)?;
        let name = library.name.as_ref().map_or("libcase".to_owned(), |name| format!("libcase-{name}"));
        match mode {
            Link::Direct => Ok(objects),
            Link::Static => {
                let file = format!("{name}.a");
                let mut command = words([self.builder.toolchain.tools.ar()?, "rcs", &file]);
                command.extend(objects.iter().map(|object| object.file.clone()));
                let step =
                    self.add(StepKind::Archive, command, objects.iter().map(|object| object.step).collect(), &file);
                Ok(vec![Piece {
                    step,
                    file,
                    languages: objects.into_iter().flat_map(|object| object.languages).collect(),
                }])
            }
            Link::Shared | Link::Dlopen | Link::Python => {
                // Python imports an extension module by the name of its Cython source.
                let module = library.sources.iter().find(|source| source.language == Language::Cython);
                let file = format!("{}.so", module.map_or(name, stem));
                Ok(vec![self.link(&file, None, linker, [objects, needed].concat())?])
            }
        }
    }

    /// Links an executable, or without an `entry` a shared object.
    fn link(
        &mut self,
        file: &str,
        entry: Option<Language>,
        linker: Linker,
        mut pieces: Vec<Piece>,
    ) -> Result<Piece, String> {
        let (toolchain, by_host) = (self.builder.toolchain, linker == Linker::Host);
        let dialect = if by_host { toolchain::dialect(Family::Gcc) } else { toolchain.dialect() };
        let languages: BTreeSet<_> = pieces.iter().flat_map(|piece| piece.languages.clone()).collect();
        let contents = Contents { driver: self.driver_language(&languages, by_host), languages, entry };
        let adds_cuda = contents.has(Language::Cuda) && !dialect.links_cuda();
        if adds_cuda && linker == Linker::Offload && self.builder.cuda_rdc() == Rdc::Rdc {
            pieces.insert(0, self.device_link(file, &pieces)?);
        }

        let driver = if by_host {
            toolchain.tools.host_compiler(contents.driver)?
        } else {
            &toolchain.driver(contents.driver)?.word
        };
        let (flags_before, flags_after) = self.builder.user_link_flags(by_host);
        let mut command = words([driver]);
        command.extend(if linker == Linker::Offload { self.builder.offload_link_flags() } else { Vec::new() });
        command.extend(flags_before);
        if entry.is_none() {
            command.extend([words(["-shared"]), dialect.pic_flags()].concat());
        }
        command.extend(pieces.iter().map(|piece| piece.file.clone()).chain(words(["-o", file])));
        if pieces.iter().any(Piece::is_shared) {
            command.extend(dialect.rpath_flags("$ORIGIN"));
        }
        command.extend(flags_after);
        if [EXECUTABLE, MAIN_AS_LIBRARY].contains(&file) {
            command.extend_from_slice(&self.builder.settings.main_link_flags);
        }
        command.extend(toolchain.cuda.iter().filter(|_| adds_cuda).flat_map(Cuda::runtime_flags));
        command.extend(dialect.runtime_flags(toolchain, &contents));
        if contents.lacks_fortran_runtime() {
            command.extend(toolchain.dialect().fortran_runtime());
        }

        let step = self.add(StepKind::Link, command, pieces.iter().map(|piece| piece.step).collect(), file);
        Ok(Piece { step, file: file.to_owned(), languages: BTreeSet::new() })
    }

    /// The driver that knows the most runtimes. The system has no Fortran driver of its own.
    fn driver_language(&self, languages: &BTreeSet<Language>, by_host: bool) -> Language {
        let chosen = self.builder.settings.link_language;
        let fortran = languages.iter().any(|language| language.is_fortran()).then_some(Language::Fortran);
        let cxx = languages.contains(&Language::Cxx).then_some(Language::Cxx);
        let mut preferences = [chosen, fortran, cxx].into_iter().flatten();
        preferences.find(|language| !(by_host && language.is_fortran())).unwrap_or(Language::C)
    }

    /// Resolves relocatable CUDA code for a driver that cannot.
    fn device_link(&mut self, product: &str, pieces: &[Piece]) -> Result<Piece, String> {
        let toolchain = self.builder.toolchain;
        let file = self.unique_name(&format!("{product}_dlink"), "o");
        let cuda_pieces = || pieces.iter().filter(|piece| piece.languages.contains(&Language::Cuda));
        let command = [
            words([&toolchain.driver(Language::Cuda)?.word, "-dlink", "-Xcompiler", "-fPIC"]),
            Cuda::flags(toolchain, None),
            toolchain.cuda.iter().filter_map(Cuda::search_flag).collect(),
            cuda_pieces().map(|piece| piece.file.clone()).chain(words(["-o", &file])).collect(),
        ];
        let step = self.add(StepKind::Link, command.concat(), cuda_pieces().map(|piece| piece.step).collect(), &file);
        Ok(Piece { step, file, languages: [Language::Cuda].into() })
    }
}
