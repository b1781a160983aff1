//! How many of something a case expects: `3`, `">=1"`, `"2..=4"`.

use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CountRange {
    least: u64,
    most: u64,
}

impl CountRange {
    pub fn contains(self, count: u64) -> bool {
        (self.least..=self.most).contains(&count)
    }

    pub fn overlaps(self, least: u64, most: u64) -> bool {
        self.least <= most && least <= self.most
    }

    pub fn is_exceeded_by(self, count: u64) -> bool {
        count > self.most
    }
}

fn limits(text: &str) -> Option<(u64, u64)> {
    let number = |text: &str| text.trim().parse::<u64>().ok();
    Some(if let Some(rest) = text.strip_prefix(">=").or_else(|| text.strip_suffix("..")) {
        (number(rest)?, u64::MAX)
    } else if let Some(rest) = text.strip_prefix("<=") {
        (0, number(rest)?)
    } else if let Some(rest) = text.strip_prefix('>') {
        (number(rest)?.checked_add(1)?, u64::MAX)
    } else if let Some(rest) = text.strip_prefix('<') {
        (0, number(rest)?.checked_sub(1)?)
    } else if let Some((least, most)) = text.split_once("..=") {
        (number(least)?, number(most)?)
    } else if let Some((least, end)) = text.split_once("..") {
        (number(least)?, number(end)?.checked_sub(1)?)
    } else {
        (number(text)?, number(text)?)
    })
}

impl FromStr for CountRange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match limits(text.trim()) {
            Some((least, most)) if least <= most => Ok(Self { least, most }),
            Some(_) => Err(format!("the range `{text}` is empty")),
            None => Err(format!("`{text}` is not a count such as 3, \">=1\" or \"2..=4\"")),
        }
    }
}

impl fmt::Display for CountRange {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.least, self.most) {
            (least, most) if least == most => write!(f, "{least}"),
            (least, u64::MAX) => write!(f, ">={least}"),
            (0, most) => write!(f, "<={most}"),
            (least, most) => write!(f, "{least}..={most}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_has_the_right_limits() {
        for (text, meaning) in [("3", "3"), (">1", ">=2"), ("<3", "<=2"), ("2..4", "2..=3"), ("2..", ">=2")] {
            assert_eq!(text.parse::<CountRange>().unwrap().to_string(), meaning);
        }
        for bad in ["", "-1", "<0", "4..=2", "some"] {
            assert!(bad.parse::<CountRange>().is_err(), "{bad}");
        }
    }
}
