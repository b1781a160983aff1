//! The arguments that say how and where cells are built.

use std::num::NonZero;
use std::path::{Path, PathBuf};

use crate::model::Glob;
use crate::store::WorkFolder;

#[derive(clap::Args, Default)]
pub struct Jobs {
    /// Commands at once [default: the cores that this process may use]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    jobs: Option<u16>,
}

impl Jobs {
    pub fn count(&self) -> usize {
        // Not every cluster confines a job to the cores that it was given.
        let granted = std::env::var("SLURM_CPUS_ON_NODE").ok().and_then(|cores| cores.parse::<NonZero<usize>>().ok());
        let cores = std::thread::available_parallelism().into_iter().chain(granted).min();
        self.jobs.map_or(cores.map_or(1, NonZero::get), usize::from)
    }
}

#[derive(clap::Args)]
pub struct WorkRoot {
    /// Where builds and their cache are kept [default: .offmatrix beside the matrix]
    #[arg(long, value_name = "DIR")]
    work_dir: Option<PathBuf>,
}

impl WorkRoot {
    pub fn path(&self, matrix: &Path) -> PathBuf {
        self.work_dir.clone().unwrap_or_else(|| WorkFolder::default_root(matrix))
    }
}

#[derive(clap::Args)]
pub struct Building {
    #[command(flatten)]
    pub jobs: Jobs,
    #[command(flatten)]
    pub work: WorkRoot,
    /// Build everything afresh, and leave the cache as it is
    #[arg(long)]
    no_cache: bool,
    /// Treat the toolchains that match as `required`
    #[arg(long, value_name = "GLOB")]
    pub require_toolchain: Vec<Glob>,
}

impl Building {
    pub fn cache_root(&self, matrix: &Path) -> Option<PathBuf> {
        (!self.no_cache).then(|| self.work.path(matrix))
    }
}
