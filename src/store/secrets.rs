//! Keeps the environment's secrets out of what is stored, even if a command prints them.
//!
//! Cells are judged on what was really printed; only the record is masked.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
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
            // Messages shorten what looks like a path to its last part.
            let last_part =
                value.as_bytes().strip_prefix(b"/").and_then(|path| path.rsplit(|byte| *byte == b'/').next());
            let lines = lines.chain(last_part);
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
    SECRETS.iter().fold(bytes.into(), |text, (_, secret)| {
        let (mut result, mut done) = (Vec::new(), 0);
        for place in places(&text, secret) {
            if place.start >= done {
                result.extend([&text[done..place.start], MASK].concat());
            }
            done = done.max(place.end);
        }
        if done == 0 { text } else { [&result, &text[done..]].concat().into() }
    })
}

/// In order. Output and messages mark what they leave out with an ellipsis, and a secret may be cut in two there.
fn places(text: &[u8], secret: &[u8]) -> Vec<Range<usize>> {
    let from_start = memmem::find_iter(text, &secret[..SHORTEST]).filter_map(|start| {
        let end = start + text[start..].iter().zip(secret).take_while(|(a, b)| a == b).count();
        let is_cut = ["…", "\n[…"].iter().any(|mark| text[end..].starts_with(mark.as_bytes()));
        is_cut.then_some(start..end)
    });
    let from_end = memmem::find_iter(text, &secret[secret.len() - SHORTEST..]).filter_map(|last| {
        let end = last + SHORTEST;
        let start = end - text[..end].iter().rev().zip(secret.iter().rev()).take_while(|(a, b)| a == b).count();
        text[..start].ends_with("…]\n".as_bytes()).then_some(start..end)
    });
    let whole = memmem::find_iter(text, secret).map(|start| start..start + secret.len());
    let mut places: Vec<_> = whole.chain(from_start).chain(from_end).collect();
    places.sort_by_key(|place| place.start);
    places
}

fn mask_text(text: &mut String) {
    if let Cow::Owned(changed) = masked(text.as_bytes()) {
        *text = String::from_utf8_lossy(&changed).into_owned();
    }
}

/// Masks all that a result quotes from its commands' output, but for the output itself.
pub fn mask_quotations(cell: &mut CellResult) {
    let mismatches =
        cell.mismatches.iter_mut().flat_map(|found| [&mut found.message].into_iter().chain(&mut found.diff));
    let diagnoses = cell.diagnoses.iter_mut().map(|found| &mut found.line);
    let events = cell.trace.events.iter_mut().flat_map(|event| [&mut event.name, &mut event.symbol, &mut event.file]);
    mismatches.chain(diagnoses).chain(events.flatten()).chain([&mut cell.message]).for_each(mask_text);
}
