//! The one language for choosing cells: `when`, `exclude`, `same_as`, `--only` and `--skip`.

use strum::{Display, EnumString, VariantNames};

use super::{Axes, Family, Glob, Language, Model, Target, Version, VersionRange};

/// The keys that are not axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Key {
    Case,
    Tag,
    Toolchain,
    Family,
    Target,
    Version,
    Model,
    Language,
}

/// Holds if any of its values does.
#[derive(Clone, Debug)]
pub enum Condition {
    Version(Vec<VersionRange>),
    Property(Key, Vec<Glob>),
    Axis(String, Vec<Glob>),
}

/// Holds if all of its conditions do.
#[derive(Clone, Debug, Default)]
pub struct Selector(pub Vec<Condition>);

/// All that a selector can ask about a cell.
pub struct Facts<'a> {
    pub case: &'a str,
    pub tags: &'a [String],
    pub model: Model,
    pub languages: &'a [Language],
    pub toolchain: &'a str,
    pub family: Family,
    pub target: Target,
    pub version: Option<&'a Version>,
    pub axes: &'a Axes,
}

/// The names that select a case: its own, and for `suite/file` also `suite`.
pub fn case_names(case: &str) -> impl Iterator<Item = &str> {
    std::iter::once(case).chain(case.split_once('/').map(|(suite, _)| suite))
}

fn any_matches(globs: &[Glob], name: &str) -> bool {
    globs.iter().any(|glob| glob.is_match(name))
}

impl Condition {
    pub fn holds(&self, facts: &Facts) -> bool {
        match self {
            Self::Version(ranges) => {
                facts.version.is_some_and(|version| ranges.iter().any(|range| range.contains(version)))
            }
            Self::Axis(axis, globs) => facts.axes.get(axis).is_some_and(|value| any_matches(globs, value)),
            Self::Property(Key::Case, globs) => case_names(facts.case).any(|name| any_matches(globs, name)),
            Self::Property(Key::Tag, globs) => facts.tags.iter().any(|tag| any_matches(globs, tag)),
            Self::Property(Key::Model, globs) => any_matches(globs, &facts.model.to_string()),
            Self::Property(Key::Language, globs) => {
                facts.languages.iter().any(|language| any_matches(globs, &language.to_string()))
            }
            Self::Property(..) => self.on_toolchain(facts.toolchain, facts.family, facts.target) == Some(true),
        }
    }

    /// The answer, if the condition asks only about the toolchain's definition.
    fn on_toolchain(&self, name: &str, family: Family, target: Target) -> Option<bool> {
        match self {
            Self::Property(Key::Toolchain, globs) => Some(any_matches(globs, name)),
            Self::Property(Key::Family, globs) => Some(any_matches(globs, &family.to_string())),
            Self::Property(Key::Target, globs) => Some(any_matches(globs, &target.to_string())),
            _ => None,
        }
    }
}

impl Selector {
    pub fn matches(&self, facts: &Facts) -> bool {
        self.0.iter().all(|condition| condition.holds(facts))
    }

    /// Whether it could match a cell of this toolchain; answered before any compiler is looked for.
    pub fn may_match_toolchain(&self, name: &str, family: Family, target: Target) -> bool {
        self.0.iter().all(|condition| condition.on_toolchain(name, family, target) != Some(false))
    }

    /// Whether it matches every cell of this toolchain.
    pub fn matches_whole_toolchain(&self, name: &str, family: Family, target: Target) -> bool {
        self.0.iter().all(|condition| condition.on_toolchain(name, family, target) == Some(true))
    }
}
