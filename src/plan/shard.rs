//! Splits a plan. Nothing here looks at what is installed, so every machine splits it alike.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::{DefaultHasher, Hash, Hasher};

use indexmap::IndexMap;

use super::expand::Point;
use crate::config::{Build, Settings};
use crate::model::{Plan, Shard};

/// The same for cells that compile the same sources in the same way, or that may share a reference.
pub(super) fn kinship(point: &Point) -> u64 {
    let (case, spec) = (point.case, &point.toolchain.spec);
    let mut hasher = DefaultHasher::new();
    let layers = || [&spec.settings].into_iter().chain(point.axis_settings.iter().copied()).chain([&case.settings]);
    match &case.build {
        _ if case.same_as.is_some() => case.info.name.hash(&mut hasher),
        Build::Sources(_) => {
            (&case.info.sources, case.info.model, spec.family, spec.target, &spec.compilers, &spec.modules)
                .hash(&mut hasher);
            layers().flat_map(|layer| &layer.flags).for_each(|flag| flag.hash(&mut hasher));
            layers().flat_map(|layer| &layer.language_flags).for_each(|flags| flags.hash(&mut hasher));
        }
        Build::Commands { commands, program } => {
            let mut settings = Settings::default();
            layers().for_each(|layer| settings.add(layer));
            (&case.info.name, &spec.name, Settings { args: Vec::new(), ..settings }).hash(&mut hasher);
            let is_named = |axis: &str| {
                commands.iter().flatten().chain([program]).any(|word| word.contains(&format!("{{{axis}}}")))
            };
            point
                .axes
                .iter()
                .filter(|(axis, _)| *axis == "rdc" || is_named(axis))
                .for_each(|value| value.hash(&mut hasher));
        }
    }
    hasher.finish()
}

/// Deals these cells into `count` parts of about one size, each in the plan's order. Some may be empty.
pub fn split(plan: &Plan, cells: &[usize], count: usize) -> Vec<Vec<usize>> {
    deal(cells, |cell| plan.cells[cell].group, count)
}

pub fn shard(plan: &Plan, cells: &[usize], shard: Shard) -> Vec<usize> {
    split(plan, cells, shard.count.into()).into_iter().nth(usize::from(shard.index).wrapping_sub(1)).unwrap_or_default()
}

fn deal(cells: &[usize], group_of: impl Fn(usize) -> usize, count: usize) -> Vec<Vec<usize>> {
    let mut groups: IndexMap<usize, Vec<usize>> = IndexMap::new();
    cells.iter().for_each(|cell| groups.entry(group_of(*cell)).or_default().push(*cell));
    groups.sort_by_key(|_, group| Reverse(group.len()));
    let mut parts = vec![Vec::new(); count];
    let mut smallest: BinaryHeap<_> = (0..count).map(|part| Reverse((0, part))).collect();
    for group in groups.into_values() {
        let Some(Reverse((size, part))) = smallest.pop() else { break };
        smallest.push(Reverse((size + group.len(), part)));
        parts[part].extend(group);
    }
    parts.iter_mut().for_each(|part| part.sort_unstable());
    parts
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn every_cell_is_in_one_part_with_its_group_and_the_parts_are_even(
            groups in prop::collection::vec(0..30_usize, 0..200),
            count in 1..12_usize,
        ) {
            let cells: Vec<usize> = (0..groups.len()).collect();
            let parts = deal(&cells, |cell| groups[cell], count);
            let mut all = parts.concat();
            all.sort_unstable();
            prop_assert_eq!((parts.len(), &all), (count, &cells));

            let sizes = |group: usize| parts.iter().map(|part| part.iter().filter(|cell| groups[**cell] == group).count()).collect::<Vec<_>>();
            prop_assert!((0..30).all(|group| sizes(group).iter().filter(|size| **size > 0).count() <= 1));
            let largest_group = (0..30).flat_map(sizes).max().unwrap();
            let lengths = || parts.iter().map(Vec::len);
            prop_assert!(lengths().max().unwrap() - lengths().min().unwrap() <= largest_group);
        }
    }
}
