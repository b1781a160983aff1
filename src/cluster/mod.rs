//! Places parts of a plan on other machines, and joins their results. It runs and judges no cell.

pub mod bundle;
mod merge;
pub mod slurm;

pub use merge::merge;

/// The loader would split or expand a folder on LD_LIBRARY_PATH at these.
const MISREAD_BY_THE_LOADER: [char; 3] = [':', ';', '$'];
