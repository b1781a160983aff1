//! Joins the files into one [`Matrix`], checking what a schema cannot: names, paths and combinations.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::format::{DiagnosisTable, File, LinkLanguage, RunTable, SettingsTable, SlurmTable, ToolchainTable};
use super::problem::{Document, Place, Problems};
use super::rules::{Mention, check_mentions};
use super::shapes::{At, AxisEntry, Flags, Name, Text};
use super::{Axis, Matrix, RunSettings, Settings, SlurmSettings, ToolchainSpec};
use crate::model::{
    BuiltinAxis, DiagnosisRule, Family, Key, Language, Model, RunPolicy, Target, TraceSource, regex, suggestion,
};

/// Lowers the tables of one file.
pub struct Lowering<'a> {
    pub document: &'a Arc<Document>,
    pub problems: &'a mut Problems,
    /// Where each name was defined, by kind, whether or not its definition was valid.
    pub defined: &'a mut HashMap<(&'static str, String), Place>,
    pub mentions: &'a mut Vec<Mention>,
}

pub fn lower(path: PathBuf, files: &[(Arc<Document>, File)], problems: &mut Problems) -> Matrix {
    let mut matrix = Matrix { path, ..Matrix::default() };
    let (mut defined, mut mentions) = (HashMap::new(), Vec::new());
    for (document, file) in files {
        let mut lowering = Lowering { document, problems, defined: &mut defined, mentions: &mut mentions };
        lowering.run(&file.run, &mut matrix.run);
        lowering.slurm(&file.slurm, &mut matrix.slurm);
        matrix.toolchains.extend(file.toolchains.iter().filter_map(|(name, table)| lowering.toolchain(name, table)));
        for (name, entry) in &file.axes {
            lowering.define("axis", name, name);
            matrix.axes.insert(name.to_string(), lowering.axis(name, entry, None));
        }
        lowering.rules(&file.exclude, &file.adjust, &file.known, &mut matrix.rules);
        for (name, DiagnosisTable { matches, cause, cure }) in &file.diagnoses {
            matrix.diagnoses.push(DiagnosisRule {
                id: name.to_string(),
                matches: matches.clone(),
                cause: cause.clone(),
                cure: cure.clone(),
            });
        }
    }
    // Cases come last, because they may pick values from an axis that any file defines.
    for (document, file) in files {
        let mut lowering = Lowering { document, problems, defined: &mut defined, mentions: &mut mentions };
        for (name, table) in &file.cases {
            let cases = lowering.cases(name, table, &matrix.axes);
            matrix.cases.extend(cases);
        }
    }
    check_mentions(&mentions, defined.keys(), problems);
    matrix
}

pub fn target_of_arch(arch: &str) -> Option<Target> {
    static NVIDIA: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i)^sm_[0-9]{2,3}[af]?$"));
    static AMD: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i)^gfx[0-9a-z-]+(:[a-z]+[+-])*$"));
    NVIDIA.is_match(arch).then_some(Target::Nvidia).or_else(|| AMD.is_match(arch).then_some(Target::Amd))
}

pub fn is_name_character(c: char) -> bool {
    c.is_alphanumeric() || "_-.+".contains(c)
}

