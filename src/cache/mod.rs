//! Commands' results, kept by the content of all that they read. It knows nothing of compilers.
//!
//! A stale hit would be a false pass, so every input has a label, and any doubt means a rebuild. No
//! result depends on a lock: an entry appears by rename, and whatever is taken from it is checked.

mod doubts;
mod entry;
mod inputs;
mod tidy;
mod watch;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

pub use entry::{Stored, link_or_copy};
pub use inputs::{Digest, digest, digest_bytes, digest_file, is_digest};
pub use tidy::{named_in, remove, remove_contested};
pub use watch::Watch;

use crate::process::{Answer, Shell};
use entry::Entry;
use inputs::Observer;
use watch::Watcher;

/// Another format gets another folder, so entries need no version of their own.
pub const FOLDER: &str = "cache-1";
/// The loader and the C library read these without asking `getenv`.
const ALWAYS_READ: [&str; 7] = ["PATH", "LD_LIBRARY_PATH", "LD_PRELOAD", "LANG", "LANGUAGE", "LC_ALL", "LC_MESSAGES"];

/// Before Linux 6.13, files are stamped by a clock whose steps may be 10 ms.
const CLOCK_STEP: Duration = Duration::from_millis(12);

#[derive(Debug)]
pub struct Cache {
    folder: PathBuf,
    size_limit: u64,
    watcher: OnceLock<Result<Watcher, String>>,
    observer: Observer,
    has_grown: AtomicBool,
    disturbed: Mutex<Instant>,
}

/// A command, with those of its inputs that are known before it runs.
pub struct Request<'a> {
    /// Names the entry. It stays the same when an input changes, so that a miss can say which.
    pub identity: Digest,
    pub command: &'a [String],
    pub shell: &'a Shell,
    /// The files in the command's folder, by name.
    pub given: BTreeMap<String, Digest>,
}

impl Cache {
    pub fn in_folder(work_root: &Path, size_limit: u64) -> Self {
        let folder = std::path::absolute(work_root.join(FOLDER)).unwrap_or_else(|_| work_root.join(FOLDER));
        Self {
            folder,
            size_limit,
            watcher: OnceLock::new(),
            observer: Observer::default(),
            has_grown: AtomicBool::new(false),
            disturbed: Mutex::new(Instant::now()),
        }
    }

    /// Puts the stored products into `folder`, or says why the command has to run.
    pub fn restore(&self, request: &Request, folder: &Path) -> Result<Stored, String> {
        let place = self.folder.join(&request.identity);
        let entry = Entry::read(&place)?;
        self.observer.check(&entry.inputs, request)?;
        entry.unpack(&place, folder)
    }

    /// Says that a folder which commands search has just changed, as by a new `reports` beside the sources.
    pub fn note_disturbance(&self) {
        *self.disturbed.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now();
    }

    /// The command must then run with the watch's variables.
    pub fn watch(&self, shell: &Shell) -> Result<Watch, String> {
        // Within one step of the clock, an earlier change would look as if it came while the command ran.
        let disturbed = *self.disturbed.lock().unwrap_or_else(PoisonError::into_inner);
        std::thread::sleep(CLOCK_STEP.saturating_sub(disturbed.elapsed()));
        self.watcher.get_or_init(Watcher::install).as_ref().map_err(Clone::clone)?.watch(shell)
    }

    /// Keeps the result of a watched command that ran in `folder`, or says why it cannot be kept.
    pub fn keep(&self, request: &Request, watch: &Watch, folder: &Path, stored: Stored) -> Result<(), String> {
        let inputs = self.observer.observe(request, &watch.accesses(folder)?)?;
        self.has_grown.store(true, Ordering::Relaxed);
        let written = Entry::new(inputs, stored, folder).write(&self.folder, &request.identity, folder);
        written.map_err(|error| format!("the cache cannot be written: {error}"))
    }

    /// Drops the entries that were used longest ago until the rest fit.
    pub fn trim(&self) {
        if self.has_grown.load(Ordering::Relaxed) {
            tidy::trim(&self.folder, self.size_limit);
        }
    }
}

/// Asks a program a question in a new folder that holds `files`, by the same rule as any build.
pub fn ask(
    cache: Option<&Cache>,
    shell: &Shell,
    program: &Path,
    args: &[impl AsRef<str>],
    files: &[(&str, &str)],
) -> Answer {
    let args: Vec<&str> = args.iter().map(AsRef::as_ref).collect();
    let command: Vec<String> =
        [program.to_string_lossy().into_owned()].into_iter().chain(args.iter().map(|arg| (*arg).to_owned())).collect();
    let request = Request {
        identity: digest(&("ask", &command, &shell.changes, files)),
        command: &command,
        shell,
        given: BTreeMap::new(),
    };
    if let Some(stored) = cache.and_then(|cache| cache.restore(&request, Path::new("")).ok()) {
        return Answer { success: stored.status == 0, text: stored.stdout };
    }

    let folder = tempfile::tempdir().and_then(|folder| {
        files.iter().try_for_each(|(name, text)| std::fs::write(folder.path().join(name), text))?;
        Ok((folder.path().canonicalize()?, folder))
    });
    let (folder, _guard) = match folder {
        Ok(folder) => folder,
        Err(error) => return Answer { success: false, text: format!("cannot make a temporary folder: {error}") },
    };
    let watched = cache.and_then(|cache| Some((cache, cache.watch(shell).ok()?)));
    let mut watching = shell.clone();
    watching
        .changes
        .extend(watched.iter().flat_map(|(_, watch)| watch.variables()).map(|(name, value)| (name, Some(value))));
    let answer = watching.ask_in(&folder, program, &args.iter().map(OsStr::new).collect::<Vec<_>>());
    // A failure may be the machine's, and pass; it is cheap to ask again.
    if let Some((cache, watch)) = watched.filter(|_| answer.success) {
        let _ = cache.keep(&request, &watch, &folder, Stored { stdout: answer.text.clone(), ..Stored::default() });
    }
    answer
}
