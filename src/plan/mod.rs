//! Cases × toolchains × axes to cells and their argument lists. Pure: it runs and reads nothing.

mod commands;
mod expand;
mod filter;
mod flags;
mod idle;
mod recipe;
mod shard;
mod sources;
mod tracing;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use indexmap::IndexSet;

pub use filter::Filter;
pub use shard::{shard, split};
pub use tracing::{PROBE_SOURCE, probe_command};

use crate::cache::{digest, digest_bytes};
use crate::config::Matrix;
use crate::model::{Cell, Known, Plan, Reference, Step, VersionRange};
use crate::toolchain::Toolchain;
use expand::Point;

/// The cells that a filter takes, with their references, before any command is planned.
pub struct Selected<'a> {
    points: Vec<Point<'a>>,
    chosen: BTreeSet<usize>,
    references: HashMap<usize, Option<usize>>,
    pub notes: Vec<String>,
}

pub fn select<'a>(matrix: &'a Matrix, toolchains: &'a [Toolchain], filter: &Filter) -> Result<Selected<'a>, String> {
    let points = expand::expand(matrix, toolchains)?;
    let is_selected = |at: &usize| filter.selects(&points[*at].id, &points[*at].facts());
    let mut chosen: BTreeSet<usize> = (0..points.len()).filter(is_selected).collect();
    let references: HashMap<_, _> = chosen.iter().filter_map(|at| Some((*at, reference(&points, *at)?))).collect();
    chosen.extend(references.values().flatten());
    let notes = idle::idle_rules(matrix, toolchains, &points);
    Ok(Selected { points, chosen, references, notes })
}

impl Selected<'_> {
    /// Each cell's case and id.
    pub fn names(&self) -> impl Iterator<Item = (&str, &str)> + Clone {
        self.chosen.iter().map(|at| (&*self.points[*at].case.info.name, &*self.points[*at].id))
    }
}

pub fn plan(matrix: &Matrix, toolchains: &[Toolchain], selected: Selected) -> Plan {
    let Selected { points, chosen, references, notes } = selected;
    let mut steps: IndexSet<Step> = IndexSet::new();
    let positions: HashMap<usize, usize> = chosen.iter().enumerate().map(|(position, at)| (*at, position)).collect();
    let mut groups = IndexSet::new();
    let mut plan = Plan {
        matrix: matrix.path.clone(),
        limits: matrix.run.limits,
        diagnoses: matrix.diagnoses.clone(),
        notes,
        ..Plan::default()
    };
    for at in &chosen {
        let point = &points[*at];
        let reference =
            references.get(at).map(|found| found.map_or(Reference::Missing, |at| Reference::Cell(positions[&at])));
        let reference = reference.or(point.case.same_as.as_ref().map(|_| Reference::Itself));
        let group = groups.insert_full(shard::kinship(point)).0;
        plan.cells.push(cell(matrix, point, group, reference, &mut steps));
        if plan.cases.last().is_none_or(|case| case.name != point.case.info.name) {
            plan.cases.push(point.case.info.clone());
        }
    }
    let used: BTreeSet<&str> = plan.cells.iter().map(|cell| cell.toolchain.as_str()).collect();
    plan.toolchains =
        toolchains.iter().filter(|toolchain| used.contains(&*toolchain.spec.name)).map(Toolchain::info).collect();
    plan.steps = steps.into_iter().collect();
    plan.id.matrix.clone_from(&matrix.digest);
    plan.id.cells = cells_digest(plan.cells.iter());
    // Of architectures only those that were asked for: shards may well run on GPUs of two kinds.
    let installed = toolchains.iter().filter(|toolchain| used.contains(&*toolchain.spec.name)).map(|toolchain| {
        let cuda = toolchain.cuda.as_ref().map(|cuda| &cuda.version);
        (&toolchain.spec.name, &toolchain.spec.arch, &toolchain.version, cuda, toolchain.missing.is_some())
    });
    plan.id.toolchains = digest(&installed.collect::<Vec<_>>());
    plan
}

pub fn cells_digest<'a>(cells: impl Iterator<Item = &'a Cell>) -> String {
    digest_bytes(cells.flat_map(|cell| [&cell.id, "\n"]).collect::<String>().as_bytes())
}

/// `None` if the cell compares itself with no other; `Some(None)` if it should but there is none.
fn reference(points: &[Point], at: usize) -> Option<Option<usize>> {
    let point = &points[at];
    let selector = point.case.same_as.as_ref().filter(|selector| !selector.matches(&point.facts()))?;
    // A case's cells are adjacent.
    let same_case = |other: &usize| std::ptr::eq(points[*other].case, point.case);
    let siblings = (0..at).rev().take_while(same_case).chain((at..points.len()).take_while(same_case));
    // The user's own axes may change what is computed, so agreeing on them matters most.
    let distance = |other: &usize| {
        let other_point = &points[*other];
        let differing = |built_in| {
            let axes = point.axes.iter().filter(|(axis, _)| expand::is_built_in(axis) == built_in);
            axes.filter(|(axis, value)| other_point.axes.get(*axis) != Some(value)).count()
        };
        (differing(false), other_point.toolchain.missing.is_some(), differing(true), *other)
    };
    Some(siblings.filter(|other| selector.matches(&points[*other].facts())).min_by_key(distance))
}

fn cell(
    matrix: &Matrix,
    point: &Point,
    group: usize,
    reference: Option<Reference>,
    steps: &mut IndexSet<Step>,
) -> Cell {
    let (case, facts) = (point.case, point.facts());
    let rules = [&matrix.rules, &*case.rules];
    let adjustments: Vec<_> =
        rules.iter().flat_map(|rules| &rules.adjust).filter(|rule| rule.when.matches(&facts)).collect();

    let mut expect = case.expect.clone();
    for change in adjustments.iter().filter_map(|rule| rule.expect.as_ref()) {
        Arc::make_mut(&mut expect).overlay(change);
    }
    let known = rules.iter().flat_map(|rules| &rules.known).filter(|rule| rule.when.matches(&facts)).map(|rule| {
        let in_range = |versions: &VersionRange| facts.version.is_some_and(|version| versions.contains(version));
        Known { strict: rule.known.strict && rule.strict_versions.as_ref().is_none_or(in_range), ..rule.known.clone() }
    });

    let additions = point.axis_settings.iter().copied().chain([&case.settings]);
    let additions = additions.chain(adjustments.iter().map(|rule| &rule.settings));
    Cell {
        id: point.id.clone(),
        case: case.info.name.clone(),
        toolchain: point.toolchain.spec.name.clone(),
        axes: point.axes.clone(),
        implied_axes: point.implied_axes(),
        group,
        target: point.toolchain.spec.target,
        model: case.info.model,
        expect,
        known: known.collect(),
        reference,
        recipe: recipe::recipe(&matrix.run, point, additions, steps),
    }
}
