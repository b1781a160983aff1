//! The only place that starts other programs. It knows nothing of compilers or verdicts.

mod ask;
mod capture;
mod supervise;

pub use ask::{Answer, Shell};
pub use capture::Capture;
pub use supervise::{Launch, supervise};
