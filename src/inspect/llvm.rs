//! `.llvm.offloading`: a row of containers, each with one image and a table of strings about it.

use memchr::memmem;

use super::number;
use crate::model::{Image, ImageFormat, Target};

pub const MAGIC: [u8; 4] = [0x10, 0xff, 0x10, 0xad];

/// Host code refers to each kernel by this name.
pub fn names_a_kernel(data: &[u8]) -> bool {
    memmem::find(data, b"__omp_offloading_").is_some()
}

pub fn is_entry_table(section: &str) -> bool {
    ["omp_offloading_entries", "llvm_offload_entries"].contains(&section)
}

/// Releases before 15 embed an ELF file with nothing around it.
pub fn bare_image(data: &[u8]) -> Option<Image> {
    memmem::find(data, b"\x7fELF").map(|_| Image::UNKNOWN)
}

pub fn images(mut data: &[u8]) -> Option<Vec<Image>> {
    let mut images = Vec::new();
    while let Some(start) = data.iter().position(|byte| *byte != 0) {
        let container = data.get(start..).filter(|rest| rest.starts_with(&MAGIC) && number::<4>(rest, 4) == Some(1))?;
        let size = number::<8>(container, 8).filter(|size| *size >= 32)?;
        images.push(image(container.get(..size)?)?);
        data = &container[size..];
    }
    Some(images)
}

fn image(container: &[u8]) -> Option<Image> {
    let entry = container.get(number::<8>(container, 16)?..)?;
    let table = container.get(number::<8>(entry, 8)?..)?;
    let string = |offset: &[u8]| {
        let text = std::ffi::CStr::from_bytes_until_nul(container.get(number::<8>(offset, 0)?..)?);
        text.ok()?.to_str().ok()
    };
    let value_of = |key| {
        let mut pairs = table.chunks_exact(16).take(number::<8>(entry, 16)?);
        string(&pairs.find(|pair| string(pair) == Some(key))?[8..])
    };
    let processor = value_of("triple")?.split('-').next()?;
    let target = match processor {
        "nvptx" | "nvptx64" => Some(Target::Nvidia),
        "amdgcn" => Some(Target::Amd),
        "x86_64" | "aarch64" | "powerpc64le" | "s390x" | "riscv64" => Some(Target::Cpu),
        _ => None,
    };
    let arch = value_of("arch").filter(|arch| !arch.is_empty()).unwrap_or(processor);
    Some(Image { format: ImageFormat::Llvm, target, arch: Some(arch.to_owned()) })
}
