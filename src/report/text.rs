//! Makes text that programs printed safe to show, and lays out text for a terminal.

use std::fmt::Write;

use console::Style;

use crate::model::{Env, Verdict, shell_line, shell_word};

/// Spells out whatever could steer a terminal, reorder a line, or break XML.
pub fn inert(text: &str) -> String {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\n')) {
        return text.to_owned();
    }
    let mut safe = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        let invisible = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}' | '\u{fffe}' | '\u{ffff}');
        match c {
            '\n' | '\t' => safe.push(c),
            _ if c.is_ascii_control() => _ = write!(safe, "\\x{:02x}", u32::from(c)),
            _ if c.is_control() || invisible => safe.extend(c.escape_unicode()),
            _ => safe.push(c),
        }
    }
    safe
}

pub fn one_line(text: &str) -> String {
    inert(text).replace('\n', "\\n").replace('\t', " ")
}

/// A step as it would be typed, with its variables.
pub fn command_line(env: &Env, command: &[String]) -> String {
    let variables = env.iter().map(|(name, value)| format!("{name}={} ", shell_word(value)));
    variables.chain([shell_line(command)]).collect()
}

pub fn size(bytes: u64) -> String {
    if bytes < 100_000 { format!("{bytes} B") } else { indicatif::DecimalBytes(bytes).to_string() }
}

#[derive(Clone, Copy)]
pub struct Screen {
    pub width: u16,
    pub colour: bool,
}

pub fn verdict_style(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Error | Verdict::Fail | Verdict::Timeout | Verdict::Xpass => Style::new().red().bold(),
        Verdict::Flaky | Verdict::Xfail => Style::new().yellow(),
        Verdict::Pass => Style::new().green(),
        Verdict::Built => Style::new().cyan(),
        Verdict::Skipped => Style::new().dim(),
    }
}

/// Text for a terminal. Everything that is added to it is made inert first.
pub struct Page {
    pub screen: Screen,
    text: String,
}

impl Page {
    pub fn new(screen: Screen) -> Self {
        Self { screen, text: String::new() }
    }

    pub fn finish(self) -> String {
        self.text
    }

    /// One empty line, unless there is one already.
    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    pub fn styled(&mut self, style: &Style, prefix: &str, text: &str) {
        let hanging = " ".repeat(prefix.chars().count().max(2));
        let options = textwrap::Options::new(self.screen.width.into())
            .initial_indent(prefix)
            .subsequent_indent(&hanging)
            // Ids and flags must stay whole, so that they can be copied.
            .break_words(false)
            .word_separator(textwrap::WordSeparator::AsciiSpace)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        for line in textwrap::wrap(&one_line(text), options) {
            self.paint(style, &line);
        }
    }

    fn paint(&mut self, style: &Style, line: &str) {
        let _ = writeln!(self.text, "{}", style.apply_to(line).force_styling(self.screen.colour));
    }

    /// A paragraph, wrapped under its prefix.
    pub fn line(&mut self, prefix: &str, text: &str) {
        self.styled(&Style::new(), prefix, text);
    }

    pub fn heading(&mut self, text: &str) {
        self.gap();
        self.styled(&Style::new().bold(), "", text);
    }

    /// One line that is never wrapped, such as a command.
    pub fn verbatim(&mut self, prefix: &str, text: &str) {
        self.paint(&Style::new(), &format!("{prefix}{}", one_line(text)));
    }

    /// What a program printed. The bar also keeps a CI service from taking a line for its own command.
    pub fn quote(&mut self, indent: &str, text: &str) {
        for line in inert(text).lines() {
            self.paint(&Style::new(), &format!("{indent}│ {line}"));
        }
    }

    pub fn diff(&mut self, indent: &str, diff: &str) {
        for line in inert(diff).lines() {
            let style = match line.chars().next() {
                Some('-') => Style::new().red(),
                Some('+') => Style::new().green(),
                _ => Style::new(),
            };
            self.paint(&style, &format!("{indent}│ {line}"));
        }
    }

    /// The table's cells must be inert already.
    pub fn table(&mut self, mut table: comfy_table::Table) {
        table
            .load_style(comfy_table::presets::UTF8_FULL_CONDENSED)
            .set_content_arrangement(comfy_table::ContentArrangement::Dynamic)
            .set_width(self.screen.width);
        let _ =
            writeln!(self.text, "{}", if self.screen.colour { table.enforce_styling() } else { table.force_no_tty() });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelt_out() {
        assert_eq!(inert("a\x1b[2J\0\r\n\tb\r\u{9b}\u{ffff}é"), "a\\x1b[2J\\x00\n\tb\\x0d\\u{9b}\\u{ffff}é");
    }
}
