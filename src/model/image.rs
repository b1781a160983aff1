//! The device code found inside executables and libraries.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Target;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum ImageFormat {
    #[strum(to_string = "GCC PTX")]
    GccPtx,
    #[strum(to_string = "GCC GCN")]
    GccGcn,
    #[strum(to_string = "LLVM image")]
    Llvm,
    #[strum(to_string = "CUDA PTX")]
    CudaPtx,
    #[strum(to_string = "CUDA cubin")]
    CudaCubin,
    #[strum(to_string = "unknown format")]
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Image {
    pub format: ImageFormat,
    pub target: Option<Target>,
    pub arch: Option<String>,
}

impl Image {
    pub const UNKNOWN: Self = Self { format: ImageFormat::Unknown, target: None, arch: None };

    /// Whether this is, or for all we know might be, code for the target.
    pub fn may_serve(&self, target: Target) -> bool {
        self.target.is_none_or(|own| own == target)
    }

    pub fn is_cuda(&self) -> bool {
        matches!(self.format, ImageFormat::CudaPtx | ImageFormat::CudaCubin)
    }
}

impl fmt::Display for Image {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.format)?;
        self.arch.as_ref().map_or(Ok(()), |arch| write!(f, " for {arch}"))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Binary {
    pub file: String,
    /// Whether its host code has a table of directive kernels, for which it must hold an image.
    pub lists_kernels: bool,
    pub images: Vec<Image>,
}

impl Binary {
    pub fn contents(&self) -> String {
        match (&self.images[..], self.lists_kernels) {
            ([], true) => "no device image, though it has kernels".to_owned(),
            ([], false) => "no device image".to_owned(),
            (images, _) => images.iter().map(Image::to_string).collect::<Vec<_>>().join(", "),
        }
    }
}
