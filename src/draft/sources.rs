//! From a few source files to a case that builds them every way.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, bail};
use regex::Regex;

use crate::config::{Scan, is_name_character};
use crate::model::{Language, Model, regex};

const HEADER_EXTENSIONS: [&str; 6] = ["h", "hh", "hpp", "hxx", "cuh", "inc"];

/// What the user gave to `try`.
pub struct Request<'a> {
    pub files: &'a [PathBuf],
    pub include_folders: &'a [PathBuf],
    pub library_folders: &'a [PathBuf],
    pub defines: &'a [String],
    pub libraries: &'a [String],
    pub args: &'a [String],
    pub model: Option<Model>,
    pub tolerance: f64,
    pub timeout: &'a str,
}

struct File {
    path: PathBuf,
    /// Absent for a header.
    language: Option<Language>,
    scan: Scan,
    text: String,
}

pub struct Trial<'a> {
    request: Request<'a>,
    pub name: String,
    pub model: Model,
    pub main: PathBuf,
    pub library: Vec<PathBuf>,
    /// Whether a host build can serve as the reference. CUDA sources have none.
    pub has_reference: bool,
    include_folders: BTreeSet<PathBuf>,
    uses_maths: bool,
    has_fortran: bool,
    has_reduction: bool,
}

fn read(path: &Path) -> anyhow::Result<File> {
    let read = || std::io::Result::Ok((path.canonicalize()?, std::fs::read(path)?));
    let (path, bytes) = read().with_context(|| format!("cannot read {}", path.display()))?;
    let is_header = path.extension().is_some_and(|own| HEADER_EXTENSIONS.iter().any(|header| own == *header));
    let language = Language::of(&path).filter(|language| !matches!(language, Language::Python | Language::Cython));
    if language.is_none() && !is_header {
        bail!("{} is not a C, C++, Fortran or CUDA source; put the program's arguments after --", path.display());
    }
    let text = String::from_utf8_lossy(&bytes).into_owned();
    Ok(File { scan: Scan::of_text(&text, language.unwrap_or(Language::C)), path, language, text })
}

