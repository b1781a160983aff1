//! Changes to a matrix that follow from a stored run: new expected output, and `known` rules.

mod adopt;
mod bless;

pub use adopt::known_rules;
pub use bless::{Blessing, blessings};
