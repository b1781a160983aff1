//! One entry on disk: a folder with the products, and a manifest that starts with its own checksum.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::inputs::{Digest, Inputs, digest_file};

/// No product has this name, since none starts with a dot.
pub const MANIFEST: &str = ".manifest";
pub const UNFINISHED_PREFIX: &str = "unfinished-";
const DAMAGED: &str = "its entry in the cache is damaged";

/// What a command did.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Stored {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
    pub products: BTreeMap<String, Digest>,
}

#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub inputs: Inputs,
    pub stored: Stored,
    /// By product, since an archive of the cache may lose them.
    modes: BTreeMap<String, u32>,
}

/// The owner's rights alone: the others' follow the umask.
fn mode(file: &Path) -> Option<u32> {
    Some(file.metadata().ok()?.mode() & 0o500)
}

impl Entry {
    pub fn new(inputs: Inputs, stored: Stored, folder: &Path) -> Self {
        let modes = stored.products.keys().filter_map(|name| Some((name.clone(), mode(&folder.join(name))?))).collect();
        Self { inputs, stored, modes }
    }

    pub fn read(place: &Path) -> Result<Self, String> {
        let mut file = std::fs::File::open(place.join(MANIFEST)).map_err(|_| "this command is not in the cache")?;
        // The time of the last use decides what is dropped first.
        let _ = file.set_modified(std::time::SystemTime::now());
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(|_| DAMAGED)?;
        let (checksum, json) = bytes.split_at_checked(blake3::OUT_LEN).ok_or(DAMAGED)?;
        Ok(serde_json::from_slice(json).ok().filter(|_| blake3::hash(json) == *checksum).ok_or(DAMAGED)?)
    }

    /// Each product is checked after it is linked, since another run may be replacing the entry.
    pub fn unpack(self, place: &Path, folder: &Path) -> Result<Stored, String> {
        let take = |(name, content): (&String, &Digest)| {
            let taken =
                link_or_copy(&place.join(name), &folder.join(name)).and_then(|()| digest_file(&folder.join(name)));
            taken.is_ok_and(|taken| taken == *content) && self.modes.get(name).copied() == mode(&folder.join(name))
        };
        if self.stored.products.iter().all(take) {
            return Ok(self.stored);
        }
        self.stored.products.keys().for_each(|name| _ = std::fs::remove_file(folder.join(name)));
        Err(DAMAGED.to_owned())
    }

    pub fn write(&self, cache: &Path, identity: &str, folder: &Path) -> io::Result<()> {
        std::fs::create_dir_all(cache)?;
        let unfinished = || tempfile::Builder::new().prefix(UNFINISHED_PREFIX).tempdir_in(cache);
        let new = unfinished()?;
        self.stored.products.keys().try_for_each(|name| link_or_copy(&folder.join(name), &new.path().join(name)))?;
        let json = serde_json::to_vec(self)?;
        std::fs::write(new.path().join(MANIFEST), [blake3::hash(&json).as_bytes(), &json[..]].concat())?;

        let place = cache.join(identity);
        if place.exists() {
            let _ = std::fs::rename(&place, unfinished()?.path());
        }
        // It fails if another run was quicker, whose entry is as good.
        std::fs::rename(new.path(), &place).or_else(|error| if place.exists() { Ok(()) } else { Err(error) })
    }
}

/// Never writes through a name that exists, which could be a link to someone else's file.
pub fn link_or_copy(from: &Path, to: &Path) -> io::Result<()> {
    match std::fs::hard_link(from, to) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => std::fs::copy(from, to).map(drop),
        result => result,
    }
}
