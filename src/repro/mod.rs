//! One cell of a stored run as a folder that reproduces it without offmatrix.

mod files;
mod script;

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, bail};

use crate::model::{CellResult, Run};
use files::Files;

/// Returns what the user should know about the result.
pub fn write(run: &Run, cell: &CellResult, folder: &Path) -> anyhow::Result<Vec<String>> {
    if cell.steps.is_empty() {
        bail!("{} has no commands to repeat; it is {}: {}", cell.id, cell.outcome(), cell.message);
    }
    if folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        bail!("{} is not empty; name a new folder", folder.display());
    }
    let case = run.case(&cell.case).context("the run does not describe the cell's case")?;
    let files = Files::of(case, cell)?;
    let script = script::script(run, cell, &files);

    let write = || {
        files.copy_to(&folder.join("src"))?;
        for (name, text) in &script.support {
            // The name comes from a stored run, which may come from anywhere.
            std::fs::write(folder.join(Path::new(name).file_name().unwrap_or_default()), text)?;
        }
        std::fs::write(folder.join("repro.sh"), &script.text)?;
        std::fs::set_permissions(folder.join("repro.sh"), std::fs::Permissions::from_mode(0o755))
    };
    write().with_context(|| format!("cannot write in {}", folder.display()))?;

    // The run's start is stored in whole seconds.
    let started = humantime::parse_rfc3339(&run.started).ok().map(|time| time + std::time::Duration::from_secs(1));
    let edited = files
        .paths()
        .filter(|path| started.is_some() && path.metadata().and_then(|file| file.modified()).ok() > started);
    let left = files.left.iter().map(|folder| format!("{} is too large to copy, and keeps its path", folder.display()));
    Ok(edited.map(|path| format!("{} has changed since the run", path.display())).chain(left).collect())
}
