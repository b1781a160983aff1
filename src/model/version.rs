//! Compiler versions and ranges of them.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

/// Dotted numbers, compared as numbers: 25.11 comes after 25.9.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(Vec<u32>);

impl Version {
    /// Whether this is older than the release that `numbers` starts: 12.2 is not before `[12]`.
    pub fn is_before(&self, numbers: &[u32]) -> bool {
        self.compare(numbers).is_lt()
    }

    pub fn major(&self) -> u32 {
        self.0.first().copied().unwrap_or_default()
    }

    fn compare(&self, bound: &[u32]) -> Ordering {
        let own = self.0.iter().copied().chain(std::iter::repeat(0));
        own.take(bound.len()).cmp(bound.iter().copied())
    }
}

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers: Result<_, _> = text.trim().split('.').map(str::parse).collect();
        numbers.map(Self).map_err(|_| format!("`{text}` is not a version"))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.iter().map(u32::to_string).collect::<Vec<_>>().join("."))
    }
}

/// Bounds that must all hold. Each compares only as many numbers as it names, so `12` is every 12.x.
#[derive(Clone, Debug)]
pub struct VersionRange {
    text: String,
    bounds: Vec<(Accepts, Version)>,
}

type Accepts = fn(Ordering) -> bool;

const OPERATORS: [(&str, Accepts); 7] = [
    (">=", Ordering::is_ge),
    ("<=", Ordering::is_le),
    ("!=", Ordering::is_ne),
    ("==", Ordering::is_eq),
    (">", Ordering::is_gt),
    ("<", Ordering::is_lt),
    ("=", Ordering::is_eq),
];

impl VersionRange {
    pub fn contains(&self, version: &Version) -> bool {
        self.bounds.iter().all(|(accepts, bound)| accepts(version.compare(&bound.0)))
    }
}

fn parse_bounds(text: &str) -> Result<Vec<(Accepts, Version)>, String> {
    if let Some((low, high)) = text.split_once("..") {
        let high: (Accepts, _) = match high.strip_prefix('=') {
            Some(high) => (Ordering::is_le, high.parse()?),
            None => (Ordering::is_lt, high.parse()?),
        };
        return Ok(vec![(Ordering::is_ge, low.parse()?), high]);
    }
    let (accepts, version) = OPERATORS
        .iter()
        .find_map(|(sign, accepts)| Some((*accepts, text.strip_prefix(sign)?)))
        .unwrap_or((Ordering::is_eq, text.trim_end_matches(".*")));
    Ok(vec![(accepts, version.parse()?)])
}

impl FromStr for VersionRange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts: Result<Vec<_>, _> = text.split(',').map(|part| parse_bounds(part.trim())).collect();
        let parts = parts.map_err(|_| {
            format!("`{text}` is not a version range such as \"12\", \"<13\", \">=12, <14\" or \"20.5..=24.3\"")
        })?;
        Ok(Self { text: text.to_owned(), bounds: parts.concat() })
    }
}

impl fmt::Display for VersionRange {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_compare_the_numbers_they_name() {
        for (range, version, inside) in [
            ("12", "12.2.0", true),
            ("12.*", "13.1", false),
            ("<13", "12.2.0", true),
            ("<13", "13.0.1", false),
            ("<=12", "12.2.0", true),
            (">12", "12.2.0", false),
            (">25.9", "25.11", true),
            (">= 12, <14", "14.1", false),
            ("20.5..=24.3", "24.3", true),
            ("20.5..24.3", "24.3", false),
        ] {
            let contains = range.parse::<VersionRange>().unwrap().contains(&version.parse().unwrap());
            assert_eq!(contains, inside, "{version} in {range}");
        }
        assert!("new".parse::<VersionRange>().is_err());
    }
}
