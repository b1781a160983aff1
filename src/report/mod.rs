//! From a stored run to the terminal, HTML, markdown and JUnit. It reads nothing but the store.
//!
//! The analysis is done once, in [`digest`], so that every format says the same.

mod account;
mod advice;
mod blame;
mod changes;
mod checkup;
mod digest;
mod github;
mod grid;
mod html;
mod junit;
mod markdown;
mod packing;
mod redact;
mod terminal;
mod text;
mod trace;

pub use account::{cell_account, diagnoses};
pub use advice::Advice;
pub use changes::{compare, compare_with, inherit_history, stable_parts};
pub use checkup::{Checkup, Examined};
pub use digest::Digest;
pub use github::annotations;
pub use markdown::markdown;
pub use packing::packing_list;
pub use redact::redact;
pub use terminal::{changes_only, overview};
pub use text::{Page, Screen, command_line, inert};
pub use trace::trace_summary;

use crate::store::{self, Destination, publish};

pub fn write_all(digest: &Digest, destination: &Destination) -> anyhow::Result<()> {
    destination.write_results(digest.run)?;
    let path = |name| destination.path().join(name);
    publish(&path(store::MARKDOWN), |file| Ok(file.write_all(markdown(digest).as_bytes())?))?;
    publish(&path(store::JUNIT), |file| junit::write(digest.run, file))?;
    publish(&path(store::HTML), |file| html::write(digest, file))
}
