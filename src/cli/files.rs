//! Files that the user names.

use std::io::{BufReader, ErrorKind, Read, Write};
use std::path::Path;

use anyhow::Context;

/// `-` is stdin.
pub fn open_input(path: &Path) -> anyhow::Result<BufReader<Box<dyn Read>>> {
    let input: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(std::io::stdin()),
        _ => Box::new(std::fs::File::open(path).with_context(|| format!("cannot read {}", path.display()))?),
    };
    Ok(BufReader::with_capacity(256 * 1024, input))
}

/// A path as the user would type it from here.
pub fn shown(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(here).ok().filter(|rest| !rest.as_os_str().is_empty()).unwrap_or(path).display().to_string()
}

/// Writes a file that must not exist yet.
pub fn create_new(path: &Path, content: &[u8]) -> anyhow::Result<()> {
    let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    match folder.and_then(|()| std::fs::File::create_new(path)?.write_all(content)) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            anyhow::bail!("{} exists already; name another", shown(path))
        }
        result => result.with_context(|| format!("cannot write {}", shown(path))),
    }
}
