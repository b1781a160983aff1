use std::path::{Path, PathBuf};

use anyhow::anyhow;

use super::files::{create_new, shown};
use super::output::print;
use super::{Outcome, Status, harness_fault};
use crate::model::{counted, shell_word};
use crate::toolchain::{self, Toolchain};
use crate::{config, draft};

/// Write a matrix for the compilers on this machine, with a starter case
#[derive(clap::Args)]
#[command(
    after_help = "It overwrites nothing.\n\nExamples:\n  offmatrix init\n  offmatrix init --library compiler-checks"
)]
pub struct Args {
    /// Where to write
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Write the whole case library in place of the starter case
    #[arg(long)]
    library: bool,
}

pub fn init(args: &Args) -> Outcome {
    let (files, include) = match args.library {
        true => (draft::library_files(), "cases/library.toml"),
        false => (draft::starter_files(), "cases/*/case.toml"),
    };
    let matrix_path = args.dir.join("matrix.toml");
    let mut paths = [matrix_path.clone()].into_iter().chain(files.iter().map(|(path, _)| args.dir.join(path)));
    if let Some(path) = paths.find(|path| path.symlink_metadata().is_ok()) {
        return Err(anyhow!("{} exists already, so nothing was written; name another folder", shown(&path)).into());
    }

    let standard = config::load_text(Path::new("/init.toml"), draft::standard_toolchains())?;
    let specs: Vec<_> = standard.toolchains.iter().collect();
    let machine = toolchain::machine(&specs.iter().map(|spec| spec.target).collect::<Vec<_>>());
    let found: Vec<_> =
        toolchain::find_all(&standard, &specs, &machine.gpus, None).iter().map(Toolchain::info).collect();
    for (path, content) in &files {
        create_new(&args.dir.join(path), content).map_err(harness_fault)?;
    }
    create_new(&matrix_path, draft::starter_matrix(include, &found).as_bytes()).map_err(harness_fault)?;

    let usable: Vec<_> =
        found.iter().filter(|toolchain| toolchain.missing.is_none()).map(|toolchain| toolchain.name.as_str()).collect();
    let next = match (usable.is_empty(), args.dir == Path::new(".")) {
        (true, _) => "No compiler was found; `offmatrix doctor` says what to install.".to_owned(),
        (false, true) => format!("Toolchains: {}\nNext: offmatrix run", usable.join(", ")),
        (false, false) => {
            format!("Toolchains: {}\nNext: offmatrix run -m {}", usable.join(", "), shell_word(&shown(&matrix_path)))
        }
    };
    print(&format!("Wrote {} and {} under cases/\n{next}\n", shown(&matrix_path), counted(files.len(), "file")))?;
    Ok(Status::AsExpected)
}
