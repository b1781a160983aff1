//! Reads the matrix file and everything that it includes.

use std::collections::HashSet;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail};
use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

use super::conform::Conformer;
use super::format::{File, SCHEMA};
use super::lower::lower;
use super::problem::{Document, Place, Problems};
use super::{Matrix, real_path, shapes::Name};
use crate::cache::digest_bytes;
use crate::model::storable;

const FILE_SIZE_LIMIT: u64 = 16 * 1024 * 1024;
const INCLUDE_DEPTH_LIMIT: usize = 32;

pub fn load(path: &Path) -> anyhow::Result<Matrix> {
    let read = || read_document(storable(&real_path(path)?)?);
    let document = read().with_context(|| format!("cannot read {}", path.display()))?;
    load_document(document)
}

/// For a matrix that is on no disk. Its paths are relative to `path`, which must be absolute.
pub fn load_text(path: &Path, text: String) -> anyhow::Result<Matrix> {
    load_document(Document { path: path.to_owned(), text })
}

fn load_document(document: Document) -> anyhow::Result<Matrix> {
    let path = document.path.clone();
    let mut loader = Loader::default();
    loader.visit(Arc::new(document));
    let Loader { files, mut problems, unreadable, meaning, .. } = loader;
    // Without all of its files, a matrix would also seem to misuse every name that they define.
    if unreadable {
        return Err(problems.into());
    }
    let matrix = Matrix { digest: digest_bytes(&meaning), ..lower(path, &files, &mut problems) };
    if !problems.is_empty() {
        return Err(problems.into());
    }
    Ok(matrix)
}

fn read_document(path: &Path) -> anyhow::Result<Document> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(FILE_SIZE_LIMIT + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > FILE_SIZE_LIMIT {
        bail!("it is larger than the limit of 16 MiB");
    }
    let text = String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        anyhow::anyhow!("line {} is not UTF-8; save the file as UTF-8", valid.split(|byte| *byte == b'\n').count())
    })?;
    Ok(Document { path: path.to_owned(), text: text.trim_start_matches('\u{feff}').to_owned() })
}

/// The files that a path or glob names, sorted.
pub fn matching_files(document: &Document, pattern: &str) -> Result<Vec<PathBuf>, String> {
    let literal = document.resolve(pattern);
    if literal.is_file() {
        return Ok(vec![literal]);
    }
    let folder = glob::Pattern::escape(&document.folder().to_string_lossy());
    let full = Path::new(&folder).join(pattern.replace("{source_dir}", &folder));
    let not_a_glob = |error: glob::PatternError| format!("`{pattern}` is not a glob: {}", error.msg);
    let full = full.components().collect::<PathBuf>().to_string_lossy().into_owned();
    let mut files =
        glob::glob(&full).map_err(not_a_glob)?.collect::<Result<Vec<_>, _>>().map_err(|error| error.to_string())?;
    // Hidden files are dropped here, because the crate's own option panics at a name that is not UTF-8.
    let matcher = glob::Pattern::new(&full).map_err(not_a_glob)?;
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    files.retain(|path| !path.is_dir() && (matcher.matches_path_with(path, options) || !matcher.matches_path(path)));
    if let Some(path) = files.iter().find(|path| !path.is_file()) {
        return Err(format!("`{pattern}` matches {}, which is a broken link or no file", path.display()));
    }
    if files.is_empty() { Err(format!("no file matches `{pattern}`")) } else { Ok(files) }
}

#[derive(Default)]
struct Loader {
    /// Each after those that it includes.
    files: Vec<(Arc<Document>, File)>,
    problems: Problems,
    unreadable: bool,
    seen: HashSet<PathBuf>,
    including: Vec<PathBuf>,
    /// What the files say, for the matrix's digest.
    meaning: Vec<u8>,
}

