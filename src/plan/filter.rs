//! The part of a matrix that the command line asks for.

use std::collections::HashSet;

use super::expand::Point;
use crate::config::{Matrix, ToolchainSpec};
use crate::model::{Glob, Selector, case_names};

/// An empty part selects everything.
#[derive(Default)]
pub struct Filter {
    /// Globs over case names and cell ids.
    pub names: Vec<Glob>,
    pub only: Vec<Selector>,
    pub skip: Vec<Selector>,
    pub ids: Option<HashSet<String>>,
}

impl Filter {
    pub(super) fn selects(&self, point: &Point) -> bool {
        let facts = point.facts();
        let named = |glob: &Glob| Self::names_cell(glob, facts.case, &point.id);
        (self.names.is_empty() || self.names.iter().any(named))
            && (self.only.is_empty() || self.only.iter().any(|selector| selector.matches(&facts)))
            && !self.skip.iter().any(|selector| selector.matches(&facts))
            && self.ids.as_ref().is_none_or(|ids| ids.contains(&point.id))
    }

    /// A glob without a slash is about cases alone, so that `*gcc*` does not pick by toolchain.
    pub fn names_cell(glob: &Glob, case: &str, id: &str) -> bool {
        case_names(case).any(|name| glob.is_match(name)) || glob.as_str().contains('/') && glob.is_match(id)
    }

    /// Whether the toolchain has to be looked for: as a source of cells, or of their references.
    pub fn may_need(&self, matrix: &Matrix, spec: &ToolchainSpec) -> bool {
        let may_match = |selector: &Selector| selector.may_match_toolchain(&spec.name, spec.family, spec.target);
        let skipped =
            self.skip.iter().any(|selector| selector.matches_whole_toolchain(&spec.name, spec.family, spec.target));
        !skipped && (self.only.is_empty() || self.only.iter().any(may_match))
            || matrix.cases.iter().filter_map(|case| case.same_as.as_ref()).any(may_match)
    }
}
