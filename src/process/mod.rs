//! The only place that starts other programs. It knows nothing of compilers or verdicts.

mod ask;
mod capture;
mod guard;
mod supervise;
mod table;
mod ward;

pub use ask::{Answer, Shell};
pub use capture::Capture;
pub use guard::{GUARD_COMMAND, guard};
pub use supervise::{Ending, Launch, supervise};
pub use ward::dismiss_guard;

/// Between TERM and KILL: time for a launcher to take its ranks down.
const GRACE: std::time::Duration = std::time::Duration::from_secs(2);
