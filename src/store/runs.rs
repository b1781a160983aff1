//! The `reports` folder beside a matrix: one folder for each run, and `latest`.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::{Destination, MARKER, RESULTS};
use crate::model::regex;

const LATEST: &str = "latest";

/// The path with its `latest` link followed. Another run may move the link at any time, and a command
/// that followed it twice could mix two runs, or write one's reports over the other's.
pub fn pinned(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |folder, part| {
        let target = (part.as_os_str() == LATEST).then(|| folder.join(part).read_link().ok()).flatten();
        folder.join(target.as_deref().unwrap_or(part.as_ref()))
    })
}

/// The time, in a form that sorts and needs no quoting.
pub fn new_id() -> String {
    humantime::format_rfc3339_seconds(std::time::SystemTime::now()).to_string().replace(':', "")
}

pub struct Runs {
    folder: PathBuf,
}

impl Runs {
    pub fn beside(matrix: &Path) -> Self {
        Self { folder: matrix.with_file_name("reports") }
    }

    /// The run that is the latest now.
    pub fn latest(&self) -> PathBuf {
        pinned(&self.folder.join(LATEST))
    }

    /// Makes a folder that no other run has, even one that started in the same second.
    pub fn create(&self, id: &str) -> anyhow::Result<(String, PathBuf)> {
        let attempt = || {
            std::fs::create_dir_all(&self.folder)?;
            // Past every sibling of this second, pruned or not, so that names sort in the order of the runs.
            let siblings =
                self.folder.read_dir()?.flatten().map(|entry| entry.file_name().to_string_lossy().into_owned());
            let taken = siblings
                .filter_map(|name| Some(name.strip_prefix(id)?.trim_start_matches('-').parse().unwrap_or(1)))
                .max();
            for number in taken.unwrap_or(0_u32).saturating_add(1).. {
                let name = if number == 1 { id.to_owned() } else { format!("{id}-{number:03}") };
                match std::fs::create_dir(self.folder.join(&name)) {
                    Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                    result => return result.map(|()| (name.clone(), self.folder.join(name))),
                }
            }
            Err(ErrorKind::AlreadyExists.into())
        };
        attempt().with_context(|| format!("cannot make a folder in {}; name another with --out", self.folder.display()))
    }

    /// Removes all but the newest runs. It spares any that is reserved, or has no results: it may still be going on.
    pub fn prune(&self, keep: usize, own: &Path, baseline: Option<&Path>) -> anyhow::Result<()> {
        let spared = [Some(own), baseline, Some(&self.latest())].map(|path| path?.canonicalize().ok());
        let has_our_name = regex(r"^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{6}Z(-[0-9]+)?$");
        let entries = self.folder.read_dir().with_context(|| format!("cannot read {}", self.folder.display()))?;
        let entries = entries.flatten().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let named = entries.filter(|entry| has_our_name.is_match(&entry.file_name().to_string_lossy()));
        let mut runs: Vec<_> = named
            .map(|entry| entry.path())
            .filter(|run| run.join(MARKER).is_file() && run.join(RESULTS).is_file())
            .collect();
        runs.sort();
        let mut old = runs.iter().rev().skip(keep).filter(|run| !spared.contains(&run.canonicalize().ok()));
        old.try_for_each(|run| Destination::of_run(run).remove_unless_reserved())
    }

    pub fn set_latest(&self, id: &str) -> anyhow::Result<()> {
        let latest = self.folder.join(LATEST);
        let attempt = || {
            let is_something_else = latest.symlink_metadata().is_ok_and(|found| !found.is_symlink());
            anyhow::ensure!(!is_something_else, "it is not a link, so it was left as it is");
            let temporary = self.folder.join(format!(".latest-{id}"));
            std::os::unix::fs::symlink(id, &temporary)?;
            Ok(std::fs::rename(&temporary, &latest)?)
        };
        attempt().with_context(|| format!("cannot point {} at this run", latest.display()))
    }
}
