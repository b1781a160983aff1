use std::fmt::Write;

use serde_json::json;

use super::output::{Format, note, print, print_json};
use super::planning::Found;
use super::selection::Selection;
use super::{Outcome, Status};
use crate::model::{Cell, Plan, Shard, Step};
use crate::report::{command_line, inert};

/// List the cells, without building anything
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  offmatrix list --only target=nvidia\n  offmatrix list 'declare-globals*' --commands"
)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Only this part of the cells, such as 2/3
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Show each step's command line
    #[arg(long)]
    commands: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

fn steps<'a>(plan: &'a Plan, cell: &'a Cell) -> impl Iterator<Item = &'a Step> {
    cell.recipe.iter().flat_map(|recipe| recipe.build.iter().map(|id| &plan.steps[*id]).chain([&recipe.run]))
}

fn tell(notes: &[String]) {
    notes.iter().for_each(|text| note(&format!("note: {text}")));
}

/// Planning the commands of a large matrix would take as long as reading it.
fn ids_alone(selection: &Selection) -> Outcome {
    print(&selection.look(|matrix, request, cache_root| {
        let found = Found::here(matrix, request, None, cache_root)?;
        let selected = found.select(matrix)?;
        tell(&selected.notes);
        Ok(selected.names().flat_map(|(_, id)| [id, "\n"]).collect::<String>())
    })?)?;
    Ok(Status::AsExpected)
}

pub fn list(args: &Args) -> Outcome {
    if !args.commands && args.shard.is_none() && args.format == Format::Text {
        return ids_alone(&args.selection);
    }
    let planned = args.selection.plan_only()?;
    let plan = &planned.plan;
    tell(&plan.notes);
    let chosen =
        args.shard.map_or_else(|| planned.chosen.clone(), |shard| crate::plan::shard(plan, &planned.chosen, shard));
    let cells = chosen.iter().map(|index| &plan.cells[*index]);
    let skipped = |cell: &Cell| cell.recipe.as_ref().err().map(|obstacle| obstacle.reason().to_owned());
    if args.format == Format::Json {
        let describe = |cell: &Cell| {
            let mut entry = json!({ "id": cell.id, "case": cell.case, "toolchain": cell.toolchain, "axes": cell.axes, "skipped": skipped(cell) });
            if args.commands {
                entry["steps"] = steps(plan, cell)
                    .map(|step| json!({ "kind": step.kind, "command": step.command, "env": step.shown_env() }))
                    .collect();
            }
            entry
        };
        print_json(&json!({ "cells": cells.map(describe).collect::<Vec<_>>() }))?;
        return Ok(Status::AsExpected);
    }

    let mut text = String::new();
    for cell in cells {
        writeln!(text, "{}", cell.id)?;
        if args.commands {
            let lines = steps(plan, cell).map(|step| command_line(&step.shown_env(), &step.command));
            for line in lines.chain(skipped(cell).map(|reason| format!("# skipped: {reason}"))) {
                writeln!(text, "  {}", inert(&line))?;
            }
        }
    }
    print(&text)?;
    Ok(Status::AsExpected)
}
