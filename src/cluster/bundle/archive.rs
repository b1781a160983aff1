//! A bundle's contents to its file or to a folder, and its file to a folder.

use std::fs::{File, Permissions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use tokio_util::sync::CancellationToken;

use super::manifest::{BLOBS, MANIFEST, Manifest, PROJECT, check_format, check_stays_inside};
use super::pack::{Blob, Contents};
use crate::cache::{digest_file, is_digest, link_or_copy};
use crate::store::publish;

/// Programs that hold the same static runtime may lie far apart. 128 MiB is what any zstd can unpack.
const WINDOW_LOG: u32 = 27;

impl Blob {
    fn open(&self) -> anyhow::Result<(u64, Box<dyn Read + '_>)> {
        match self {
            Self::Bytes(bytes) => Ok((bytes.len() as u64, Box::new(&bytes[..]))),
            Self::File(path) => File::open(path)
                .and_then(|file| Ok((file.metadata()?.len(), Box::new(file) as _)))
                .with_context(|| format!("cannot read {}", path.display())),
        }
    }
}

/// The highest levels take minutes, and Ctrl-C must not wait for them.
struct Interruptible<'a, R>(R, &'a CancellationToken);

impl<R: Read> Read for Interruptible<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.is_cancelled() { Err(io::Error::other("it was interrupted")) } else { self.0.read(buffer) }
    }
}

impl Contents {
    fn for_each_entry(&self, mut write: impl FnMut(&Path, u64, &mut dyn Read) -> io::Result<()>) -> anyhow::Result<()> {
        let json = serde_json::to_vec(&self.manifest)?;
        write(Path::new(MANIFEST), json.len() as u64, &mut &json[..])?;
        for (digest, blob) in &self.blobs {
            let (size, mut content) = blob.open()?;
            write(&Path::new(BLOBS).join(digest), size, &mut content)?;
            if let Blob::File(path) = blob {
                let is_unchanged = digest_file(path).is_ok_and(|now| now == *digest);
                ensure!(is_unchanged, "{} changed while it was being packed", path.display());
            }
        }
        Ok(())
    }

    pub fn write_file(&self, path: &Path, level: i32, cancel: &CancellationToken) -> anyhow::Result<()> {
        publish(path, |file| {
            let mut compressed = zstd::Encoder::new(file, level)?;
            compressed.include_checksum(true)?;
            compressed.long_distance_matching(true)?;
            compressed.window_log(WINDOW_LOG)?;
            let mut archive = tar::Builder::new(compressed);
            self.for_each_entry(|name, size, content| {
                let mut header = tar::Header::new_gnu();
                header.set_size(size);
                header.set_mode(0o644);
                archive.append_data(&mut header, name, Interruptible(content.take(size), cancel))
            })?;
            Ok(archive.into_inner()?.finish().map(drop)?)
        })
    }

    pub fn write_folder(&self, root: &Path) -> anyhow::Result<()> {
        let attempt = || {
            std::fs::create_dir_all(root.join(BLOBS))?;
            self.for_each_entry(|name, _, content| create(&root.join(name), content))?;
            lay_out(&self.manifest, root)
        };
        attempt().with_context(|| format!("cannot write in {}", root.display()))
    }
}

fn create(path: &Path, content: &mut dyn Read) -> io::Result<()> {
    let mut file = File::create_new(path)?;
    io::copy(content, &mut file)?;
    file.set_permissions(Permissions::from_mode(0o755))
}

fn lay_out(manifest: &Manifest, root: &Path) -> anyhow::Result<()> {
    manifest.folders.iter().try_for_each(|folder| std::fs::create_dir_all(root.join(folder)))?;
    for (place, digest) in &manifest.files {
        let (blob, path) = (root.join(BLOBS).join(digest), root.join(place));
        ensure!(blob.is_file(), "it is damaged: it lacks {}", place.display());
        std::fs::create_dir_all(path.with_file_name(""))?;
        // A program may write to the project's files, which must not change their twins.
        if place.starts_with(PROJECT) { std::fs::copy(blob, path).map(drop)? } else { link_or_copy(&blob, &path)? }
    }
    Ok(())
}

/// Whether the file starts as a bundle does.
pub fn is_a_bundle(path: &Path) -> bool {
    let mut start = [0; MANIFEST.len()];
    let read = File::open(path).and_then(zstd::Decoder::new).and_then(|mut archive| archive.read_exact(&mut start));
    read.is_ok() && start == MANIFEST.as_bytes()
}

/// `root` must not exist yet. Nothing is left of a bundle that is refused.
pub fn unpack(file: &Path, root: &Path) -> anyhow::Result<()> {
    let attempt = || {
        let compressed = File::open(file)?;
        std::fs::create_dir_all(root.join(BLOBS))?;
        extract(compressed, root)?;
        lay_out(&Manifest::read(root)?, root)
    };
    let unpacked = attempt().inspect_err(|_| _ = std::fs::remove_dir_all(root));
    unpacked.with_context(|| format!("cannot use the bundle {}", file.display()))
}

fn extract(compressed: File, root: &Path) -> anyhow::Result<()> {
    let fault = |error: io::Error| match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => anyhow!("{}: {error}", root.display()),
        _ => anyhow!("it is damaged, or no bundle: {error}"),
    };
    let mut archive = tar::Archive::new(zstd::Decoder::new(compressed)?);
    for entry in archive.entries().map_err(fault)? {
        let mut entry = entry.map_err(fault)?;
        let (name, kind) = (entry.path().map_err(fault)?.into_owned(), entry.header().entry_type());
        check_stays_inside(&name)?;
        ensure!(
            kind.is_file() || kind.is_dir(),
            "its entry {} is no plain file, and could lead outside its folder",
            name.display()
        );
        let name = name.strip_prefix(".").unwrap_or(&name);
        let digest = name.strip_prefix(BLOBS).ok().and_then(Path::to_str).filter(|digest| is_digest(digest));
        if name == Path::new(MANIFEST) {
            create(&root.join(name), &mut entry).map_err(fault)?;
            check_format(&std::fs::read(root.join(name))?)?;
        } else if let Some(digest) = digest {
            create(&root.join(name), &mut entry).map_err(fault)?;
            ensure!(
                digest_file(&root.join(name))? == digest,
                "it is damaged: {} does not match its hash",
                name.display()
            );
        }
    }
    // The checksum of the whole comes last.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map(drop).map_err(fault)
}
