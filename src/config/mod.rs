//! From `matrix.toml` and its includes to validated types. It does not look for compilers.
//!
//! Each file is parsed, checked against the schema of [`format`] (which drops what is wrong, so that
//! every error is found in one pass), deserialised, and then lowered into a [`Matrix`].

mod case;
mod conform;
mod expect;
mod format;
mod load;
mod lower;
mod matrix;
mod problem;
mod rules;
mod scan;
mod shapes;

pub use load::load;
pub use matrix::*;
pub use rules::parse_filter;
