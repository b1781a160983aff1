//! From an executable's or library's bytes to the device images in it. Pure.
//!
//! What it does not understand it calls unknown, never absent.

mod fatbin;
mod gcc;
mod llvm;

use object::{Object, ObjectSection};

use crate::model::{Binary, Image};

/// Sections in which other toolchains keep device code.
const FOREIGN_SECTIONS: [&str; 4] = [".hip_fatbin", "__CLANG_OFFLOAD_BUNDLE", ".omp_offloading", ".tgtimg"];

pub fn inspect(file: &str, bytes: &[u8]) -> Binary {
    let mut binary = Binary { file: file.to_owned(), ..Binary::default() };
    let elf = object::File::parse(bytes).ok().filter(|elf| elf.sections().next().is_some());
    let Some(elf) = elf else {
        binary.images.push(Image::UNKNOWN);
        return binary;
    };
    for section in elf.sections() {
        let (name, data) = (section.name().unwrap_or_default(), section.data().unwrap_or_default());
        let images = match name {
            ".gnu.offload_funcs" => {
                binary.lists_kernels |= section.size() > 0;
                continue;
            }
            ".llvm.offloading" => llvm::images(data),
            ".nv_fatbin" | "__nv_relfatbin" => fatbin::images(data),
            ".rodata" | ".lrodata" | ".data" | ".data.rel.ro" => {
                binary.lists_kernels |= llvm::names_a_kernel(data);
                Some(gcc::images(data))
            }
            _ if FOREIGN_SECTIONS.iter().any(|foreign| name.starts_with(foreign)) => None,
            _ => continue,
        };
        binary.images.extend(images.unwrap_or_else(|| vec![Image::UNKNOWN]));
    }
    if binary.images.is_empty() && elf.sections().any(|section| section.name().is_ok_and(llvm::is_entry_table)) {
        binary.images.extend(elf.sections().filter_map(|section| llvm::bare_image(section.data().ok()?)));
    }
    binary.images.sort();
    binary.images.dedup();
    binary
}

/// A little-endian number of `N` bytes.
fn number<const N: usize>(bytes: &[u8], at: usize) -> Option<usize> {
    let field: &[u8; N] = bytes.get(at..)?.first_chunk()?;
    let mut wide = [0; 8];
    wide[..N].copy_from_slice(field);
    usize::try_from(u64::from_le_bytes(wide)).ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_script_is_unknown_rather_than_empty() {
        assert_eq!(inspect("run.sh", b"#!/bin/sh\n").images, [Image::UNKNOWN]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn damaged_containers_yield_no_more_images_than_fit(body in prop::collection::vec(prop_oneof![Just(0), Just(16), Just(255), any::<u8>()], 0..200)) {
            for (magic, images) in [(fatbin::MAGIC, fatbin::images as fn(&[u8]) -> _), (llvm::MAGIC, llvm::images)] {
                let data = [&magic[..], &[1, 0, 0, 0], &body].concat();
                prop_assert!(images(&data).is_none_or(|images| images.len() <= data.len() / 16));
            }
        }
    }
}
