//! Learns what a command reads by preloading `watcher.c` into it and its children.
//!
//! Dependency files would miss too much: the compiler's helpers, Fortran's includes and modules, and
//! above all the places where a file was looked for and not found, in which a new one would shadow it.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use tempfile::TempDir;

use crate::process::Shell;

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/watcher.so"));
/// These describe the moment or the process, and no compiler's result depends on them.
const IGNORED: [&str; 3] = ["/proc", "/sys", "/dev"];

pub const UNWATCHED: &str = "it starts a program that cannot be watched, such as a static one";
const GPU_FILES: [&str; 5] = ["/dev/nvidia", "/dev/kfd", "/dev/dxg", "/sys/class/kfd", "/proc/driver/nvidia"];

#[derive(Debug)]
pub struct Watcher(TempDir);

pub struct Watch {
    folder: TempDir,
    preload: String,
    sanitizer_options: String,
    started: (i64, i64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub enum Access {
    /// What it holds matters, or that it is absent.
    Read,
    /// Where it really is matters too: a driver finds its helpers from there.
    Resolved,
    Started,
    Listed,
}

#[derive(Default)]
pub struct Accesses {
    pub paths: BTreeMap<PathBuf, Access>,
    pub variables: BTreeSet<String>,
    pub for_this_processor: bool,
    /// When the command started, by the clock that stamps files.
    pub started: (i64, i64),
}

fn temporary_folder() -> Result<TempDir, String> {
    let root = std::env::temp_dir().canonicalize();
    root.and_then(|root| tempfile::Builder::new().prefix("offmatrix-").tempdir_in(root))
        .map_err(|error| format!("there is no temporary folder: {error}"))
}

impl Watcher {
    /// A library that cannot be preloaded would make the loader complain in every compiler's output.
    pub fn install() -> Result<Self, String> {
        let watcher = Self(temporary_folder()?);
        std::fs::write(watcher.0.path().join("watcher.so"), LIBRARY).map_err(|error| error.to_string())?;
        let watch = watcher.watch(&Shell::default())?;
        let changes = watch.variables().into_iter().map(|(name, value)| (name, Some(value))).collect();
        let answer = Shell { changes }.ask(Path::new("/bin/sh"), &["-c", ":"]);
        match answer.success && answer.text.is_empty() && watch.accesses(watcher.0.path()).is_ok() {
            true => Ok(watcher),
            false => Err("no library can be preloaded from the temporary folder; set TMPDIR".to_owned()),
        }
    }

    pub fn watch(&self, shell: &Shell) -> Result<Watch, String> {
        let folder = temporary_folder()?;
        let log = std::fs::File::create(folder.path().join("log"))
            .and_then(|log| log.metadata())
            .map_err(|error| error.to_string())?;
        let own = shell.var("LD_PRELOAD").map(|own| format!(":{}", own.display())).unwrap_or_default();
        // A compiler built with AddressSanitizer would refuse to start behind another library.
        let sanitizer = shell.var("ASAN_OPTIONS").unwrap_or_default();
        Ok(Watch {
            sanitizer_options: format!("verify_asan_link_order=0:{}", sanitizer.display()),
            folder,
            preload: format!("{}/watcher.so{own}", self.0.path().display()),
            started: (log.ctime(), log.ctime_nsec()),
        })
    }
}

impl Watch {
    /// With its own TMPDIR, a compiler's temporary files can be told from its inputs.
    pub fn variables(&self) -> [(String, String); 4] {
        let folder = self.folder.path().display();
        [
            ("LD_PRELOAD", self.preload.clone()),
            ("OFFMATRIX_WATCH_LOG", format!("{folder}/log")),
            ("ASAN_OPTIONS", self.sanitizer_options.clone()),
            ("TMPDIR", folder.to_string()),
        ]
        .map(|(name, value)| (name.to_owned(), value))
    }

    /// What the command used outside `folder`, in which it ran; or why that is not certain.
    pub fn accesses(&self, folder: &Path) -> Result<Accesses, String> {
        let log = std::fs::read_to_string(self.folder.path().join("log"))
            .map_err(|_| "the log of what it read is incomplete")?;
        let library = Path::new(self.preload.split(':').next().unwrap_or_default());
        let mut accesses = Accesses { started: self.started, ..Accesses::default() };
        let mut unwatched = 1_i64;
        for (letter, text) in log.split('\0').filter_map(|record| record.split_at_checked(1)) {
            let access = match letter {
                "R" => Access::Read,
                "X" => Access::Resolved,
                "P" => Access::Started,
                "D" => Access::Listed,
                "?" => return Err(format!("it cannot be watched: {text}")),
                _ => {
                    unwatched += i64::from(letter == "+") - i64::from(letter == "-" || letter == "S");
                    accesses.for_this_processor |= letter == "N";
                    accesses.variables.extend((letter == "V").then(|| text.to_owned()));
                    continue;
                }
            };
            let path = Path::new(text);
            let own = [folder, self.folder.path()].into_iter().find_map(|own| path.strip_prefix(own).ok());
            match own {
                Some(rest) if rest.components().any(|part| part == Component::ParentDir) && path.is_file() => {
                    return Err("it reads files beside its own folder".to_owned());
                }
                _ if GPU_FILES.iter().any(|start| text.starts_with(start)) => return Err("it asks the GPU".to_owned()),
                _ if text == "/proc/cpuinfo" => accesses.for_this_processor = true,
                Some(_) => {}
                // The folders above its own have new names in every run.
                None if path == library || folder.starts_with(path) && access != Access::Listed => {}
                None if IGNORED.iter().any(|root| path.starts_with(root)) && !path.starts_with("/dev/shm") => {}
                None => {
                    _ = accesses
                        .paths
                        .entry(path.to_owned())
                        .and_modify(|kind| *kind = access.max(*kind))
                        .or_insert(access)
                }
            }
        }
        if unwatched == 0 { Ok(accesses) } else { Err(UNWATCHED.to_owned()) }
    }
}
