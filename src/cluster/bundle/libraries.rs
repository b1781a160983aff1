//! The shared libraries that a program needs and another machine may lack.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Context;

use crate::process::Shell;
use crate::toolchain::plugins_of;

/// The starts of the names of libraries that belong to a machine, and would not work on another.
const MACHINES_OWN: [&[&str]; 4] = [
    // The C library.
    &[
        "ld-",
        "ld64.",
        "libc.so",
        "libm.so",
        "libmvec.",
        "libdl.",
        "libpthread.",
        "librt.",
        "libutil.",
        "libresolv.",
        "libanl.",
        "libnss_",
    ],
    // GPU drivers.
    &["libcuda.", "libnvidia-", "libhsa-runtime", "libhsakmt", "libdrm"],
    // MPI, which must match the launcher and the network.
    &["libmpi", "libopen-", "libpmi", "libfabric", "libucp", "libucs", "libuct", "libucm", "libibverbs", "librdmacm"],
    &["libpython"],
];

/// By the name under which the loader looks for each.
pub type Libraries = BTreeMap<String, PathBuf>;

/// Only what the loader finds here is taken, so a program that cannot start here will not start there.
pub fn needed_by(binary: &Path, shell: &Shell) -> anyhow::Result<Libraries> {
    let ldd = Shell::default().which("ldd").context("ldd was not found; install it, or put it on PATH")?;
    let linked = |binary: &Path| parse(&shell.ask_in(&binary.with_file_name(""), &ldd, &[binary]).text);
    let mut libraries = linked(binary);
    for plugin in libraries.values().flat_map(|library| plugins_of(library)).collect::<Vec<_>>() {
        let name = plugin.file_name().unwrap_or_default().to_string_lossy().into_owned();
        for (name, path) in linked(&plugin).into_iter().chain([(name, plugin.clone())]) {
            libraries.entry(name).or_insert(path);
        }
    }
    Ok(libraries)
}

fn parse(listing: &str) -> Libraries {
    let found = |line: &str| {
        let (name, place) = line.trim().split_once(" => ")?;
        Some((name.to_owned(), PathBuf::from(place.rsplit_once(" (0x")?.0)))
    };
    let travels =
        |name: &str| !name.contains('/') && !MACHINES_OWN.concat().iter().any(|start| name.starts_with(start));
    listing.lines().filter_map(found).filter(|(name, path)| travels(name) && path.is_absolute()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_the_c_library_nor_the_driver_nor_what_is_absent_travels() {
        let listing =
            "\tlinux-vdso.so.1 (0x7ffc)\n\tlibgomp.so.1 => /my gcc/libgomp.so.1 (0x7f1)\n\tlibgone.so => not found
            libcuda.so.1 => /lib/libcuda.so.1 (0x7f2)\n\tlibcudart.so.12 => /cuda/libcudart.so.12 (0x7f3)
            libc.so.6 => /lib/libc.so.6 (0x7f4)\n\t/lib64/ld-linux-x86-64.so.2 (0x7f5)";
        let expected = [("libcudart.so.12", "/cuda/libcudart.so.12"), ("libgomp.so.1", "/my gcc/libgomp.so.1")];
        assert_eq!(parse(listing), expected.map(|(name, path)| (name.to_owned(), path.into())).into());
    }
}
