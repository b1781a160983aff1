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

/// What the loader makes of one binary's needs on this machine; `None` for a library that it does not find.
pub type Needs = BTreeMap<String, Option<PathBuf>>;

pub fn needs_of(binary: &Path, shell: &Shell) -> anyhow::Result<Needs> {
    let ldd = Shell::default().which("ldd").context("ldd was not found; install it, or put it on PATH")?;
    let linked = |binary: &Path| parse(&shell.ask_in(&binary.with_file_name(""), &ldd, &[binary]).text);
    let mut needs = linked(binary);
    for plugin in needs.values().flatten().flat_map(|library| plugins_of(library)).collect::<Vec<_>>() {
        let name = plugin.file_name().unwrap_or_default().to_string_lossy().into_owned();
        for (name, path) in linked(&plugin).into_iter().chain([(name, Some(plugin.clone()))]) {
            needs.entry(name).or_insert(path);
        }
    }
    Ok(needs)
}

/// The libraries for a program and its shared objects. One that any of them fails to find here is left
/// out unless the program itself loads it, or the bundle would mend a missing rpath.
pub fn to_take(program: Needs, others: impl Iterator<Item = Needs>) -> Libraries {
    let mut needs = Needs::new();
    for (name, path) in others.flatten() {
        let known = needs.entry(name).or_insert_with(|| path.clone());
        *known = known.take().filter(|_| path.is_some());
    }
    needs.extend(program);
    needs.into_iter().filter_map(|(name, path)| Some((name, path?))).collect()
}

fn parse(listing: &str) -> Needs {
    let need = |line: &str| {
        let (name, place) = line.trim().split_once(" => ")?;
        Some((name.to_owned(), place.rsplit_once(" (0x").map(|(path, _)| PathBuf::from(path))))
    };
    let travels =
        |name: &str| !name.contains('/') && !MACHINES_OWN.concat().iter().any(|start| name.starts_with(start));
    let needs = listing.lines().filter_map(need);
    needs.filter(|(name, path)| travels(name) && path.as_ref().is_none_or(|path| path.is_absolute())).collect()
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
        assert_eq!(
            to_take(parse(listing), [].into_iter()),
            expected.map(|(name, path)| (name.to_owned(), path.into())).into()
        );
    }
}
