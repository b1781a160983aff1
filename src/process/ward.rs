//! Ends whatever a command leaves behind, and nothing else.
//!
//! Each command gets a process group, and a variable that its descendants inherit. One that leaves
//! the group still becomes our child when its parent ends, because we adopt orphans.

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, UNIX_EPOCH};

use rustix::process::{Pid, Signal, WaitOptions};

use super::guard::Guard;
use super::table::{Process, own_children};

/// Of a millisecond each. A process that is stuck in a GPU driver may never die.
const ROUNDS: usize = 300;

/// Its name is this process's alone, so that one offmatrix may run another.
pub static MARKER: LazyLock<String> = LazyLock::new(|| {
    format!("OFFMATRIX_STEP_{}_{}", std::process::id(), UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos())
});

static WARDS: Mutex<Option<Wards>> = Mutex::new(None);

struct Wards {
    /// The commands that are running, by the value of their marker.
    running: HashMap<String, Pid>,
    started: u64,
    /// Children that are no command's: the guard, those that will not die, and any that we were born with.
    spared: HashSet<Pid>,
    /// Whether an orphan that has cleared its environment can only have come from one of our commands.
    owns_all_orphans: bool,
    guard: Option<Guard>,
}

fn wards() -> MutexGuard<'static, Option<Wards>> {
    WARDS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Wards {
    fn new() -> Self {
        let own = rustix::process::getpid();
        // A shell's `helper & exec offmatrix` leaves us a child, and the first process adopts everyone's.
        let mut spared: HashSet<Pid> = own_children().into_iter().collect();
        let owns_all_orphans = spared.is_empty() && !own.is_init();
        let _ = rustix::process::set_child_subreaper(Some(own));
        let guard = Guard::start(&MARKER).ok();
        spared.extend(guard.as_ref().map(Guard::pid));
        Self { running: HashMap::new(), started: 0, spared, owns_all_orphans, guard }
    }

    /// Killing a stray makes its own children ours, hence the rounds.
    fn end_strays(&mut self, group: Pid) {
        let mut killed = HashSet::new();
        for _ in 0..ROUNDS {
            let mut adopted = own_children();
            adopted.retain(|pid| !self.spared.contains(pid) && !self.running.values().any(|leader| leader == pid));
            let is_reaped =
                |pid: &Pid| matches!(rustix::process::waitpid(Some(*pid), WaitOptions::NOHANG), Ok(Some(_)));
            let (reaped, alive): (Vec<_>, Vec<_>) = adopted.into_iter().partition(is_reaped);
            let strays = alive.into_iter().filter_map(Process::of).filter(|child| {
                let is_left_behind = || match child.variable(&MARKER) {
                    Some(command) => !self.running.contains_key(&command),
                    None => self.owns_all_orphans && self.running.is_empty(),
                };
                child.group == Some(group) || killed.contains(&child.pid) || is_left_behind()
            });
            killed = strays
                .collect::<Vec<_>>()
                .iter()
                .inspect(|stray| stray.signal(Signal::KILL))
                .map(|stray| stray.pid)
                .collect();
            if killed.is_empty() && reaped.is_empty() {
                return;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        self.spared.extend(killed);
    }
}

/// A running command. Dropping it kills all that is left of it.
pub struct Ward {
    marker: String,
    leader: Pid,
}

impl Ward {
    /// `spawn` gets the value for [`MARKER`], starts the command in a new group, and returns its id too.
    pub fn start<T>(spawn: impl FnOnce(&str) -> io::Result<(T, Option<u32>)>) -> io::Result<(T, Self)> {
        // Held throughout, so that no other thread takes the new child for an orphan.
        let mut wards = wards();
        let wards = wards.get_or_insert_with(Wards::new);
        wards.started += 1;
        let marker = wards.started.to_string();
        let (child, id) = spawn(&marker)?;
        let leader = id.and_then(|id| Pid::from_raw(i32::try_from(id).ok()?)).ok_or(io::ErrorKind::NotFound)?;
        wards.running.insert(marker.clone(), leader);
        wards.guard.iter_mut().for_each(|guard| guard.add(leader));
        Ok((child, Self { marker, leader }))
    }

    pub fn signal(&self, signal: Signal) {
        // It fails when the group is already empty, which is the usual case.
        let _ = rustix::process::kill_process_group(self.leader, signal);
    }
}

impl Drop for Ward {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        if let Some(wards) = wards().as_mut() {
            wards.running.remove(&self.marker);
            wards.end_strays(self.leader);
            wards.guard.iter_mut().for_each(|guard| guard.remove(self.leader));
        }
    }
}

/// For an orderly exit, when no command is left for the guard to end.
pub fn dismiss_guard() {
    wards().take().and_then(|wards| wards.guard).into_iter().for_each(Guard::dismiss);
}
