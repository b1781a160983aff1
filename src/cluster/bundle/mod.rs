//! A plan with its builds done, for a machine that has neither the compilers nor the sources.
//!
//! The file is a tar archive under zstd: `bundle.json`, and each distinct file once under its hash.
//! Unpacked, it is the same in a folder, with every file also linked to where the manifest places it.

mod archive;
mod libraries;
mod manifest;
mod open;
mod pack;
mod project;

pub use archive::{is_a_bundle, unpack};
pub use open::{Opened, open};
pub use pack::{Contents, Reach};
