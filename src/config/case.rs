//! A `[cases.NAME]` table: one case, or with `each` one for every file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::format::CaseTable;
use super::load::matching_files;
use super::lower::{Lowering, is_name_character};
use super::scan::Scan;
use super::shapes::Name;
use super::{Axis, Build, Case, Library, Rules, Source, Sources};
use crate::model::{CaseInfo, Language, Model, Stdin, suggestion};

/// One of the programs that a table describes.
struct Program {
    name: String,
    stem: Option<String>,
    build: Build,
}

impl Lowering<'_> {
    pub fn cases(&mut self, name: &Name, table: &CaseTable, matrix_axes: &BTreeMap<String, Axis>) -> Vec<Case> {
        self.check_name(name, name);
        self.define("case", name, name);
        for tag in &table.tags {
            self.allow("tag", tag, tag.to_string());
        }
        let axes: BTreeMap<_, _> = table
            .axes
            .iter()
            .map(|(name, entry)| (name.to_string(), self.axis(name, entry, matrix_axes.get(&**name))))
            .collect();
        let mut rules = Rules::default();
        self.rules(&table.exclude, &table.adjust, &table.known, &mut rules);
        let rules = Arc::new(rules);
        let same_as = table.expect.same_as.as_ref().map(|selector| {
            if selector.is_empty() {
                self.reject(selector, "`same_as` selects no particular cell", "write { target = \"host\" }, say");
            }
            self.selector(selector)
        });

        let programs = self.programs(name, table);
        if programs.is_empty() && table.each.is_none() {
            // For its errors alone.
            self.expect(&table.expect, None);
        }
        let lower = |Program { name: full_name, stem, build }| {
            let sources = sources_of(&build);
            let scan = sources
                .iter()
                .map(|source| Scan::of_file(&source.path, source.language))
                .fold(Scan::default(), Scan::and);
            let expect = Arc::new(self.expect(&table.expect, stem.as_deref()));
            Some(Case {
                info: CaseInfo {
                    name: full_name,
                    description: table.description.split_whitespace().collect::<Vec<_>>().join(" "),
                    model: self.model(name, table, scan)?,
                    tags: table.tags.iter().map(|tag| tag.to_string()).collect(),
                    file: self.document.path.clone(),
                    sources: sources.iter().map(|source| source.path.clone()).collect(),
                },
                languages: sources.iter().map(|source| source.language).collect::<BTreeSet<_>>().into_iter().collect(),
                has_directive_kernels: scan.directive_kernels,
                has_cuda_kernels: scan.cuda_kernels,
                axes: axes.clone(),
                requires: table.requires.clone(),
                settings: self.settings(&table.settings),
                stdin: self.stdin(table, stem.as_deref()),
                timeout: table.timeout.map(|time| time.0),
                exclusive: table.exclusive,
                expect,
                same_as: same_as.clone(),
                rules: rules.clone(),
                build,
            })
        };
        programs.into_iter().filter_map(lower).collect()
    }

    fn model(&mut self, name: &Name, table: &CaseTable, scan: Scan) -> Option<Model> {
        let model = table.model.or(scan.model());
        if model.is_none() && !self.follows_an_error(name) {
            let what = format!("the sources of `{}` do not show which model it uses", **name);
            self.reject(name, what, "add `model`, one of: openacc, openmp, cuda, none");
        }
        model
    }

    /// A key that seems to be missing may have been misspelt, which is reported already.
    fn follows_an_error(&self, name: &Name) -> bool {
        let start = name.span().start;
        let length = self.document.text.get(start..).and_then(|rest| rest.find("\n["));
        self.problems.any_within(self.document, start..length.map_or(usize::MAX, |length| start + length))
    }

    fn stdin(&mut self, table: &CaseTable, stem: Option<&str>) -> Option<Stdin> {
        let Some(file) = &table.stdin_file else { return table.stdin.clone().map(Stdin::Text) };
        if table.stdin.is_some() {
            self.reject(file, "both `stdin` and `stdin_file` are given", "keep one of the two");
        }
        self.existing_file(file, &file.replace("{stem}", stem.unwrap_or("{stem}"))).map(Stdin::File)
    }

    fn programs(&mut self, name: &Name, table: &CaseTable) -> Vec<Program> {
        let libraries = self.libraries(table);
        let single = |build| vec![Program { name: name.to_string(), stem: None, build }];
        if let (Some(program), None) = (&table.program, &table.build) {
            self.reject(program, "`program` belongs to `build`", "remove it, or add the commands that make it");
        }
        match (&table.main, &table.each, &table.build) {
            (Some(main), None, None) if !main.is_empty() => {
                let main = self.sources(main);
                main.and_then(|main| self.assemble(name, libraries?, main)).map(single).unwrap_or_default()
            }
            (None, Some(patterns), None) if !patterns.is_empty() => {
                patterns.iter().flat_map(|pattern| self.each(name, pattern, libraries.as_deref())).collect()
            }
            (None, None, Some(_)) => self.commands(name, table).map(single).unwrap_or_default(),
            _ if self.follows_an_error(name) => Vec::new(),
            _ => {
                let what = format!("`{}` needs exactly one of `main`, `each` and `build`", **name);
                self.reject(name, what, "for a program of one file, write main = [\"main.c\"]");
                Vec::new()
            }
        }
    }

    fn each(&mut self, name: &Name, pattern: &Name, libraries: Option<&[Library]>) -> Vec<Program> {
        let paths = matching_files(self.document, pattern).unwrap_or_else(|what| {
            self.reject(pattern, what, "paths are relative to this file");
            Vec::new()
        });
        let program = |path: PathBuf| {
            let stem = path.file_stem()?.to_string_lossy().into_owned();
            let safe: String = stem.chars().map(|c| if is_name_character(c) { c } else { '_' }).collect();
            let full_name = format!("{}/{safe}", **name);
            if self.defined.insert(("case", full_name.clone()), self.place(pattern)).is_some() {
                let what = format!("two files would both be the case `{full_name}`");
                self.reject(pattern, what, "give each folder and language a case of its own");
            }
            let main = vec![self.source(pattern, path)?];
            Some(Program { name: full_name, stem: Some(stem), build: self.assemble(name, libraries?.to_vec(), main)? })
        };
        paths.into_iter().filter_map(program).collect()
    }

    fn commands(&mut self, name: &Name, table: &CaseTable) -> Option<Build> {
        let build = table.build.as_ref()?;
        if !table.library.is_empty() || !table.libraries.is_empty() {
            self.reject(build, "`build` replaces the recipe that would make `library`", "keep one of the two");
        }
        let mut commands = Vec::new();
        for command in build.iter() {
            let mut words = self.words(&command.0);
            match words.first_mut() {
                Some(program) if program.contains('/') && !program.contains('{') => {
                    let path = self.program(program);
                    if !path.is_file() && path.starts_with(self.document.folder()) {
                        let remedy = "paths are relative to this file; for a program that the build makes, put \"env\" before it";
                        self.reject(command, format!("the program `{program}` does not exist"), remedy);
                    }
                    *program = path.to_string_lossy().into_owned();
                }
                Some(_) => {}
                None => self.reject(command, "the command is empty", "write a program and its arguments"),
            }
            commands.push(words);
        }
        if table.program.is_none() && !self.follows_an_error(name) {
            self.reject(build, "`build` needs `program`", "name the file to run, relative to the build's folder");
        }
        Some(Build::Commands { commands, program: self.document.substitute(table.program.as_ref()?) })
    }

    fn assemble(&mut self, name: &Name, libraries: Vec<Library>, main: Vec<Source>) -> Option<Build> {
        let has_entry = |source: &&Source| Scan::of_file(&source.path, source.language).entry_point;
        let entry = if main.len() > 1 { main.iter().find(has_entry).or(main.last()) } else { main.first() }?.language;
        let in_library =
            |language| libraries.iter().flat_map(|library| &library.sources).any(|source| source.language == language);
        let in_main = |language| main.iter().any(|source| source.language == language);
        let misuse = match () {
            () if in_library(Language::Python) || in_main(Language::Python) && main.len() > 1 => {
                "a Python script must be the only file in `main`"
            }
            () if in_main(Language::Cython) || in_library(Language::Cython) && entry != Language::Python => {
                "a Cython source belongs in the `library` of a Python `main`"
            }
            () => return Some(Build::Sources(Sources { libraries, main, entry })),
        };
        self.reject(name, misuse, "write library = [\"module.pyx\", \"kernel.c\"] and main = [\"main.py\"]");
        None
    }

    fn source(&mut self, at: &Name, path: PathBuf) -> Option<Source> {
        let Some(language) = Language::of(&path) else {
            let what = format!("the language of `{}` is not known", path.file_name().unwrap_or_default().display());
            self.reject(at, what, "sources end in .c, .cpp, .f90, .cu, .cuf, .pyx or .py; headers need no listing");
            return None;
        };
        Some(Source { path, language })
    }

    fn sources(&mut self, names: &[Name]) -> Option<Vec<Source>> {
        let source = |name: &Name| self.existing_file(name, name).and_then(|path| self.source(name, path));
        // Collected first, so that every file is checked.
        names.iter().map(source).collect::<Vec<_>>().into_iter().collect()
    }

    /// The libraries in an order in which they can be built.
    fn libraries(&mut self, table: &CaseTable) -> Option<Vec<Library>> {
        if let Some(first) = table.library.first() {
            if !table.libraries.is_empty() {
                self.reject(first, "both `library` and `libraries` are given", "move these sources into `libraries`");
            }
            return Some(vec![Library { name: None, sources: self.sources(&table.library)?, needs: Vec::new() }]);
        }

        let names: Vec<&str> = table.libraries.keys().map(|name| name.as_str()).collect();
        let mut waiting = Vec::new();
        for (name, library) in &table.libraries {
            self.check_name(name, name);
            let (needs, unknown): (Vec<_>, Vec<_>) =
                library.needs.iter().partition(|need| names.contains(&need.as_str()));
            for need in unknown {
                self.reject(need, format!("this case has no library `{}`", **need), suggestion(need, &names));
            }
            waiting.push((name, needs, self.sources(&library.sources).unwrap_or_default()));
        }

        let mut ordered: Vec<Library> = Vec::new();
        while let Some((first, ..)) = waiting.first() {
            let index_of = |need: &&Name| ordered.iter().position(|library| library.name.as_ref() == Some(need));
            let ready = waiting
                .iter()
                .enumerate()
                .find_map(|(at, (_, needs, _))| Some((at, needs.iter().map(index_of).collect::<Option<Vec<_>>>()?)));
            let Some((at, needs)) = ready else {
                self.reject(first, "the libraries need each other in a cycle", "merge those that do into one library");
                return None;
            };
            let (name, _, sources) = waiting.remove(at);
            ordered.push(Library { name: Some(name.to_string()), sources, needs });
        }
        ordered.iter().all(|library| !library.sources.is_empty()).then_some(ordered)
    }
}

fn sources_of(build: &Build) -> Vec<&Source> {
    match build {
        Build::Sources(Sources { libraries, main, .. }) => {
            libraries.iter().flat_map(|library| &library.sources).chain(main).collect()
        }
        Build::Commands { .. } => Vec::new(),
    }
}
