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
pub use supervise::{Launch, supervise};
pub use ward::dismiss_guard;
