//! Takes what a stored run printed as what is expected from now on.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use indexmap::IndexMap;

use crate::judge::{compare, golden_text};
use crate::model::{
    Cell, CellResult, Check, ExpectedText, Output, Plan, Run, Stage, TextOrigin, Tolerance, Verdict, regex,
};
use crate::store::{publish, whole_output};

#[derive(Clone, Copy, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "snake_case")]
enum Stream {
    Stdout,
    Stderr,
    TraceFile,
}

/// Where an expectation is kept.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Home {
    Existing(TextOrigin),
    /// A case of this file that expects nothing of its stdout yet.
    New {
        file: PathBuf,
        case: String,
    },
}

impl Home {
    fn file(&self) -> &Path {
        let (Self::Existing(TextOrigin { file, .. }) | Self::New { file, .. }) = self;
        file
    }
}

pub struct Blessing {
    /// Such as "stdout of saxpy".
    pub subject: String,
    home: Home,
    /// The new text and its diff, or why it is refused.
    pub change: Result<(Vec<u8>, String), String>,
}

struct Witness<'a> {
    cell: &'a Cell,
    result: &'a CellResult,
    stream: Stream,
    expected: Option<&'a ExpectedText>,
}

/// One for each expectation that would change or cannot be blessed. `folder` is the run's.
pub fn blessings(plan: &Plan, run: &Run, folder: &Path) -> Vec<Blessing> {
    let results: HashMap<&str, &CellResult> = run.cells.iter().map(|cell| (cell.id.as_str(), cell)).collect();
    let mut homes: IndexMap<Home, Vec<Witness>> = IndexMap::new();
    for cell in &plan.cells {
        // A known failure's output is known to be wrong, and a cell that never ran has none.
        let Some(result) = results.get(cell.id.as_str()).filter(|result| {
            result.attempts > 0 && result.verdict != Verdict::Xfail && result.verdict != Verdict::Skipped
        }) else {
            continue;
        };
        let expect = &cell.expect;
        for (stream, expected) in [
            (Stream::Stdout, &expect.stdout.equals),
            (Stream::Stderr, &expect.stderr.equals),
            (Stream::TraceFile, &expect.trace.golden),
        ] {
            let untraced = stream == Stream::TraceFile && result.trace.counts.uploads.is_none();
            let home = expected
                .as_ref()
                .map(|text| Home::Existing(text.origin.clone()))
                .or_else(|| new_home(plan, cell).filter(|_| stream == Stream::Stdout));
            if let Some(home) = home.filter(|_| !untraced) {
                homes.entry(home).or_default().push(Witness { cell, result, stream, expected: expected.as_ref() });
            }
        }
    }
    let blessing = |(home, witnesses): (Home, Vec<Witness>)| {
        let subject = format!("{} of {}", witnesses[0].stream, witnesses[0].cell.case);
        Some(Blessing { subject, change: change(&home, &witnesses, folder).transpose()?, home })
    };
    homes.into_iter().filter_map(blessing).collect()
}

/// A case that checks its stdout in another way, or is one of many made by `each`, gets no new text.
fn new_home(plan: &Plan, cell: &Cell) -> Option<Home> {
    let stdout = &cell.expect.stdout;
    let unchecked =
        stdout.matches.is_empty() && stdout.forbids.is_empty() && !cell.case.contains('/') && cell.reference.is_none();
    let case = plan.cases.iter().find(|case| case.name == cell.case).filter(|_| unchecked)?;
    Some(Home::New { file: case.file.clone(), case: case.name.clone() })
}

fn change(home: &Home, witnesses: &[Witness], folder: &Path) -> Result<Option<(Vec<u8>, String)>, String> {
    let texts = witnesses.iter().map(|witness| observed(witness, folder)).collect::<Result<Vec<_>, _>>()?;
    let first = &witnesses[0];
    let tolerance = if first.stream == Stream::TraceFile {
        Tolerance::default()
    } else {
        first.cell.expect.tolerance.unwrap_or_default()
    };
    let is_met =
        |witness: &Witness| witness.result.mismatches.iter().all(|mismatch| mismatch.check != Check::TraceFile);
    if first.stream == Stream::TraceFile && witnesses.iter().all(is_met) {
        return Ok(None);
    }
    let texts = if first.stream == Stream::TraceFile { without_disputed_names(texts) } else { texts };
    if let Some((other, found)) =
        witnesses.iter().zip(&texts).find_map(|(other, own)| Some((other, compare(&texts[0], own, tolerance)?)))
    {
        return Err(format!("{} disagrees with {} {}", other.result.id, first.result.id, found.summary));
    }
    let in_matrix = !matches!(home, Home::Existing(TextOrigin { span: None, .. }));
    if in_matrix && std::str::from_utf8(&texts[0]).is_err() {
        return Err(format!("it is not UTF-8, so it needs `{}_file`", first.stream));
    }
    let old = first.expected.map_or(&[][..], |expected| &expected.bytes);
    let difference = texts
        .iter()
        .find_map(|text| compare(old, text, tolerance))
        .and_then(|_| compare(old, &texts[0], Tolerance::default()));
    Ok(difference.map(|found| (texts[0].clone(), found.diff)))
}

