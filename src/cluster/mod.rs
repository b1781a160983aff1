//! Places parts of a plan on other machines, and joins their results. It runs and judges no cell.

pub mod bundle;
mod merge;
pub mod slurm;

pub use merge::merge;
