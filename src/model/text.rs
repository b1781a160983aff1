//! Patterns over text, and the few helpers that messages share.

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

/// "1 cell", "2 cells", "2 launches".
pub fn counted(count: impl fmt::Display, noun: &str) -> String {
    let count = count.to_string();
    let ending = match noun {
        _ if count == "1" => "",
        _ if noun.ends_with("ch") => "es",
        _ => "s",
    };
    format!("{count} {noun}{ending}")
}

/// At most `limit` characters of `text`, ending in an ellipsis if it was longer.
pub fn shortened(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// At most `limit` of the items with commas between, ending in an ellipsis if there were more.
pub fn listed<'a>(items: impl IntoIterator<Item = &'a str>, limit: usize) -> String {
    let mut items = items.into_iter();
    let mut shown: Vec<&str> = items.by_ref().take(limit).collect();
    shown.extend(items.next().map(|_| "…"));
    shown.join(", ")
}

/// What to say after an unknown name: the nearest valid one, or all of them.
pub fn suggestion<S: AsRef<str>>(wrong: &str, valid: impl IntoIterator<Item = S>) -> String {
    const LISTED: usize = 30;
    let valid: Vec<S> = valid.into_iter().collect();
    let valid: Vec<&str> = valid.iter().map(AsRef::as_ref).collect();
    let wrong = wrong.to_lowercase();
    let nearest = valid
        .iter()
        .map(|name| (strsim::damerau_levenshtein(&wrong, &name.to_lowercase()), name))
        .filter(|(edits, name)| *edits <= name.len().div_ceil(3))
        .min();
    match nearest {
        Some((_, name)) => format!("did you mean `{name}`?"),
        None if valid.is_empty() => "none is defined".to_owned(),
        None => format!("use one of: {}", listed(valid.iter().copied(), LISTED)),
    }
}

/// A command as a shell would need it typed.
pub fn shell_line(words: &[String]) -> String {
    words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ")
}

pub fn shell_word(word: &str) -> String {
    // shlex also quotes `=` and `,`, which would make most compiler flags harder to read.
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_./=,:+@%".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        return word.to_owned();
    }
    shlex::try_quote(word).map_or_else(|_| format!("{word:?}"), Into::into)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suggests_the_near_name_and_otherwise_lists_all() {
        assert_eq!(suggestion("sharde", ["static", "shared"]), "did you mean `shared`?");
        assert_eq!(suggestion("dll", ["static", "shared"]), "use one of: static, shared");
    }

    #[test]
    fn a_list_ends_in_an_ellipsis_only_if_something_is_left_out() {
        assert_eq!([1, 2, 3].map(|limit| listed(["a", "b"], limit)), ["a, …", "a, b", "a, b"]);
    }

    #[test]
    fn shell_lines_split_back_into_their_words() {
        let words = ["cc", "-Wl,-rpath,$ORIGIN", "a b", "", "it's", "-DX=1"].map(String::from);
        assert_eq!(shlex::split(&shell_line(&words)).unwrap(), words);
    }
}