/// The headers beside the sources or in the named folders, where templates may keep the directives.
fn included(files: &[File], folders: &BTreeSet<PathBuf>) -> Vec<File> {
    static INCLUDE: LazyLock<Regex> = LazyLock::new(|| regex(r#"(?m)^[ \t]*#[ \t]*include[ \t]*"([^"]+)""#));
    let names =
        files.iter().flat_map(|file| INCLUDE.captures_iter(&file.text).map(move |found| (file, found[1].to_owned())));
    let header = |(file, name): (&File, String)| {
        let mut places = file.path.parent().into_iter().chain(folders.iter().map(PathBuf::as_path));
        places.find_map(|folder| read(&folder.join(&name)).ok())
    };
    names.filter_map(header).collect()
}

/// Fortran files that define a module go before those that use it; the given order is otherwise kept.
fn in_module_order(mut waiting: Vec<&File>) -> Vec<PathBuf> {
    static DEFINES: LazyLock<Regex> = LazyLock::new(|| regex(r"(?im)^[ \t]*module[ \t]+(\w+)[ \t]*(?:!|\r?$)"));
    static USES: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(?im)^[ \t]*(?:use\b(?:.*::)?|submodule[ \t]*\()[ \t]*(\w+)"));
    let names = |pattern: &Regex, file: &File| -> BTreeSet<String> {
        let found = pattern.captures_iter(&file.text).filter(|_| file.language.is_some_and(Language::is_fortran));
        found.map(|found| found[1].to_lowercase()).collect()
    };
    let mut ordered = Vec::new();
    while !waiting.is_empty() {
        let is_ready = |file: &&File| {
            let used = names(&USES, file);
            waiting.iter().all(|other| other.path == file.path || names(&DEFINES, other).is_disjoint(&used))
        };
        ordered.push(waiting.remove(waiting.iter().position(is_ready).unwrap_or(0)).path.clone());
    }
    ordered
}

impl<'a> Trial<'a> {
    pub fn of(request: Request<'a>) -> anyhow::Result<Self> {
        let mut files: Vec<File> = Vec::new();
        for file in request.files.iter().map(|path| read(path)) {
            let file = file?;
            if files.iter().all(|earlier| earlier.path != file.path) {
                files.push(file);
            }
        }
        let named = request
            .include_folders
            .iter()
            .map(|folder| folder.canonicalize().with_context(|| format!("-I {}", folder.display())));
        let beside_headers = files
            .iter()
            .filter(|file| file.language.is_none())
            .filter_map(|file| Some(Ok(file.path.parent()?.to_owned())));
        let include_folders = named.chain(beside_headers).collect::<anyhow::Result<_>>()?;

        let (mains, library): (Vec<_>, Vec<_>) =
            files.iter().filter(|file| file.language.is_some()).partition(|file| file.scan.entry_point);
        let main = match (&mains[..], &library[..]) {
            ([main], _) | ([], [main]) if main.scan.entry_point || main.language.is_some_and(Language::is_fortran) => {
                main
            }
            ([_, _, ..], _) => {
                let names: Vec<_> =
                    mains.iter().map(|file| file.path.file_name().unwrap_or_default().to_string_lossy()).collect();
                bail!("more than one file has a main program ({}); give one of them", names.join(", "))
            }
            _ => bail!("none of the files has a main program; add the one that calls them"),
        };

        let headers = included(&files, &include_folders);
        let all = || files.iter().chain(&headers);
        let scan = all().fold(Scan::default(), |scan, file| scan.and(file.scan));
        let model = request.model.or(scan.model()).context(match scan.openacc {
            true => "the sources have both OpenACC and OpenMP directives; choose with --model",
            false => "no OpenACC, OpenMP target or CUDA code was found; if a macro hides it, name it with --model",
        })?;
        let stem = main.path.file_stem().unwrap_or_default().to_string_lossy();
        let name: String =
            stem.chars().map(|c| if is_name_character(c) && c != '.' { c } else { '_' }).take(40).collect();
        Ok(Self {
            name: if name.starts_with(char::is_alphanumeric) { name } else { format!("_{name}") },
            model,
            main: main.path.clone(),
            library: in_module_order(library.iter().copied().filter(|file| file.path != main.path).collect()),
            has_reference: !scan.cuda && model != Model::Cuda,
            include_folders,
            uses_maths: request.libraries.iter().any(|name| name == "m")
                || all().any(|file| file.text.contains("math.h>") || file.text.contains("<cmath>")),
            has_fortran: files.iter().any(|file| file.language.is_some_and(Language::is_fortran)),
            has_reduction: model == Model::Openmp && all().any(|file| file.text.to_lowercase().contains("reduction")),
            request,
        })
    }

    /// The case, for a file in `folder`.
    pub fn case_toml(&self, folder: &Path) -> String {
        let request = &self.request;
        let path = |path: &PathBuf| relative(path, folder).to_string_lossy().into_owned();
        let anchored = |path: &Path| {
            path.canonicalize().ok().map(|path| format!("{{source_dir}}/{}", relative(&path, folder).display()))
        };
        let mut libraries: Vec<_> = request
            .library_folders
            .iter()
            .filter_map(|folder| anchored(folder))
            .flat_map(|folder| [format!("-L{folder}"), format!("-Wl,-rpath,{folder}")])
            .collect();
        libraries.extend(request.libraries.iter().filter(|name| *name != "m").map(|name| format!("-l{name}")));
        libraries.extend(self.uses_maths.then(|| "-lm".to_owned()));
        // The program runs in a folder of its own, where a relative path would lead nowhere.
        let args = request
            .args
            .iter()
            .map(|arg| anchored(Path::new(arg)).filter(|_| Path::new(arg).is_file()).unwrap_or(arg.clone()));

        let table = format!("cases.{}", toml_edit::Key::new(&self.name));
        let mut text = format!("[{table}]\nmodel = \"{}\"\n", self.model);
        let lists: [(&str, Vec<String>); 6] = [
            ("library", self.library.iter().map(path).collect()),
            ("main", vec![path(&self.main)]),
            ("include_dirs", self.include_folders.iter().map(path).collect()),
            ("flags", request.defines.iter().map(|define| format!("-D{define}")).collect()),
            ("link_flags", libraries),
            ("args", args.collect()),
        ];
        for (key, values) in lists.into_iter().filter(|(_, values)| !values.is_empty()) {
            text += &format!("{key} = {}\n", toml::Value::from(values));
        }
        text += &format!("timeout = {}\naxes.rdc = [\"rdc\", \"nordc\"]\n", toml::Value::from(request.timeout));
        text += &self.variations();
        if self.has_reference {
            text += &format!("expect.same_as = {{ target = \"host\" }}\nexpect.tolerance = {:e}\n", request.tolerance);
        }
        text + &self.device_libraries(&table)
    }

    fn variations(&self) -> String {
        let mut axes = String::new();
        let mut excluded = vec![match self.model {
            Model::Openacc => r#"{ family = ["llvm", "nvcc"] }"#,
            Model::Cuda => r#"{ family = ["gcc", "llvm"] }"#,
            Model::Openmp | Model::None => r#"{ family = "nvcc" }"#,
        }];
        excluded.extend((!self.has_reference).then_some(r#"{ target = ["host", "cpu", "amd"] }"#));
        if !self.library.is_empty() {
            axes += "axes.link = [\"direct\", \"static\", \"shared\", \"dlopen\", \"python\"]\naxes.main_linker = [\"offload\", \"plain\", \"host\"]\n";
            excluded.extend([
                r#"{ link = ["direct", "dlopen", "python"], main_linker = ["plain", "host"] }"#,
                r#"{ target = "host", link = ["static", "shared", "dlopen", "python"] }"#,
            ]);
        }
        format!("{axes}exclude = [\n  {},\n]\n", excluded.join(",\n  "))
    }

    /// GCC's device link gets none of the host's libraries.
    fn device_libraries(&self, table: &str) -> String {
        let wanted = [
            (self.has_fortran, "-foffload-options=-lgfortran", r#"["nvidia", "amd"]"#),
            (self.uses_maths || self.has_fortran, "-foffload-options=-lm", r#"["nvidia", "amd"]"#),
            (self.has_reduction, "-foffload-options=nvptx-none=-latomic", r#""nvidia""#),
        ];
        let rule = |(_, flag, targets): &(bool, &str, &str)| {
            format!(
                "\n[[{table}.adjust]]\nwhen = {{ family = \"gcc\", target = {targets}, version = \">=12\" }}\nlink_flags = [\"{flag}\"]\n"
            )
        };
        wanted.iter().filter(|(wanted, ..)| *wanted).map(rule).collect()
    }
}

/// Both paths must be canonical.
fn relative(path: &Path, folder: &Path) -> PathBuf {
    let shared = path.components().zip(folder.components()).take_while(|(a, b)| a == b).count();
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    let relative: PathBuf = up.chain(path.components().skip(shared)).collect();
    if relative.as_os_str().is_empty() { ".".into() } else { relative }
}
