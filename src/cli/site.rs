//! Where a run finds its matrix, and keeps its reports and builds.

use std::path::PathBuf;

use super::building::Building;
use super::planning::{Ids, Planned};
use super::selection::MatrixFile;
use super::{Failure, harness_fault};
use crate::cluster::{bundle, slurm};
use crate::config::{self, BuildSite};
use crate::model::Request;
use crate::store::{Runs, WorkFolder};

pub struct Site {
    matrix: MatrixFile,
    pub runs: Runs,
    pub work_root: PathBuf,
    /// The same, unless the cache is off.
    pub cache_root: Option<PathBuf>,
}

impl Site {
    pub fn new(matrix: MatrixFile, building: &Building) -> Self {
        let home = matrix.home();
        let (work_root, cache_root) = (building.work.path(&home), building.cache_root(&home));
        Self { matrix, runs: Runs::beside(&home), work_root, cache_root }
    }

    pub fn plan(&self, request: &Request, ids: Ids) -> Result<(Planned, WorkFolder), Failure> {
        if request.slurm {
            slurm::check_usable(&self.work_root).map_err(harness_fault)?;
        }
        let create_work = || WorkFolder::create(&self.work_root).map_err(harness_fault);
        let Some(file) = &request.bundle else {
            let mut matrix = self.matrix.load()?;
            matrix.run.elsewhere = request.slurm && matrix.slurm.build == BuildSite::Here;
            return Ok((Planned::of_matrix(&mut matrix, request, ids, self.cache_root.as_deref())?, create_work()?));
        };
        let work = create_work()?;
        bundle::unpack(file, &work.path().join("bundle"))?;
        let mut planned = Planned::of_bundle(&work.path().join("bundle"), request, ids)?;
        // These describe this site, so they are never the bundle's.
        match self.matrix.path().map(|path| config::load(&path)) {
            Ok(Ok(own)) => (planned.slurm, planned.keep_runs) = (own.slurm, own.run.keep_runs),
            Ok(Err(error)) if request.slurm => return Err(error.into()),
            Ok(Err(_)) => planned.keep_runs = usize::MAX,
            Err(_) => {}
        }
        Ok((planned, work))
    }
}
