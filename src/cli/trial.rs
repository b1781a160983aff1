use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};

use super::building::Jobs;
use super::files::{create_new, shown};
use super::output::{Format, note, print, print_json, screen};
use super::scratch::Scratch;
use super::{Outcome, Status, harness_fault, word};
use crate::draft::{Request, Trial, standard_toolchains};
use crate::model::Model;
use crate::report::{self, Advice, Digest};
use crate::store::{self, Destination};

/// With no configuration: which ways of building these sources really offload here?
#[derive(clap::Args)]
#[command(after_help = "\
The file with `main` is the program, and the others are its library. Each installed toolchain builds
them in every link mode, and each output is compared with that of a build for the host. The status is
0 if some build works on the GPU or, where there is none, on the best device that there is.

Examples:
  offmatrix try main.c kernels.c
  offmatrix try *.f90 -I include -D N=512 -l lapack -- input.dat")]
pub struct Args {
    /// C, C++, Fortran or CUDA sources
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// A folder to search for headers
    #[arg(short = 'I', value_name = "DIR")]
    include_folders: Vec<PathBuf>,
    /// A macro to define
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// A library to link
    #[arg(short = 'l', value_name = "NAME")]
    libraries: Vec<String>,
    /// A folder to search for libraries
    #[arg(short = 'L', value_name = "DIR")]
    library_folders: Vec<PathBuf>,
    /// openacc, openmp or cuda [default: what the sources use]
    #[arg(long, value_parser = word::<Model>)]
    model: Option<Model>,
    /// How far, relatively, numbers in the output may differ from the host build's
    #[arg(long, default_value_t = 1e-6)]
    tolerance: f64,
    /// The limit for each program
    #[arg(long, default_value = "60s", value_name = "TIME")]
    timeout: String,
    /// Write the case to DIR/case.toml, and a matrix that runs it if DIR has none
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// Keep the run and its reports in this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    jobs: Jobs,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// The program's arguments
    #[arg(last = true)]
    args: Vec<String>,
}

pub fn trial(args: &Args) -> Outcome {
    let trial = Trial::of(Request {
        files: &args.files,
        include_folders: &args.include_folders,
        library_folders: &args.library_folders,
        defines: &args.defines,
        libraries: &args.libraries,
        args: &args.args,
        model: args.model,
        tolerance: args.tolerance,
        timeout: &args.timeout,
    })?;
    if let Some(folder) = args.library_folders.iter().find(|folder| !folder.is_dir()) {
        return Err(anyhow!("-L {}: there is no such folder", folder.display()).into());
    }
    let library: Vec<_> = trial.library.iter().map(|path| shown(path)).collect();
    let library = if library.is_empty() { String::new() } else { format!("; library: {}", library.join(", ")) };
    note(&format!("{}; main: {}{library}", trial.model.title(), shown(&trial.main)));

    let scratch = Scratch::new()?;
    let matrix = crate::config::load_text(
        Path::new("/try.toml"),
        format!("{}\n{}", standard_toolchains(), trial.case_toml(Path::new("/"))),
    )?;
    if let Some(folder) = &args.save {
        save(&trial, folder)?;
    }
    let destination = args.out.as_deref().map(Destination::claim).transpose()?;
    let finished = scratch.run(matrix, destination, &args.jobs)?;
    let digest = Digest::of(&finished.run);
    let advice = Advice::of(&digest, &std::env::current_dir().unwrap_or_default().to_string_lossy());
    match args.format {
        Format::Json => print_json(&advice)?,
        Format::Text => print(&advice.text(screen()))?,
    }
    if let Some(folder) = &args.out {
        report::write_all(&digest, &Destination::of_run(folder)).map_err(harness_fault)?;
        note(&format!("Report: {}", shown(&folder.join(store::HTML))));
    } else if !advice.works {
        note("To keep the commands and the whole output of each build, add --out DIR.");
    }
    let failed = finished.run.cells.iter().any(|cell| cell.verdict.is_failure());
    Ok(finished.signalled.unwrap_or(match (advice.works, failed) {
        (true, _) => Status::AsExpected,
        (false, true) => Status::Failed,
        (false, false) => Status::CannotJudge,
    }))
}

fn save(trial: &Trial, folder: &Path) -> anyhow::Result<()> {
    let real = std::fs::create_dir_all(folder).and_then(|()| folder.canonicalize());
    let case = trial.case_toml(&real.with_context(|| format!("cannot make {}", folder.display()))?);
    create_new(&folder.join("case.toml"), case.as_bytes())?;
    let matrix = folder.join("matrix.toml");
    if !matrix.exists() {
        create_new(&matrix, format!("include = [\"case.toml\"]\n\n{}", standard_toolchains()).as_bytes())?;
    }
    note(&format!("Saved the case as {}", shown(&folder.join("case.toml"))));
    Ok(())
}
