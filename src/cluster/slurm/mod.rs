//! A run's cells as a Slurm job array. Slurm schedules; we submit, watch, and collect.
//!
//! Submitter and tasks share only a folder, in which each file has one writer, so no lock is needed.
//! What a task has written is the truth. Slurm is asked only why the rest is not coming.

mod client;
mod follow;
mod order;

pub use client::{JobArray, check_usable};
pub use follow::{Update, follow};
pub use order::{Order, Source, TASK_COMMAND, task_folder};
