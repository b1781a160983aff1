//! The run folder and the work folder. Nothing here removes or overwrites what offmatrix did not write.

mod destination;
mod notice;
mod open;
mod runs;
mod secrets;
mod tree;
mod work;
mod writer;

use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Context;

pub use destination::Destination;
pub use notice::Notice;
pub use open::{Extent, extent, folder_of, holds_a_run, is_same_run, open, whole_output};
pub use runs::{Runs, new_id, pinned};
pub use secrets::{mask_quotations, masked, secret_in};
pub use tree::entries_below;
pub use work::WorkFolder;
pub use writer::RunWriter;

pub const RESULTS: &str = "results.json";
pub const HTML: &str = "report.html";
pub const MARKDOWN: &str = "report.md";
pub const JUNIT: &str = "junit.xml";
/// The run with every cell unfinished, then one line for each cell as it ends.
const JOURNAL: &str = "journal.jsonl";
const LOGS: &str = "logs";
/// Starts the name of a file that is being written.
const HALF_WRITTEN: &str = ".offmatrix-new-";
/// Says that the names above are ours in this folder.
const MARKER: &str = ".offmatrix-run";

/// Takes the file's lock if nobody has it. `None` where the file system has no locks, so they may
/// only ever catch a mistake: no result depends on one.
fn is_locked(file: &std::fs::File) -> Option<bool> {
    match rustix::fs::flock(file, rustix::fs::FlockOperation::NonBlockingLockExclusive) {
        Ok(()) => Some(false),
        Err(error) => (error == rustix::io::Errno::WOULDBLOCK).then_some(true),
    }
}

/// Writes beside the file and renames, so that a reader never sees half of it.
pub fn publish(path: &Path, write: impl FnOnce(&mut dyn Write) -> anyhow::Result<()>) -> anyhow::Result<()> {
    use std::os::unix::fs::PermissionsExt;

    let attempt = || {
        let permissions = std::fs::Permissions::from_mode(0o666);
        let file = tempfile::Builder::new()
            .prefix(HALF_WRITTEN)
            .permissions(permissions)
            .tempfile_in(path.parent().unwrap_or(Path::new(".")))?;
        let mut buffered = BufWriter::with_capacity(128 * 1024, file);
        write(&mut buffered)?;
        buffered.into_inner().map_err(|error| error.into_error())?.persist(path).map_err(|error| error.error)?;
        anyhow::Ok(())
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}
