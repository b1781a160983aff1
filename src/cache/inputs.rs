//! A command's inputs, each with its label, and whether they are still what they were.

use std::collections::{BTreeMap, HashMap};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use super::watch::{Access, Accesses};
use super::{ALWAYS_READ, Request};
use crate::model::regex;

/// A hash, in hexadecimal. Values of variables are stored only in this form.
pub type Digest = String;

/// A file that changed this recently could change again within one tick of a coarse clock.
const SETTLED_SECONDS: i64 = 3;
/// Larger files are programs and libraries, not sources or scripts.
const TEXT_LIMIT: u64 = 1024 * 1024;
/// The watch sets these itself, and the shell the last two.
const NEVER_READ: [&str; 5] = ["TMPDIR", "OFFMATRIX_WATCH_LOG", "PWD", "OLDPWD", "_"];

fn hex(hasher: &blake3::Hasher) -> Digest {
    hasher.finalize().to_hex()[..32].to_owned()
}

pub fn digest(value: &impl Serialize) -> Digest {
    let mut hasher = blake3::Hasher::new();
    // A hasher takes any bytes, and every value given here has a JSON form.
    let _ = serde_json::to_writer(&mut hasher, value);
    hex(&hasher)
}

pub fn digest_file(path: &Path) -> std::io::Result<Digest> {
    Ok(hex(blake3::Hasher::new().update_reader(std::fs::File::open(path)?)?))
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Inputs {
    program: Option<PathBuf>,
    given: BTreeMap<String, Digest>,
    variables: BTreeMap<String, Digest>,
    processor: Option<Digest>,
    paths: Vec<(PathBuf, Access, Seen)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Seen {
    /// Absent if there is nothing at the path.
    content: Option<Digest>,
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
    fn content(&self, path: &Path, access: Access, (metadata, real): &State) -> Option<Digest> {
        let metadata = metadata.as_ref()?;
        let real = real.as_ref().map(|real| real.to_string_lossy());
        if !metadata.is_file() {
            let entries = path.read_dir().into_iter().filter(|_| access == Access::Listed).flatten().flatten();
            let mut names: Vec<_> = entries.map(|entry| entry.file_name()).collect();
            names.sort();
            return Some(digest(&(real, names)));
        }
        let contents = || self.contents.lock().unwrap_or_else(PoisonError::into_inner);
        let known = contents().get(&stamp(metadata)).cloned();
        let bytes = known.or_else(|| digest_file(path).ok());
        contents().extend(bytes.clone().filter(|_| is_settled(metadata)).map(|bytes| (stamp(metadata), bytes)));
        Some(digest(&(real, bytes, metadata.mode() & 0o100)))
    }

    pub fn observe(&self, request: &Request, accesses: &Accesses) -> Result<Inputs, String> {
        let program = program(request);
        let mut paths = accesses.paths.clone();
        paths.extend(program.clone().map(|program| (program, Access::Resolved)));
        // The loader's own search cannot be watched, so any change to where it looks counts.
        paths.insert("/etc/ld.so.cache".into(), Access::Read);
        let library_path = request.shell.var("LD_LIBRARY_PATH").unwrap_or_default();
        paths.extend(
            std::env::split_paths(&library_path)
                .filter(|folder| folder.is_absolute())
                .map(|folder| (folder, Access::Listed)),
        );

        let mut names: Vec<String> = accesses.variables.iter().cloned().chain(ALWAYS_READ.map(String::from)).collect();
        let mut seen = Vec::new();
        for (path, access) in paths {
            let state = state(&path, access);
            let content = self.content(&path, access, &state);
            // Looked at again after the hashing, so that the hash is of what the command saw.
            let file = path.metadata().ok().filter(|metadata| metadata.is_file() || access == Access::Listed);
            // A file that is absent now may have been there then, if its folder has changed since.
            let folder = path.parent().filter(|folder| content.is_none() && *folder != std::env::temp_dir());
            let witness = file.clone().or_else(|| folder?.metadata().ok());
            if witness.is_some_and(|witness| (witness.ctime(), witness.ctime_nsec()) >= accesses.started) {
                return Err(format!("{} changed while it ran", path.display()));
            }
            names.extend(
                file.as_ref()
                    .filter(|file| file.is_file() && file.size() < TEXT_LIMIT)
                    .map_or(Ok(Vec::new()), |_| hidden_inputs(&path, access))?,
            );
            let stamp = file.filter(is_settled).map(|file| stamp(&file));
            seen.push((path, access, Seen { content, stamp }));
        }

        let native = accesses.for_this_processor || request.command.iter().any(|word| asks_for_this_processor(word));
        let variables = names.into_iter().filter(|name| !NEVER_READ.contains(&name.as_str()));
        Ok(Inputs {
            program,
            given: request.given.clone(),
            variables: variables.map(|name| (name.clone(), variable(request, &name))).collect(),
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
        if inputs.processor.is_some() && inputs.processor != *PROCESSOR {
            return Err("it builds for the processor, which is another".to_owned());
        }
        for (path, access, seen) in &inputs.paths {
            let mut states = self.states.lock().unwrap_or_else(PoisonError::into_inner);
            let state = states.entry((path.clone(), *access)).or_insert_with(|| state(path, *access)).clone();
            drop(states);
            // A file and its hard link have one stamp, but not one place.
            let untouched = seen.stamp.is_some()
                && seen.stamp == state.0.as_ref().map(stamp)
                && (*access == Access::Read || state.0.as_ref().is_some_and(|file| file.nlink() == 1));
            let content = if untouched { seen.content.clone() } else { self.content(path, *access, &state) };
            match (&seen.content, content) {
                (before, now) if *before == now => {}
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

fn asks_for_this_processor(word: &str) -> bool {
    word.starts_with('-') && (word.contains("native") || ["-xHost", "-xhost", "-fast"].contains(&word))
}

/// The variables that a script names, since a shell reads them without `getenv`. Fails for a source
/// that asks for the time.
fn hidden_inputs(path: &Path, access: Access) -> Result<Vec<String>, String> {
    static NAME: LazyLock<regex::Regex> =
        LazyLock::new(|| regex(r"\$\{?([A-Za-z_][A-Za-z0-9_]*)|(?-u:\b)([A-Z][A-Z0-9_]{2,})"));
    if access == Access::Read && ["/usr", "/lib", "/etc"].iter().any(|root| path.starts_with(root)) {
        return Ok(Vec::new());
    }
    let bytes = std::fs::read(path).unwrap_or_default();
    let is_text = !bytes.iter().take(1024).any(|byte| *byte == 0);
    if is_text
        && ["__DATE__", "__TIME__", "__TIMESTAMP__"]
            .iter()
            .any(|name| memchr::memmem::find(&bytes, name.as_bytes()).is_some())
    {
        return Err(format!("{} uses the date or time", path.display()));
    }
    let is_script = bytes.starts_with(b"#!") || path.extension().is_some_and(|extension| extension == "sh");
    let text = String::from_utf8_lossy(if is_script { &bytes } else { &[] }).into_owned();
    Ok(NAME.captures_iter(&text).filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str().to_owned())).collect())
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