impl Lowering<'_> {
    pub fn place<T>(&self, at: &At<T>) -> Place {
        Place { document: self.document.clone(), span: at.span() }
    }

    pub fn reject<T>(&mut self, at: &At<T>, what: impl Into<String>, remedy: impl Into<String>) {
        self.problems.add(self.place(at), what, remedy);
    }

    /// Names become cell ids and folders, so they must need no quoting and cannot be paths.
    pub fn check_name<T>(&mut self, at: &At<T>, name: &str) {
        let starts_well = name.starts_with(|c: char| c.is_alphanumeric() || c == '_');
        if !starts_well || !name.chars().all(is_name_character) || name.len() > 100 {
            let remedy = "use up to 100 letters, digits and _ - . + and start with a letter or digit";
            self.reject(at, format!("`{name}` cannot be a name"), remedy);
        }
    }

    /// Records a name that selectors may use, and that may be defined any number of times.
    pub fn allow<T>(&mut self, kind: &'static str, at: &At<T>, name: String) {
        let place = self.place(at);
        self.defined.entry((kind, name)).or_insert(place);
    }

    pub fn define<T>(&mut self, kind: &'static str, at: &At<T>, name: &str) {
        if let Some(first) = self.defined.insert((kind, name.to_owned()), self.place(at)) {
            self.reject(
                at,
                format!("the {kind} `{name}` is defined twice"),
                format!("rename it or the one at {first}"),
            );
        }
    }

    pub fn existing_file(&mut self, at: &Name, name: &str) -> Option<PathBuf> {
        let path = self.document.resolve(name);
        if !path.is_file() {
            let remedy = format!("paths are relative to this file, so it was looked for at {}", path.display());
            self.reject(at, format!("the file `{name}` does not exist"), remedy);
            return None;
        }
        Some(path)
    }

    pub fn words(&self, words: &[String]) -> Vec<String> {
        words.iter().map(|word| self.document.substitute(word)).collect()
    }

    fn variables<'v>(&self, variables: impl IntoIterator<Item = (&'v String, &'v String)>) -> BTreeMap<String, String> {
        variables.into_iter().map(|(name, value)| (name.clone(), self.document.substitute(value))).collect()
    }

    pub fn settings(&self, table: &SettingsTable) -> Settings {
        let includes =
            table.include_dirs.iter().map(|folder| format!("-I{}", self.document.resolve(&folder.0).display()));
        let by_language = [
            (Language::C, &table.c_flags),
            (Language::Cxx, &table.cxx_flags),
            (Language::Fortran, &table.fortran_flags),
            (Language::Cuda, &table.cuda_flags),
        ];
        let by_language = by_language.into_iter().filter(|(_, flags)| !flags.0.is_empty());
        Settings {
            flags: self.words(&table.flags.0).into_iter().chain(includes).collect(),
            link_flags: self.words(&table.link_flags.0),
            main_link_flags: self.words(&table.main_link_flags.0),
            language_flags: by_language.map(|(language, flags)| (language, self.words(&flags.0))).collect(),
            link_language: table.link_language.map(|language| match language {
                LinkLanguage::C => Language::C,
                LinkLanguage::Cxx => Language::Cxx,
                LinkLanguage::Fortran => Language::Fortran,
            }),
            env: self.variables(&table.env.0),
            args: self.words(&table.args.0),
            vars: self.variables(&table.vars.0),
        }
    }

    fn run(&self, table: &RunTable, run: &mut RunSettings) {
        run.timeout = table.timeout.map_or(run.timeout, |time| time.0);
        run.build_timeout = table.build_timeout.map_or(run.build_timeout, |time| time.0);
        run.limits.gpu_slots = table.gpu_slots.unwrap_or(run.limits.gpu_slots);
        run.limits.retries = table.retries.unwrap_or(run.limits.retries);
        run.limits.output_limit = table.output_limit.unwrap_or(run.limits.output_limit);
        run.cache_size = table.cache_size.map_or(run.cache_size, |size| size.0);
        run.keep_runs = table.keep_runs.unwrap_or(run.keep_runs);
        run.env.extend(self.variables(&table.env.0));
    }

    fn slurm(&self, table: &SlurmTable, slurm: &mut SlurmSettings) {
        let text = |text: &Option<Text>| text.as_ref().map(|text| text.0.clone());
        let earlier = std::mem::take(slurm);
        *slurm = SlurmSettings {
            partition: text(&table.partition).or(earlier.partition),
            account: text(&table.account).or(earlier.account),
            gpus: text(&table.gpus).or(earlier.gpus),
            cpus: table.cpus.or(earlier.cpus),
            time: table.time.map(|time| time.0).or(earlier.time),
            tasks: table.tasks.or(earlier.tasks),
            max_running: table.max_running.or(earlier.max_running),
            args: table.args.as_ref().map_or(earlier.args, |args| self.words(&args.0)),
            build: table.build.unwrap_or(earlier.build),
        };
    }

    /// A path is relative to this file; a bare name is left for PATH.
    pub fn program(&self, name: &str) -> PathBuf {
        if name.contains('/') { self.document.resolve(name) } else { name.into() }
    }

    fn toolchain(&mut self, name: &Name, table: &ToolchainTable) -> Option<ToolchainSpec> {
        self.check_name(name, name);
        self.define("toolchain", name, name);
        let (family, target) = (table.family?, table.target.as_ref()?);
        self.check_toolchain(name, table, family, target);

        let drivers = [
            (Language::C, &table.cc),
            (Language::Cxx, &table.cxx),
            (Language::Fortran, &table.fc),
            (Language::Cuda, &table.cuda),
        ];
        let flags = |flags: &Option<At<Flags>>| flags.as_ref().map(|flags| self.words(&flags.0));
        let models = [(Model::Openacc, &table.openacc_flags), (Model::Openmp, &table.openmp_flags)];
        let mut launcher = self.words(&table.launcher.0);
        if let Some(program) = launcher.first_mut() {
            *program = self.program(program).to_string_lossy().into_owned();
        }
        Some(ToolchainSpec {
            name: name.to_string(),
            family,
            target: **target,
            compilers: drivers
                .iter()
                .filter_map(|(language, name)| Some((*language, self.program(name.as_ref()?))))
                .collect(),
            arch: table.arch.as_ref().map(|arch| arch.to_lowercase()),
            modules: table.modules.0.clone(),
            launcher,
            run: table.run.unwrap_or(RunPolicy::Auto),
            required: table.required,
            trace: table.trace.as_deref().copied(),
            cupti: table.cupti.as_ref().map(|path| self.document.resolve(path)),
            model_flags: models.iter().filter_map(|(model, given)| Some((*model, flags(given)?))).collect(),
            rdc_flags: flags(&table.rdc_flags),
            nordc_flags: flags(&table.nordc_flags),
            settings: self.settings(&table.settings),
        })
    }

    fn check_toolchain(&mut self, name: &Name, table: &ToolchainTable, family: Family, target: &At<Target>) {
        if !family.targets().contains(target) {
            let targets = family.targets().iter().map(Target::to_string);
            self.reject(target, format!("the family {family} has no target `{}`", **target), suggestion("", targets));
        }
        if let Some(arch) = table.arch.as_ref().filter(|_| family != Family::Generic) {
            let remedy = match **target {
                Target::Nvidia => (target_of_arch(arch) != Some(Target::Nvidia))
                    .then_some("write it like sm_80, whatever the compiler"),
                Target::Amd => (target_of_arch(arch) != Some(Target::Amd)).then_some("write it like gfx90a"),
                Target::Host | Target::Cpu => Some("`arch` names a GPU; put -march in `flags`"),
            };
            if let Some(remedy) = remedy {
                self.reject(arch, format!("`{}` is no architecture of the target {}", **arch, **target), remedy);
            }
        }
        if let Some(trace) =
            table.trace.as_ref().filter(|trace| ***trace == TraceSource::Cupti && **target != Target::Nvidia)
        {
            self.reject(trace, "CUPTI traces only NVIDIA GPUs", "remove `trace`, or set target = \"nvidia\"");
        }
        if family == Family::Generic {
            if [&table.cc, &table.cxx, &table.fc].iter().all(|compiler| compiler.is_none()) {
                self.reject(name, "a generic toolchain must name a compiler", "set `cc`, `cxx` or `fc`");
            }
        } else {
            let switches = [&table.openacc_flags, &table.openmp_flags, &table.rdc_flags, &table.nordc_flags];
            for flags in switches.into_iter().flatten() {
                self.reject(flags, format!("the family {family} chooses these flags itself"), "add yours to `flags`");
            }
        }
    }

    /// `inherited` is the matrix's axis of the same name, from which a case's list picks values.
    pub fn axis(&mut self, name: &Name, entry: &AxisEntry, inherited: Option<&Axis>) -> Axis {
        self.check_name(name, name);
        if name.parse::<Key>().is_ok() || name.as_str() == "source_dir" {
            self.reject(name, format!("`{}` cannot name an axis", **name), "selectors use that word; choose another");
        }
        let builtin = name.parse::<BuiltinAxis>().ok();
        let mut axis = Axis::new();
        match (entry, builtin) {
            (AxisEntry::Values(_), Some(builtin)) => {
                let remedy = format!("write a list of: {}", builtin.values().join(", "));
                self.reject(name, format!("the axis `{builtin}` is built in, so its values are fixed"), remedy);
            }
            (AxisEntry::Values(values), None) => {
                for (value, table) in values {
                    self.check_name(value, value);
                    axis.insert(value.to_string(), self.settings(table));
                }
            }
            (AxisEntry::Names(values), Some(builtin)) => {
                for value in values {
                    match builtin.values().iter().find(|valid| valid.eq_ignore_ascii_case(&value.0)) {
                        Some(valid) => drop(axis.insert((*valid).to_owned(), Settings::default())),
                        None => self.reject_value(name, value, builtin.values()),
                    }
                }
            }
            (AxisEntry::Names(values), None) => {
                let Some(inherited) = inherited else {
                    let near = suggestion(name, <BuiltinAxis as strum::VariantNames>::VARIANTS);
                    let remedy =
                        format!("{near} Your own axis is a table of values, such as O2 = {{ flags = [\"-O2\"] }}");
                    self.reject(name, format!("there is no axis `{}` to take these values from", **name), remedy);
                    return axis;
                };
                for value in values {
                    match inherited.get(&value.0) {
                        Some(settings) => drop(axis.insert(value.0.clone(), settings.clone())),
                        None => self.reject_value(name, value, inherited.keys()),
                    }
                }
            }
        }
        for value in axis.keys() {
            self.allow("value", name, format!("{}={value}", **name));
        }
        axis
    }

    fn reject_value<S: AsRef<str>>(&mut self, axis: &str, value: &At<Text>, valid: impl IntoIterator<Item = S>) {
        self.reject(value, format!("the axis `{axis}` has no value `{}`", value.0), suggestion(&value.0, valid));
    }
}