impl Loader {
    fn visit(&mut self, document: Arc<Document>) {
        self.seen.insert(document.path.clone());
        let Some(file) = self.parse(&document) else {
            self.unreadable = true;
            return;
        };
        self.including.push(document.path.clone());
        for pattern in &file.include {
            if let Err((what, remedy)) = self.include(&document, pattern) {
                self.unreadable = true;
                self.problems.add(Place { document: document.clone(), span: pattern.span() }, what, remedy);
            }
        }
        self.including.pop();
        self.files.push((document, file));
    }

    fn include(&mut self, document: &Document, pattern: &Name) -> Result<(), (String, &'static str)> {
        let paths = matching_files(document, pattern).map_err(|what| (what, "paths are relative to this file"))?;
        let by_name = document.resolve(pattern).is_file();
        for path in paths {
            let unreadable =
                |error: anyhow::Error| (format!("cannot read {}: {error}", path.display()), "mend the file");
            let path = real_path(&path).map_err(|error| unreadable(error.into()))?;
            // `include = "*.toml"` also finds the file that says so, which is harmless.
            if self.including.contains(&path) && (by_name || path != document.path) {
                return Err((format!("{} is included in a cycle", path.display()), "remove one of the includes"));
            }
            if self.including.len() > INCLUDE_DEPTH_LIMIT {
                return Err(("includes are nested more than 32 deep".into(), "include the files from the top"));
            }
            if !self.seen.contains(&path) {
                self.visit(Arc::new(read_document(&path).map_err(unreadable)?));
            }
        }
        Ok(())
    }

    fn parse(&mut self, document: &Arc<Document>) -> Option<File> {
        let (table, errors) = DeTable::parse_recoverable(&document.text);
        let syntax_error = |error: &toml::de::Error, problems: &mut Problems| {
            let place = Place { document: document.clone(), span: error.span().unwrap_or_default() };
            problems.add(place, error.message(), "this is not valid TOML");
        };
        if !errors.is_empty() {
            // What the parser finds after losing its way on a line is seldom a second mistake.
            let mut lines = HashSet::new();
            let first_on_line =
                |error: &&toml::de::Error| lines.insert(document.line(error.span().unwrap_or_default().start));
            errors.iter().filter(first_on_line).take(20).for_each(|error| syntax_error(error, &mut self.problems));
            return None;
        }
        let name = document.path.file_name().unwrap_or_default().to_string_lossy();
        let mut conformer = Conformer { document, problems: &mut self.problems };
        let table = conformer.table(table.into_inner(), &SCHEMA, &Spanned::new(0..0, &name));
        spell_out(table.iter().filter(|(key, _)| key.get_ref() != "slurm"), &mut self.meaning);
        let file = File::deserialize(Deserializer::from(Spanned::new(0..0, table)));
        file.inspect_err(|error| syntax_error(error, &mut self.problems)).ok()
    }
}

type Entry<'a, 'i> = (&'a Spanned<toml::de::DeString<'i>>, &'a Spanned<DeValue<'i>>);

/// What a table says, without its comments and its layout.
fn spell_out<'a, 'i: 'a>(table: impl Iterator<Item = Entry<'a, 'i>>, text: &mut Vec<u8>) {
    fn word(word: &str, text: &mut Vec<u8>) {
        text.extend(word.len().to_le_bytes().iter().chain(word.as_bytes()));
    }
    fn value(item: &DeValue, text: &mut Vec<u8>) {
        word(item.type_str(), text);
        match item {
            DeValue::String(string) => word(string, text),
            DeValue::Integer(number) => word(&number.to_string(), text),
            DeValue::Float(number) => word(number.as_str(), text),
            DeValue::Boolean(flag) => text.push(u8::from(*flag)),
            DeValue::Datetime(time) => word(&time.to_string(), text),
            DeValue::Array(items) => items.iter().for_each(|item| value(item.get_ref(), text)),
            DeValue::Table(table) => spell_out(table.iter(), text),
        }
        text.push(b';');
    }
    for (key, item) in table {
        word(key.get_ref(), text);
        value(item.get_ref(), text);
    }
}
