//! INT, TERM and HUP. The first stops a run in good order, and a second at once.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use tokio_util::sync::CancellationToken;

use super::output::note;
use super::{Failure, Status, harness_fault};

/// `timeout` and Slurm send one signal to a process and then to its group, which is one request.
const ECHO: Duration = Duration::from_millis(50);

#[derive(Clone, Default)]
pub struct Signals {
    cancel: CancellationToken,
    first: Arc<OnceLock<(i32, Instant)>>,
    has_work_to_save: Arc<AtomicBool>,
}

impl Signals {
    pub fn watch() -> Result<Self, Failure> {
        let wanted = [SIGINT, SIGTERM, SIGHUP].into_iter().filter(|signal| *signal != SIGHUP || !under_nohup());
        let mut incoming = signal_hook::iterator::Signals::new(wanted).map_err(harness_fault)?;
        let signals = Self::default();
        let own = signals.clone();
        let watch = move || incoming.forever().for_each(|signal| own.receive(signal));
        std::thread::Builder::new().spawn(watch).map_err(harness_fault)?;
        Ok(signals)
    }

    fn receive(&self, signal: i32) {
        match self.first.get() {
            Some((first, time)) if *first == signal && time.elapsed() < ECHO => {}
            None if self.has_work_to_save.load(Ordering::SeqCst) => {
                self.first.get_or_init(|| (signal, Instant::now()));
                self.cancel.cancel();
                note("stopping; signal again to stop at once");
            }
            // The guard ends the commands, and the journal has every cell that had ended.
            _ => signal_hook::low_level::exit(128 + signal),
        }
    }

    /// From the first call on, a signal cancels this token rather than ending the process.
    pub fn token(&self) -> &CancellationToken {
        self.has_work_to_save.store(true, Ordering::SeqCst);
        &self.cancel
    }

    pub fn status(&self) -> Option<Status> {
        self.first.get().map(|(signal, _)| u8::try_from(*signal).map_or(Status::CannotJudge, Status::Signalled))
    }
}

fn under_nohup() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.is_some_and(|mask| mask & 1 << (SIGHUP - 1) != 0)
}
