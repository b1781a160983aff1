//! What a command may depend on without the watcher seeing it. Each doubt keeps it out of the cache.

use std::fs::{File, Metadata};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use object::read::elf::{FileHeader, ProgramHeader};
use object::{Endianness, ReadCache, elf};

use super::watch::{Access, UNWATCHED};

/// Larger files are programs and libraries, not sources or scripts.
pub const TEXT_LIMIT: u64 = 1024 * 1024;
/// These write the build's folder into the product, and the folder is new in every run.
const BAKE_THE_FOLDER: [&str; 3] = ["--coverage", "-fprofile-arcs", "-fprofile-generate"];

/// A command's words, with those of its response files.
pub fn all_words(command: &[String]) -> Vec<String> {
    let files = command.iter().filter_map(|word| std::fs::read_to_string(word.strip_prefix('@')?).ok());
    let within = files.flat_map(|text| text.split_whitespace().map(String::from).collect::<Vec<_>>());
    command.iter().cloned().chain(within).collect()
}

pub fn asks_for_this_processor(word: &str) -> bool {
    word.starts_with('-') && (word.contains("native") || ["-xHost", "-xhost", "-fast"].contains(&word))
}

pub fn check_word(word: &str) -> Result<(), String> {
    match BAKE_THE_FOLDER.contains(&word) {
        true => Err(format!("{word} ties the product to its folder")),
        false if asks_the_time(word.as_bytes()) => Err(format!("{word} uses the date or time")),
        false => Ok(()),
    }
}

fn asks_the_time(text: &[u8]) -> bool {
    ["__DATE__", "__TIME__", "__TIMESTAMP__"].iter().any(|name| memchr::memmem::find(text, name.as_bytes()).is_some())
}

pub fn check_file(path: &Path, access: Access, size: u64) -> Result<(), String> {
    if access == Access::Started && is_static(path) {
        return Err(UNWATCHED.to_owned());
    }
    if size >= TEXT_LIMIT || access == Access::Read && is_the_systems(path) {
        return Ok(());
    }
    let bytes = std::fs::read(path).unwrap_or_default();
    let is_text = !bytes.iter().take(1024).any(|byte| *byte == 0);
    if is_text && asks_the_time(&bytes) { Err(format!("{} uses the date or time", path.display())) } else { Ok(()) }
}

fn is_the_systems(path: &Path) -> bool {
    ["/usr", "/lib", "/etc"].iter().any(|root| path.starts_with(root))
}

fn is_static(program: &Path) -> bool {
    let names_a_loader = || {
        let file = ReadCache::new(File::open(program).ok()?);
        let header = elf::FileHeader64::<Endianness>::parse(&file).ok()?;
        let endian = header.endian().ok()?;
        Some(header.program_headers(endian, &file).ok()?.iter().any(|part| part.p_type(endian) == elf::PT_INTERP))
    };
    names_a_loader() == Some(false)
}

/// An interpreter copies the whole environment at its start, so which variables it uses cannot be seen.
pub fn is_script(path: &Path, access: Access) -> bool {
    let mut start = [0; 2];
    path.extension().is_some_and(|extension| extension == "sh" || extension == "py")
        || (access != Access::Read || !is_the_systems(path))
            && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
            && start == *b"#!"
}

/// Whether what is at the path now may not be what a command saw that started at this time.
pub fn changed_since(path: &Path, access: Access, started: (i64, i64)) -> bool {
    let is_newer = |metadata: Metadata| (metadata.ctime(), metadata.ctime_nsec()) >= started;
    let witness = match path.metadata() {
        Ok(metadata) => Some(metadata).filter(|metadata| metadata.is_file() || access == Access::Listed),
        // It may have been there then, if the nearest folder that still is has changed since.
        Err(_) => {
            let folder = path.ancestors().find(|folder| folder.exists());
            folder.filter(|folder| *folder != std::env::temp_dir()).and_then(|folder| folder.metadata().ok())
        }
    };
    witness.is_some_and(is_newer) || has_link(path, &is_newer, 40)
}

/// Whether any link on the way to the path meets the test.
fn has_link(path: &Path, test: &dyn Fn(Metadata) -> bool, depth: u8) -> bool {
    path.ancestors().any(|link| {
        let Ok(target) = link.read_link() else { return false };
        link.symlink_metadata().is_ok_and(test) || depth > 0 && has_link(&link.with_file_name(target), test, depth - 1)
    })
}
