//! From `matrix.toml` and its includes to validated types. It does not look for compilers.
//!
//! Each file is parsed, checked against the schema of [`format`] (which drops what is wrong, so that
//! every error is found in one pass), deserialised, and then lowered into a [`Matrix`].

mod case;
mod conform;
mod editor;
mod expect;
mod files;
mod format;
mod identity;
mod load;
mod lower;
mod matrix;
mod problem;
mod rules;
mod scan;
mod shapes;

pub use editor::schema;
pub use files::{add_with_includes, include_folders, modules_beside, real_path};
pub use identity::sources_digest;
pub use load::{load, load_text};
pub use lower::{is_name_character, target_of_arch};
pub use matrix::*;
pub use rules::{Vocabulary, parse_filter};
pub use scan::Scan;
