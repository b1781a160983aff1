//! Regular expressions and globs.

use std::fmt;
use std::str::FromStr;

/// A regular expression over bytes, in which `^` and `$` match at every line.
#[derive(Clone, Debug)]
pub struct Pattern(regex::bytes::Regex);

impl Pattern {
    pub fn is_match(&self, text: &[u8]) -> bool {
        self.0.is_match(text)
    }

    /// The line on which the first match starts.
    pub fn matching_line(&self, text: &[u8]) -> Option<String> {
        let start = self.0.find(text)?.start();
        let line_start = memchr::memrchr(b'\n', &text[..start]).map_or(0, |at| at + 1);
        let line_end = memchr::memchr(b'\n', &text[start..]).map_or(text.len(), |at| start + at);
        Some(String::from_utf8_lossy(&text[line_start..line_end]).trim().to_owned())
    }
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let regex = regex::bytes::RegexBuilder::new(text).multi_line(true).crlf(true).build();
        regex.map(Self).map_err(|error| {
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            format!("not a regular expression: {cause}")
        })
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.0.as_str())
    }
}

#[derive(Clone, Debug)]
pub struct Glob {
    text: String,
    /// Absent for a plain name, which is by far the commonest and needs no compiling.
    matcher: Option<globset::GlobMatcher>,
}

impl Glob {
    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn is_match(&self, name: &str) -> bool {
        self.text == name || self.matcher.as_ref().is_some_and(|matcher| matcher.is_match(name))
    }
}

impl FromStr for Glob {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let matcher = text
            .contains(['*', '?', '[', '{'])
            .then(|| globset::Glob::new(text).map(|glob| glob.compile_matcher()))
            .transpose()
            .map_err(|error| format!("not a glob: {}", error.kind()))?;
        Ok(Self { text: text.to_owned(), matcher })
    }
}

impl fmt::Display for Glob {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Compiles a regular expression that stands in this program's own source.
pub fn regex(pattern: &'static str) -> regex::Regex {
    regex::Regex::new(pattern).expect("a built-in regular expression is valid")
}

/// Likewise, for text that need not be UTF-8.
pub fn bytes_regex(pattern: &'static str) -> regex::bytes::Regex {
    regex::bytes::Regex::new(pattern).expect("a built-in regular expression is valid")
}
