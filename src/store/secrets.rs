//! Keeps the environment's secrets out of what is stored, even if a command prints them.
//!
//! Cells are judged on what was really printed; only the record is masked.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::LazyLock;

use memchr::memmem;

use crate::model::CellResult;

const MASK: &[u8] = b"***";
/// Shorter values are switches such as `true`, and would mask innocent text.
const SHORTEST: usize = 8;
const WORDS: [&str; 6] = ["KEY", "AUTH", "PAT", "PASS", "JWT", "COOKIE"];
const PARTS_OF_WORDS: [&str; 6] = ["TOKEN", "SECRET", "PASSW", "PASSPHRASE", "CREDENTIAL", "APIKEY"];

/// Each line of each secret with its variable's name, longest first, since one may hold another.
static SECRETS: LazyLock<Vec<(String, Vec<u8>)>> = LazyLock::new(|| {
    let mut secrets = Vec::new();
    for (name, value) in std::env::vars_os() {
        let name = name.to_string_lossy();
        // SSH_AUTH_SOCK and the like say where a secret is.
        let is_path = || Path::new(&value).is_absolute() && Path::new(&value).exists();
        if is_secret(&name.to_uppercase()) && !is_path() {
            let lines = value.as_bytes().split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
            secrets.extend(lines.filter(|line| line.len() >= SHORTEST).map(|line| (name.to_string(), line.to_owned())));
        }
    }
    secrets.sort_by_key(|(_, value)| std::cmp::Reverse(value.len()));
    secrets
});

fn is_secret(name: &str) -> bool {
    name.split('_').any(|word| WORDS.contains(&word)) || PARTS_OF_WORDS.iter().any(|part| name.contains(part))
}

/// The name of a secret variable whose value stands in the file.
pub fn secret_in(file: &Path) -> io::Result<Option<&'static str>> {
    const BLOCK_BYTES: u64 = 1024 * 1024;
    let Some((_, longest)) = SECRETS.first() else { return Ok(None) };
    let (mut file, mut window) = (File::open(file)?, Vec::new());
    while file.by_ref().take(BLOCK_BYTES).read_to_end(&mut window)? > 0 {
        if let Some((name, _)) = SECRETS.iter().find(|(_, value)| memmem::find(&window, value).is_some()) {
            return Ok(Some(name));
        }
        window.drain(..window.len().saturating_sub(longest.len()));
    }
    Ok(None)
}

pub fn masked(bytes: &[u8]) -> Cow<'_, [u8]> {
    SECRETS.iter().fold(bytes.into(), |text, (_, value)| replaced(text, value, MASK))
}

fn replaced<'a>(text: Cow<'a, [u8]>, old: &[u8], new: &[u8]) -> Cow<'a, [u8]> {
    let (mut result, mut done) = (Vec::new(), 0);
    for start in memmem::find_iter(&text, old) {
        result.extend([&text[done..start], new].concat());
        done = start + old.len();
    }
    if done == 0 { text } else { [&result, &text[done..]].concat().into() }
}

/// A message may have shortened the line that it quotes, in the middle of a secret.
fn mask_text(text: &mut String) {
    if SECRETS.is_empty() {
        return;
    }
    let pieces = text.split('…').map(|piece| {
        let piece = masked(piece.as_bytes());
        let starts = SECRETS.iter().flat_map(|(_, value)| (SHORTEST..value.len()).rev().map(|end| &value[..end]));
        let cut = starts.filter_map(|start| piece.strip_suffix(start)).next().map(|before| [before, MASK].concat());
        String::from_utf8_lossy(cut.as_deref().unwrap_or(&piece)).into_owned()
    });
    *text = pieces.collect::<Vec<_>>().join("…");
}

/// Masks all that a result quotes from its commands' output, but for the output itself.
pub fn mask_quotations(cell: &mut CellResult) {
    let mismatches =
        cell.mismatches.iter_mut().flat_map(|found| [&mut found.message].into_iter().chain(&mut found.diff));
    let diagnoses = cell.diagnoses.iter_mut().map(|found| &mut found.line);
    let events = cell.trace.events.iter_mut().flat_map(|event| [&mut event.name, &mut event.symbol, &mut event.file]);
    mismatches.chain(diagnoses).chain(events.flatten()).chain([&mut cell.message]).for_each(mask_text);
}
