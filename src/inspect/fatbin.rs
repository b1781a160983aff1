//! CUDA fat binaries: a row of containers, each with entries for several architectures.
//!
//! NVIDIA does not document the entries; their layout was read from the output of nvcc 12.9 and 13.0.

use super::number;
use crate::model::{Image, ImageFormat, Target};

pub const MAGIC: [u8; 4] = [0x50, 0xed, 0x55, 0xba];

pub fn images(mut data: &[u8]) -> Option<Vec<Image>> {
    let mut images = Vec::new();
    while let Some(start) = data.iter().position(|byte| *byte != 0) {
        let container = data.get(start..).filter(|rest| rest.starts_with(&MAGIC))?;
        let header = number::<2>(container, 6).filter(|size| *size >= 16)?;
        let mut entries;
        (entries, data) = container.get(header..)?.split_at_checked(number::<8>(container, 8)?)?;
        while !entries.is_empty() {
            let format = match number::<2>(entries, 0)? {
                1 => ImageFormat::CudaPtx,
                2 => ImageFormat::CudaCubin,
                _ => ImageFormat::Unknown,
            };
            images.push(Image {
                format,
                target: Some(Target::Nvidia),
                arch: Some(format!("sm_{}", number::<4>(entries, 28)?)),
            });
            let header = number::<4>(entries, 4).filter(|size| *size >= 32)?;
            entries = entries.get(header.checked_add(number::<8>(entries, 8)?)?..)?;
        }
    }
    Some(images)
}
