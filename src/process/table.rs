//! What the kernel says about other processes.

use std::path::Path;

use rustix::process::{Pid, Signal};

pub struct Process {
    pub pid: Pid,
    pub parent: Option<Pid>,
    pub group: Option<Pid>,
    /// With the id, this tells it from a later process that gets the same one.
    pub started: u64,
    pub is_dead: bool,
}

pub fn pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok().filter(|number| *number > 0)?)
}

impl Process {
    pub fn of(id: Pid) -> Option<Self> {
        let stat = std::fs::read(format!("/proc/{id}/stat")).ok()?;
        // The name before these fields may hold anything, brackets too.
        let fields = std::str::from_utf8(&stat[memchr::memrchr(b')', &stat)? + 1..]).ok()?;
        let fields: Vec<&str> = fields.split_whitespace().collect();
        Some(Self {
            pid: id,
            parent: pid(fields.get(1)?),
            group: pid(fields.get(2)?),
            started: fields.get(19)?.parse().ok()?,
            is_dead: ["Z", "X"].contains(fields.first()?),
        })
    }

    pub fn all() -> Vec<Self> {
        let entries = Path::new("/proc").read_dir().into_iter().flatten().flatten();
        entries.filter_map(|entry| Self::of(pid(entry.file_name().to_str()?)?)).collect()
    }

    /// The value that the variable had when the process started its program.
    pub fn variable(&self, name: &str) -> Option<String> {
        let environment = std::fs::read(format!("/proc/{}/environ", self.pid)).ok()?;
        let mut entries = environment.split(|byte| *byte == 0);
        let value = entries.find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="))?;
        Some(String::from_utf8_lossy(value).into_owned())
    }

    pub fn signal(&self, signal: Signal) {
        // It fails if the process has just ended by itself.
        let _ = rustix::process::kill_process(self.pid, signal);
    }
}

/// The children of this process's first thread, which is the one that adopts orphans.
pub fn own_children() -> Vec<Pid> {
    let own = rustix::process::getpid();
    match std::fs::read_to_string(format!("/proc/self/task/{own}/children")) {
        Ok(list) => list.split_whitespace().filter_map(pid).collect(),
        // Not every kernel keeps that list.
        Err(_) => Process::all().iter().filter(|process| process.parent == Some(own)).map(|child| child.pid).collect(),
    }
}
