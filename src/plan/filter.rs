//! The part of a matrix that the command line asks for.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::config::{Matrix, ToolchainSpec};
use crate::model::{CaseInfo, Cell, Facts, Glob, Language, Plan, Selector, case_names};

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
    pub(super) fn selects(&self, id: &str, facts: &Facts) -> bool {
        let named = |glob: &Glob| Self::names_cell(glob, facts.case, id);
        (self.names.is_empty() || self.names.iter().any(named))
            && (self.only.is_empty() || self.only.iter().any(|selector| selector.matches(facts)))
            && !self.skip.iter().any(|selector| selector.matches(facts))
            && self.ids.as_ref().is_none_or(|ids| ids.contains(id))
    }

    /// The cells that it selects of a plan that is already made, with their references.
    pub fn narrow(&self, plan: &Plan) -> Vec<usize> {
        let cases: HashMap<&str, &CaseInfo> = plan.cases.iter().map(|case| (case.name.as_str(), case)).collect();
        let selects = |cell: &Cell| {
            let case = cases.get(cell.case.as_str())?;
            let toolchain = plan.toolchains.iter().find(|toolchain| toolchain.name == cell.toolchain)?;
            let facts = Facts {
                case: &cell.case,
                tags: &case.tags,
                model: cell.model,
                languages: &case.sources.iter().filter_map(|source| Language::of(source)).collect::<Vec<_>>(),
                toolchain: &cell.toolchain,
                family: toolchain.family,
                target: cell.target,
                version: toolchain.version.as_ref(),
                axes: &cell.axes.clone().into_iter().chain(cell.implied_axes.clone()).collect(),
            };
            Some(self.selects(&cell.id, &facts))
        };
        // A cell of which nothing is known is kept, since leaving it out could hide a failure.
        let selected = plan.cells.iter().enumerate().filter(|(_, cell)| selects(cell) != Some(false));
        let chosen: BTreeSet<usize> =
            selected.flat_map(|(index, cell)| cell.referenced().into_iter().chain([index])).collect();
        chosen.into_iter().collect()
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
