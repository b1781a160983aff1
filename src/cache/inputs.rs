//! A command's inputs, each with its label, and whether they are still what they were.

use std::collections::{BTreeMap, HashMap};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use super::watch::{Access, Accesses};
use super::{ALWAYS_READ, Request, doubts};

/// A hash, in hexadecimal. Values of variables are stored only in this form.
pub type Digest = String;

/// A file that changed this recently could change again within one tick of a coarse clock.
const SETTLED_SECONDS: i64 = 3;
/// The watch sets these itself, and the shell the last two.
const NEVER_READ: [&str; 5] = ["TMPDIR", "OFFMATRIX_WATCH_LOG", "PWD", "OLDPWD", "_"];

fn hex(hasher: &blake3::Hasher) -> Digest {
    hasher.finalize().to_hex()[..32].to_owned()
}

pub fn is_digest(text: &str) -> bool {
    text.len() == 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub fn digest(value: &impl Serialize) -> Digest {
    let mut hasher = blake3::Hasher::new();
    // A hasher takes any bytes, and every value given here has a JSON form.
    let _ = serde_json::to_writer(&mut hasher, value);
    hex(&hasher)
}

pub fn digest_bytes(bytes: &[u8]) -> Digest {
    hex(blake3::Hasher::new().update(bytes))
}

pub fn digest_file(path: &Path) -> std::io::Result<Digest> {
    Ok(hex(blake3::Hasher::new().update_reader(std::fs::File::open(path)?)?))
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Inputs {
    program: Option<PathBuf>,
    given: BTreeMap<String, Digest>,
    variables: BTreeMap<String, Digest>,
    /// Every variable, if a script took part.
    environment: Option<BTreeMap<String, Digest>>,
    processor: Option<Digest>,
    paths: Vec<(PathBuf, Access, Seen)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Seen {
    /// Absent if there is nothing at the path.
    content: Option<Digest>,
    /// The path without links, where that matters.
    real: Option<PathBuf>,
    /// While this is the same, the file has not been touched, and need not be read again. It holds
    /// the time of the last change to the inode, which no tool can set back.
    stamp: Option<Stamp>,
}

type Stamp = (u64, u64, u64, i64, i64);

fn stamp(metadata: &Metadata) -> Stamp {
    (metadata.dev(), metadata.ino(), metadata.size(), metadata.ctime(), metadata.ctime_nsec())
}

/// Remembers what it has hashed, since every step reads the same compiler and headers.
#[derive(Debug, Default)]
pub struct Observer {
    contents: Mutex<HashMap<Stamp, Digest>>,
    /// For hits only: an input is compared once in a run, however many steps read it.
    states: Mutex<HashMap<(PathBuf, Access), State>>,
}

/// What is at a path and, where it matters, the path without links.
type State = (Option<Metadata>, Option<PathBuf>);

fn state(path: &Path, access: Access) -> State {
    let metadata = path.metadata().ok();
    let real = (access >= Access::Resolved && metadata.is_some()).then(|| path.canonicalize().ok()).flatten();
    (metadata, real)
}

impl Observer {
    fn content(&self, path: &Path, access: Access, metadata: &Metadata) -> Digest {
        if !metadata.is_file() {
            let entries = (access == Access::Listed).then(|| path.read_dir().ok()).flatten();
            let mut names: Vec<_> = entries.into_iter().flatten().flatten().map(|entry| entry.file_name()).collect();
            names.sort();
            return digest(&names);
        }
        let contents = || self.contents.lock().unwrap_or_else(PoisonError::into_inner);
        let known = contents().get(&stamp(metadata)).cloned();
        let bytes = known.or_else(|| digest_file(path).ok());
        contents().extend(bytes.clone().filter(|_| is_settled(metadata)).map(|bytes| (stamp(metadata), bytes)));
        digest(&(bytes, metadata.mode() & 0o100))
    }

    pub fn observe(&self, request: &Request, accesses: &Accesses) -> Result<Inputs, String> {
        let program = program(request);
        let mut paths = accesses.paths.clone();
        paths.extend(program.clone().map(|program| (program, Access::Started)));
        // The loader's own search cannot be watched, so any change to where it looks counts.
        paths.insert("/etc/ld.so.cache".into(), Access::Read);
        let library_path = request.shell.var("LD_LIBRARY_PATH").unwrap_or_default();
        paths.extend(
            std::env::split_paths(&library_path)
                .filter(|folder| folder.is_absolute())
                .map(|folder| (folder, Access::Listed)),
        );

        let words = doubts::all_words(request.command);
        words.iter().try_for_each(|word| doubts::check_word(word))?;
        let (mut seen, mut has_script) = (Vec::new(), false);
        for (path, access) in paths {
            let (metadata, real) = state(&path, access);
            let content = metadata.as_ref().map(|metadata| self.content(&path, access, metadata));
            // Asked after the hashing, so that the hash is of what the command saw.
            if doubts::changed_since(&path, access, accesses.started) {
                return Err(format!("{} changed while it ran", path.display()));
            }
            if let Some(file) = metadata.as_ref().filter(|file| file.is_file()) {
                doubts::check_file(&path, access, file.size())?;
                has_script = has_script || doubts::is_script(&path, access);
            }
            let stamp = metadata.filter(|file| (file.is_file() || access == Access::Listed) && is_settled(file));
            seen.push((path, access, Seen { content, real, stamp: stamp.as_ref().map(self::stamp) }));
        }
        let native = accesses.for_this_processor || words.iter().any(|word| doubts::asks_for_this_processor(word));
        let names = accesses.variables.iter().cloned().chain(ALWAYS_READ.map(String::from));
        Ok(Inputs {
            environment: has_script.then(|| variables(request, request.shell.names())),
            program,
            given: request.given.clone(),
            variables: variables(request, names),
            processor: native
                .then(|| PROCESSOR.clone().ok_or("it builds for this processor, which is not known"))
                .transpose()?,
            paths: seen,
        })
    }

    /// Fails with the first input that differs.
    pub fn check(&self, inputs: &Inputs, request: &Request) -> Result<(), String> {
        if inputs.program != program(request) {
            return Err(format!("{} is another program now", request.command.first().map_or("", String::as_str)));
        }
        if let Some(name) = request
            .given
            .keys()
            .chain(inputs.given.keys())
            .find(|name| request.given.get(*name) != inputs.given.get(*name))
        {
            return Err(format!("{name} changed"));
        }
        if let Some((name, _)) = inputs.variables.iter().find(|(name, value)| variable(request, name) != **value) {
            return Err(format!("the variable {name} changed"));
        }
        if let Some(name) = variable_of_a_script(inputs, request) {
            return Err(format!("the variable {name} changed"));
        }
        if inputs.processor.is_some() && inputs.processor != *PROCESSOR {
            return Err("it builds for the processor, which is another".to_owned());
        }
        for (path, access, seen) in &inputs.paths {
            let mut states = self.states.lock().unwrap_or_else(PoisonError::into_inner);
            let (metadata, real) =
                states.entry((path.clone(), *access)).or_insert_with(|| state(path, *access)).clone();
            drop(states);
            let content = match &metadata {
                Some(metadata) if seen.stamp == Some(stamp(metadata)) => seen.content.clone(),
                _ => metadata.map(|metadata| self.content(path, *access, &metadata)),
            };
            match (&seen.content, content) {
                (before, now) if *before == now && seen.real == real => {}
                (None, _) => return Err(format!("{} is new", path.display())),
                (_, None) => return Err(format!("{} is gone", path.display())),
                _ => return Err(format!("{} changed", path.display())),
            }
        }
        Ok(())
    }
}

fn is_settled(metadata: &Metadata) -> bool {
    let now = std::time::UNIX_EPOCH.elapsed().ok().and_then(|now| i64::try_from(now.as_secs()).ok());
    now.is_some_and(|now| metadata.ctime() + SETTLED_SECONDS < now)
}

fn program(request: &Request) -> Option<PathBuf> {
    request.shell.which(request.command.first()?)
}

fn variable(request: &Request, name: &str) -> Digest {
    digest(&(name, request.shell.var(name)))
}

fn variables(request: &Request, names: impl Iterator<Item = String>) -> BTreeMap<String, Digest> {
    let names = names.filter(|name| !NEVER_READ.contains(&name.as_str()));
    names.map(|name| (name.clone(), variable(request, &name))).collect()
}

/// A variable that differs now, and that any of the command's small files names.
fn variable_of_a_script(inputs: &Inputs, request: &Request) -> Option<String> {
    let (before, now) = (inputs.environment.as_ref()?, variables(request, request.shell.names()));
    let changed: Vec<_> = before.keys().chain(now.keys()).filter(|name| before.get(*name) != now.get(*name)).collect();
    let escaped: Vec<_> = changed.iter().map(|name| regex::escape(name)).collect();
    let first = changed.first()?;
    let Ok(names) = regex::bytes::Regex::new(&format!(r"(?-u:\b)(?:{})(?-u:\b)", escaped.join("|"))) else {
        return Some((*first).clone());
    };
    let is_small =
        |path: &&PathBuf| path.metadata().is_ok_and(|file| file.is_file() && file.size() < doubts::TEXT_LIMIT);
    let files = inputs.paths.iter().map(|(path, ..)| path).filter(is_small);
    files
        .filter_map(|path| std::fs::read(path).ok())
        .find_map(|text| Some(String::from_utf8_lossy(names.find(&text)?.as_bytes()).into_owned()))
}

/// The model and features of the first processor, without what varies from moment to moment.
static PROCESSOR: LazyLock<Option<Digest>> = LazyLock::new(|| {
    let text = std::fs::read_to_string("/proc/cpuinfo").ok()?;
    let varies = |line: &&str| {
        ["mhz", "bogomips", "clock"].iter().any(|word| line.to_lowercase().contains(word)) && !line.starts_with("flags")
    };
    Some(digest(&text.lines().take_while(|line| !line.is_empty()).filter(|line| !varies(line)).collect::<Vec<_>>()))
});

#[cfg(test)]
mod tests {
    use super::*;
    use crate::process::Shell;

    #[test]
    fn a_native_build_is_not_reused_on_another_processor() {
        let (observer, shell) = (Observer::default(), Shell::default());
        for (flag, depends) in [("-march=native", true), ("-O2", false)] {
            let command = ["sh", flag].map(String::from);
            let request = Request { identity: String::new(), command: &command, shell: &shell, given: BTreeMap::new() };
            let mut inputs =
                observer.observe(&request, &Accesses { started: (i64::MAX, 0), ..Accesses::default() }).unwrap();
            assert_eq!(observer.check(&inputs, &request), Ok(()));
            inputs.processor = inputs.processor.map(|_| digest(&"another"));
            assert_eq!(observer.check(&inputs, &request).is_err(), depends);
        }
    }
}
