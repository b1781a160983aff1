//! The wording that messages share.

use std::fmt;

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
