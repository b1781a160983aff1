//! Every combination of a case, a toolchain and the axes that apply to them.

use std::collections::{BTreeMap, HashSet};
use std::str::FromStr;

use crate::config::{Axis, Build, Case, Matrix, Settings};
use crate::model::{Axes, BuiltinAxis, Facts, Language, Link, Linker, Model};
use crate::toolchain::Toolchain;

const CELL_LIMIT: usize = 1_000_000;

pub struct Point<'a> {
    pub id: String,
    pub case: &'a Case,
    pub toolchain: &'a Toolchain,
    pub axes: Axes,
    /// With the defaults of the built-in axes that apply but are not in the matrix.
    effective_axes: Axes,
    pub axis_settings: Vec<&'a Settings>,
}

impl Point<'_> {
    pub fn facts(&self) -> Facts<'_> {
        let (case, spec) = (self.case, &self.toolchain.spec);
        Facts {
            case: &case.info.name,
            tags: &case.info.tags,
            model: case.info.model,
            languages: &case.languages,
            toolchain: &spec.name,
            family: spec.family,
            target: spec.target,
            version: self.toolchain.version.as_ref(),
            axes: &self.effective_axes,
        }
    }

    pub fn implied_axes(&self) -> Axes {
        let implied = self.effective_axes.iter().filter(|(axis, _)| !self.axes.contains_key(*axis));
        implied.map(|(axis, value)| (axis.clone(), value.clone())).collect()
    }

    pub fn value<T: FromStr>(&self, axis: BuiltinAxis) -> Option<T> {
        self.effective_axes.get(axis.name())?.parse().ok()
    }
}

pub fn is_built_in(axis: &str) -> bool {
    axis.parse::<BuiltinAxis>().is_ok()
}

/// Whether a built-in axis changes anything for this case and toolchain, with some value of `link`.
fn applies(axis: BuiltinAxis, case: &Case, toolchain: &Toolchain) -> bool {
    let (has_library, python_main) = match &case.build {
        Build::Sources(sources) => (!sources.libraries.is_empty(), sources.entry == Language::Python),
        Build::Commands { .. } => (false, false),
    };
    match axis {
        BuiltinAxis::Link | BuiltinAxis::MainLinker => has_library && !python_main,
        BuiltinAxis::LibraryLinker => has_library,
        BuiltinAxis::Rdc => {
            let device_code =
                case.info.model != Model::None || case.languages.iter().any(|language| language.is_cuda());
            device_code && toolchain.dialect().has_rdc(&toolchain.spec, &case.languages)
        }
    }
}

fn axes_of<'a>(matrix: &'a Matrix, case: &'a Case, toolchain: &Toolchain) -> BTreeMap<&'a String, &'a Axis> {
    let mut axes: BTreeMap<_, _> = matrix.axes.iter().chain(&case.axes).collect();
    axes.retain(|name, values| !values.is_empty() && name.parse().map_or(true, |axis| applies(axis, case, toolchain)));
    axes
}

pub fn expand<'a>(matrix: &'a Matrix, toolchains: &'a [Toolchain]) -> Result<Vec<Point<'a>>, String> {
    let pairs = || matrix.cases.iter().flat_map(|case| toolchains.iter().map(move |toolchain| (case, toolchain)));
    let combinations = |(case, toolchain)| {
        axes_of(matrix, case, toolchain).values().fold(1_usize, |count, values| count.saturating_mul(values.len()))
    };
    if pairs().map(combinations).fold(0, usize::saturating_add) > CELL_LIMIT {
        return Err("the matrix has more than 1,000,000 cells; give each case only the axes that it needs".into());
    }

    let mut points = Vec::new();
    for (case, toolchain) in pairs() {
        let axes = axes_of(matrix, case, toolchain);
        let mut seen = HashSet::new();
        for number in 0..combinations((case, toolchain)) {
            let point = point(case, toolchain, &axes, number);
            let mut exclusions = matrix.rules.exclude.iter().chain(&case.rules.exclude);
            if seen.insert(point.id.clone()) && !exclusions.any(|selector| selector.matches(&point.facts())) {
                points.push(point);
            }
        }
    }
    Ok(points)
}

/// The combination with this number, counting with the last axis as the lowest digit.
fn point<'a>(
    case: &'a Case,
    toolchain: &'a Toolchain,
    axes: &BTreeMap<&String, &'a Axis>,
    mut number: usize,
) -> Point<'a> {
    let (mut values, mut axis_settings) = (Axes::new(), Vec::new());
    for (name, axis) in axes.iter().rev() {
        if let Some((value, settings)) = axis.get_index(number % axis.len()) {
            values.insert((*name).clone(), value.clone());
            axis_settings.insert(0, settings);
        }
        number /= axis.len();
    }

    let mut effective_axes = values.clone();
    let defaults = [
        (BuiltinAxis::Link, Link::Direct.to_string()),
        (BuiltinAxis::MainLinker, Linker::Offload.to_string()),
        (BuiltinAxis::LibraryLinker, Linker::Offload.to_string()),
    ];
    for (axis, value) in defaults.into_iter().filter(|(axis, _)| applies(*axis, case, toolchain)) {
        effective_axes.entry(axis.name().to_owned()).or_insert(value);
    }
    let link = effective_axes.get(BuiltinAxis::Link.name()).and_then(|link| link.parse::<Link>().ok());
    if link.is_some_and(|link| !link.makes_shared_library()) {
        values.remove(BuiltinAxis::LibraryLinker.name());
        effective_axes.remove(BuiltinAxis::LibraryLinker.name());
    }

    let mut id = format!("{}/{}", case.info.name, toolchain.spec.name);
    for (position, (axis, value)) in values.iter().enumerate() {
        id.extend([if position == 0 { "/" } else { "," }, axis, "=", value]);
    }
    Point { id, case, toolchain, axes: values, effective_axes, axis_settings }
}
