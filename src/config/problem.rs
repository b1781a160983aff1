//! Configuration errors, each with its place and its remedy.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use crate::model::counted;

#[derive(Debug)]
pub struct Document {
    pub path: PathBuf,
    pub text: String,
}

impl Document {
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new("/"))
    }

    /// The absolute form of a path that this file names.
    pub fn resolve(&self, path: &str) -> PathBuf {
        self.folder().join(self.substitute(path)).components().collect()
    }

    pub fn substitute(&self, text: &str) -> String {
        let folder = self.folder().to_string_lossy();
        text.replace("{source_dir}/", &format!("{}/", folder.trim_end_matches('/'))).replace("{source_dir}", &folder)
    }

    pub fn line(&self, offset: usize) -> usize {
        1 + self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
    }

    fn shown_path(&self) -> String {
        let here = std::env::current_dir().unwrap_or_default();
        self.path.strip_prefix(here).unwrap_or(&self.path).display().to_string()
    }
}

#[derive(Clone, Debug)]
pub struct Place {
    pub document: Arc<Document>,
    pub span: Range<usize>,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.document.shown_path(), self.document.line(self.span.start))
    }
}

#[derive(Debug)]
struct Problem {
    place: Place,
    what: String,
    remedy: String,
}

#[derive(Debug, Default)]
pub struct Problems(Vec<Problem>);

impl Problems {
    pub fn add(&mut self, place: Place, what: impl Into<String>, remedy: impl Into<String>) {
        self.0.push(Problem { place, what: what.into(), remedy: remedy.into() });
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether an error in `span` of this file was reported already, which may explain a missing key.
    pub fn any_within(&self, document: &Arc<Document>, span: Range<usize>) -> bool {
        let inside = |place: &Place| Arc::ptr_eq(&place.document, document) && span.contains(&place.span.start);
        self.0.iter().any(|problem| inside(&problem.place))
    }
}

impl std::error::Error for Problems {}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut problems: Vec<_> = self.0.iter().collect();
        problems.sort_by_key(|problem| (&problem.place.document.path, problem.place.span.start));
        problems.dedup_by_key(|problem| (&problem.place.document.path, &problem.place.span, &problem.what));
        write!(f, "the matrix has {}", counted(problems.len(), "error"))?;
        for Problem { place, what, remedy } in problems {
            let text = &place.document.text;
            // A span over a whole table is pointed at by its first line.
            let marked = text.get(place.span.clone()).unwrap_or_default();
            let start = if text.is_char_boundary(place.span.start) { place.span.start } else { 0 };
            let span = start..start + marked.lines().next().map_or(0, str::len);
            let snippet =
                Snippet::source(text).path(place.document.shown_path()).annotation(AnnotationKind::Primary.span(span));
            let report = Level::ERROR.primary_title(what).element(snippet).element(Level::HELP.message(remedy));
            write!(f, "\n\n{}", Renderer::plain().render(&[report]))?;
        }
        Ok(())
    }
}
