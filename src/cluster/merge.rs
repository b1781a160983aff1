//! The runs of all shards of one plan, as one run. Any doubt that they are complete is an error.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use indexmap::IndexSet;

use crate::model::{Part, Run, Shard};

/// The result keeps the first shard's id, and has neither problems nor a comparison yet.
pub fn merge(shards: Vec<(&Path, Run)>) -> anyhow::Result<Run> {
    let total = check(&shards)?;
    let mut runs: Vec<Run> = shards.into_iter().map(|(_, run)| run).collect();
    runs.sort_by_key(|run| run.shard.as_ref().map(|part| part.shard.index));

    let mut cells = BTreeMap::new();
    for run in &mut runs {
        let positions = run.shard.take().map(|part| part.positions).unwrap_or_default();
        for (position, mut cell) in positions.into_iter().zip(run.cells.drain(..)) {
            cell.host.get_or_insert_with(|| run.machine.host.clone());
            cell.history.clear();
            ensure!(
                cells.insert(position, cell).is_none(),
                "two shards hold the same cell; run all with one offmatrix"
            );
        }
    }
    ensure!(cells.keys().copied().eq(0..total), "the shards hold {} of the plan's {total} cells", cells.len());

    let mut runs = runs.into_iter();
    let first = runs.next().context("name at least one run")?;
    let cells = cells.into_values().collect();
    let whole = Run {
        cells,
        unfinished: false,
        problems: Vec::new(),
        comparison: None,
        earlier: Vec::new(),
        slurm: None,
        ..first
    };
    Ok(runs.fold(whole, join))
}

fn join(mut whole: Run, shard: Run) -> Run {
    whole.origins.extend(shard.origins);
    whole.machine.join(&shard.machine);
    for (own, other) in whole.toolchains.iter_mut().zip(shard.toolchains) {
        if let (Some(own), Some(other)) = (&mut own.arch, other.arch)
            && !own.split(", ").any(|arch| arch == other)
        {
            *own += &format!(", {other}");
        }
    }
    whole.started = whole.started.min(shard.started);
    whole.seconds = whole.seconds.max(shard.seconds);
    whole.notes = whole.notes.into_iter().chain(shard.notes).collect::<IndexSet<_>>().into_iter().collect();
    // The strictest of the shards' demands holds for all.
    whole.request.require_device = match (whole.request.require_device, shard.request.require_device) {
        (Some(own), Some(other)) if own.is_empty() || other.is_empty() => Some(Vec::new()),
        (Some(own), Some(other)) => Some(own.into_iter().chain(other).collect::<IndexSet<_>>().into_iter().collect()),
        (own, other) => own.or(other),
    };
    whole
}

/// Returns how many cells the plan has.
fn check(shards: &[(&Path, Run)]) -> anyhow::Result<usize> {
    fn part<'a>((path, run): &'a (&Path, Run)) -> anyhow::Result<&'a Part> {
        run.shard.as_ref().with_context(|| format!("{} is a whole run, not a shard; name it alone", path.display()))
    }
    let first = shards.first().context("name at least one run")?;
    let (count, total) = (part(first)?.shard.count, part(first)?.total);
    let mut seen = BTreeMap::new();
    for each in shards {
        let (path, shard) = (each.0.display(), part(each)?.shard);
        if let Some(difference) = first.1.plan.difference(&each.1.plan) {
            bail!("{path} comes from another plan than {}: {difference}", first.0.display());
        }
        // A skipped cell no longer says whether a requirement would have made it an error.
        let mut toolchains = first.1.toolchains.iter().zip(&each.1.toolchains);
        if let Some((toolchain, _)) = toolchains.find(|(own, other)| own.required != other.required) {
            let (first, name) = (first.0.display(), &toolchain.name);
            bail!("only one of {first} and {path} required {name}; give every shard the same --require-toolchain");
        }
        ensure!(shard.count == count, "{path} is shard {shard}, but {} is one of {count}", first.0.display());
        if let Some(other) = seen.insert(shard.index, each.0) {
            bail!("{} and {path} are both shard {shard}", other.display());
        }
    }
    let missing = (1..=count).filter(|index| !seen.contains_key(index)).map(|index| Shard { index, count }.to_string());
    match &missing.collect::<Vec<_>>()[..] {
        [] => Ok(total),
        [one] => bail!("shard {one} is missing; name the runs of all {count} shards"),
        many => bail!("shards {} are missing; name the runs of all {count} shards", many.join(", ")),
    }
}
