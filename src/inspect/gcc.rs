//! GCC keeps its images among the ordinary constants: PTX as text, GCN as an ELF file.

use memchr::memmem;

use super::number;
use crate::model::{Image, ImageFormat, Target};

const MACHINE_AMDGPU: usize = 224;
/// The low byte of an AMDGPU ELF file's flags, from LLVM's AMDGPU usage guide.
const GCN_ARCHS: [(usize, &str); 12] = [
    (0x2a, "gfx803"),
    (0x2c, "gfx900"),
    (0x2f, "gfx906"),
    (0x30, "gfx908"),
    (0x32, "gfx90c"),
    (0x36, "gfx1030"),
    (0x3f, "gfx90a"),
    (0x41, "gfx1100"),
    (0x44, "gfx1103"),
    (0x45, "gfx1036"),
    (0x4c, "gfx942"),
    (0x4f, "gfx950"),
];

pub fn images(data: &[u8]) -> Vec<Image> {
    const TARGET: &[u8] = b".target";
    let level = |at: usize| {
        let digits = data[at + TARGET.len()..].trim_ascii_start().strip_prefix(b"sm_")?;
        let digits = &digits[..digits.iter().take_while(|byte| byte.is_ascii_digit()).count()];
        std::str::from_utf8(digits).ok()?.parse::<u32>().ok()
    };
    // The device libraries are built for the oldest architecture; the newest is the program's own.
    let ptx = memmem::find_iter(data, TARGET).filter_map(level).max().map(|level| Image {
        format: ImageFormat::GccPtx,
        target: Some(Target::Nvidia),
        arch: Some(format!("sm_{level}")),
    });

    let headers = memmem::find_iter(data, b"\x7fELF").map(|at| &data[at..]);
    let gcn = headers.filter(|header| number::<2>(header, 18) == Some(MACHINE_AMDGPU)).map(|header| {
        let arch = GCN_ARCHS.iter().find(|(code, _)| Some(*code) == number::<1>(header, 48));
        Image { format: ImageFormat::GccGcn, target: Some(Target::Amd), arch: arch.map(|(_, name)| (*name).to_owned()) }
    });
    ptx.into_iter().chain(gcn).collect()
}
