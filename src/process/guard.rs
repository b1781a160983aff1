//! A second process that ends our commands if we are killed, which we cannot do ourselves.
//!
//! From a pipe it reads the variable that marks them, and then which process groups are running. It
//! acts when the pipe closes.

use std::collections::HashSet;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};

use super::GRACE;
use super::table::{Process, pid};

/// The hidden command by which this same program becomes the guard.
pub const GUARD_COMMAND: &str = "guard";
const PAUSE: Duration = Duration::from_millis(20);

pub struct Guard(Child);

impl Guard {
    pub fn start(marker: &str) -> io::Result<Self> {
        // Under another name and in a group of its own, it survives `pkill offmatrix` and the terminal's signals.
        let mut command = Command::new("/proc/self/exe");
        command.arg0("step-guard").arg(GUARD_COMMAND);
        command.process_group(0).current_dir("/").stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut guard = Self(command.spawn()?);
        guard.tell(&format!("{marker}\n"));
        Ok(guard)
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.0)
    }

    pub fn add(&mut self, group: Pid) {
        self.tell(&format!("+{group}\n"));
    }

    pub fn remove(&mut self, group: Pid) {
        self.tell(&format!("-{group}\n"));
    }

    fn tell(&mut self, line: &str) {
        // A run is still right without its guard.
        let _ = self.0.stdin.as_mut().map(|pipe| pipe.write_all(line.as_bytes()));
    }

    pub fn dismiss(mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// The guard's whole life.
pub fn guard() {
    let mut input = BufReader::new(io::stdin());
    let (mut marker, mut line, mut groups) = (String::new(), String::new(), HashSet::new());
    let _ = input.read_line(&mut marker);
    while input.read_line(&mut line).is_ok() && line.ends_with('\n') {
        match line.trim_end().split_at_checked(1) {
            Some(("+", group)) => groups.extend(pid(group)),
            Some((_, group)) => groups.retain(|known| Some(*known) != pid(group)),
            None => {}
        }
        line.clear();
        if input.buffer().is_empty() {
            // Waking for each of many short programs would slow them down.
            std::thread::sleep(PAUSE);
        }
    }
    if marker.ends_with('\n') {
        end_all(marker.trim_end(), groups);
    }
}

fn end_all(marker: &str, mut groups: HashSet<Pid>) {
    let (start, mut ours) = (Instant::now(), HashSet::new());
    while start.elapsed() < 3 * GRACE {
        let mut alive = Process::all();
        alive.retain(|process| !process.is_dead);
        // Once a group is empty, its number may go to a stranger.
        groups.retain(|group| alive.iter().any(|process| process.group == Some(*group)));
        let is_ours = |process: &Process| {
            ours.contains(&(process.pid, process.started))
                || process.group.is_some_and(|group| groups.contains(&group))
                || process.variable(marker).is_some()
        };
        let found = with_descendants(alive, is_ours);
        if found.is_empty() {
            return;
        }
        for process in found {
            match (ours.insert((process.pid, process.started)), start.elapsed() < GRACE) {
                (_, false) => process.signal(Signal::KILL),
                (true, true) => process.signal(Signal::TERM),
                (false, true) => {}
            }
        }
        std::thread::sleep(PAUSE);
    }
}

fn with_descendants(all: Vec<Process>, is_root: impl Fn(&Process) -> bool) -> Vec<Process> {
    let (mut found, mut rest): (Vec<_>, Vec<_>) = all.into_iter().partition(is_root);
    loop {
        let parents: HashSet<Pid> = found.iter().map(|process| process.pid).collect();
        found.extend(rest.extract_if(.., |process| process.parent.is_some_and(|parent| parents.contains(&parent))));
        if found.len() == parents.len() {
            return found;
        }
    }
}