/// Where one source names no variable, the golden file names none, so that it holds for all of them.
fn without_disputed_names(mut texts: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
    if texts.iter().any(|text| memchr::memmem::find(text, b"load ? ").is_some()) {
        let named = regex(r"(?m)^(upload|download) .* ([0-9]+)$");
        texts.iter_mut().for_each(|text| {
            *text = named.replace_all(&String::from_utf8_lossy(text), "$1 ? $2").as_bytes().to_owned()
        });
    }
    texts
}

fn observed(witness: &Witness, folder: &Path) -> Result<Vec<u8>, String> {
    let Witness { cell, result, stream, .. } = witness;
    let broken =
        result.mismatches.iter().find(|mismatch| mismatch.stage < Stage::Output || mismatch.stage == Stage::Offload);
    if let Some(message) =
        broken.map(|mismatch| &mismatch.message).or((result.verdict == Verdict::Error).then_some(&result.message))
    {
        return Err(format!("{} did not run well: {message}", result.id));
    }
    let bytes = |output: &Output| {
        let loss = if output.cut { "was cut off" } else { "is not stored whole" };
        whole_output(folder, output).ok_or_else(|| format!("the {stream} of {} {loss}", result.id))
    };
    let step = result.execution().ok_or_else(|| format!("{} has no output", result.id))?;
    match stream {
        Stream::Stdout => bytes(&step.stdout),
        Stream::Stderr => bytes(&step.stderr),
        Stream::TraceFile => {
            let log = result.trace.file.as_ref().map_or(Ok(Vec::new()), |file| std::fs::read(folder.join(file)));
            let text = log.ok().and_then(|log| golden_text(cell, &result.trace, &log));
            text.map(String::into_bytes).ok_or_else(|| format!("the trace of {} is incomplete", result.id))
        }
    }
}

impl Blessing {
    pub fn file(&self) -> &Path {
        self.home.file()
    }

    /// Writes those that are not refused.
    pub fn apply(blessings: &[Self]) -> anyhow::Result<()> {
        let mut accepted: Vec<_> =
            blessings.iter().filter_map(|blessing| Some((&blessing.home, &blessing.change.as_ref().ok()?.0))).collect();
        // From the end of each file, so that the spans before stay right; new keys come last.
        accepted.sort_by_key(|(home, _)| {
            std::cmp::Reverse(if let Home::Existing(origin) = home {
                origin.span.as_ref().map(|span| span.start)
            } else {
                None
            })
        });
        for (home, text) in accepted {
            let path = home.file().canonicalize().with_context(|| format!("cannot find {}", home.file().display()))?;
            let cannot_change = || format!("cannot change {}", path.display());
            let content = if let Home::Existing(TextOrigin { span: None, .. }) = home {
                text.clone()
            } else {
                edited(&path, home, text).with_context(cannot_change)?.into_bytes()
            };
            let permissions = path.metadata().with_context(cannot_change)?.permissions();
            publish(&path, |file| Ok(file.write_all(&content)?))?;
            std::fs::set_permissions(&path, permissions).with_context(cannot_change)?;
        }
        Ok(())
    }
}

/// The matrix file with one string changed, and its comments and layout as they were.
fn edited(path: &Path, home: &Home, text: &[u8]) -> anyhow::Result<String> {
    let whole = std::fs::read_to_string(path)?;
    let (mark, mut body) =
        whole.strip_prefix('\u{feff}').map_or(("", whole.clone()), |body| ("\u{feff}", body.to_owned()));
    let value = toml_edit::value(std::str::from_utf8(text)?);
    match home {
        Home::Existing(TextOrigin { span: Some(span), .. }) if body.get(span.clone()).is_some() => {
            body.replace_range(span.clone(), &value.to_string())
        }
        Home::Existing(_) => bail!("it changed while it was being read"),
        Home::New { case, .. } => {
            let mut document: toml_edit::DocumentMut = body.parse()?;
            document["cases"][case]["expect"]["stdout"] = value;
            body = document.to_string();
        }
    }
    Ok(format!("{mark}{body}"))
}
