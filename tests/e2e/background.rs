//! A run that goes on while the test disturbs it.

use std::fs::File;
use std::process::Child;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};

use crate::support::*;

/// Only so that a broken test ends; nothing is expected to come near it.
const PATIENCE: Duration = Duration::from_secs(400);

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn is_running(pid: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{}/stat", pid.trim())).is_ok_and(|stat| !stat.contains(") Z "))
}

pub struct Background {
    child: Child,
    output: tempfile::TempDir,
}

impl Project {
    pub fn start(&self, args: &str) -> Background {
        let output = tempfile::tempdir().unwrap();
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| File::create(output.path().join(name)).unwrap());
        // Whatever started the tests, as `nohup` or a shell's `&`, may have told all below it to ignore signals.
        let mut command = self.command_through(&["/usr/bin/env", "--default-signal"], args);
        Background { child: command.stdout(stdout).stderr(stderr).spawn().unwrap(), output }
    }

    /// The lines of a file that programs append to.
    pub fn lines(&self, name: &str) -> Vec<String> {
        std::fs::read_to_string(self.path(name)).unwrap_or_default().lines().map(String::from).collect()
    }
}

impl Background {
    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.output.path().join(name)).unwrap()
    }

    #[track_caller]
    pub fn until(&mut self, what: &str, mut holds: impl FnMut() -> bool) -> &mut Self {
        wait_until(what, || {
            let has_ended = self.child.try_wait().unwrap().is_some();
            let holds = holds();
            assert!(holds || !has_ended, "it ended before {what}:\n{}{}", self.read("stdout"), self.read("stderr"));
            holds
        });
        self
    }

    #[track_caller]
    pub fn until_it_says(&mut self, text: &str) -> &mut Self {
        let stderr = self.output.path().join("stderr");
        self.until(&format!("it said {text}"), || std::fs::read_to_string(&stderr).unwrap().contains(text))
    }

    pub fn signal(&mut self, signal: Signal) -> &mut Self {
        rustix::process::kill_process(Pid::from_child(&self.child), signal).unwrap();
        self
    }

    /// Waits for its end, and returns the most memory that it was seen to have used.
    pub fn peak_megabytes(&mut self) -> u64 {
        let mut kilobytes = 0;
        wait_until("it ended", || {
            let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
            let peak =
                status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse().ok());
            kilobytes = peak.unwrap_or(kilobytes);
            peak.is_none()
        });
        kilobytes / 1000
    }

    #[track_caller]
    pub fn end(&mut self) -> Ran {
        wait_until("it ended", || self.child.try_wait().unwrap().is_some());
        Ran { status: self.child.wait().unwrap().code(), stdout: self.read("stdout"), stderr: self.read("stderr") }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// Cells `quick-1` to `quick-N` and `slow-1` to `slow-N`, each with its own build. Each appends its
/// name to `started`; a slow one then appends its id to `waiting`, and waits until `gate` exists.
pub fn gated(count: usize, rest: &str) -> Project {
    let body = r#"if (chdir(argv[1])) return 9;
        FILE *log = fopen("started", "a"); fprintf(log, "%s\n", NAME); fclose(log);
        if (NAME[0] == 's' && access("gate", F_OK)) { log = fopen("waiting", "a"); fprintf(log, "%d\n", getpid()); fclose(log); }
        while (NAME[0] == 's' && access("gate", F_OK)) usleep(10000);
        for (int line = 0; line < 2000; line++) puts(NAME);"#;
    let names = ["quick", "slow"].into_iter().flat_map(|kind| (1..=count).map(move |n| format!("{kind}-{n}")));
    let values: String = names.map(|name| format!("axes.n.{name}.flags = ['-DNAME=\"{name}\"']\n")).collect();
    Project::running(body, &format!("args = ['{{source_dir}}']\ntimeout = '10m'\n{values}{rest}"))
}

pub fn starts_of(project: &Project, name: &str) -> usize {
    project.lines("started").iter().filter(|line| *line == name).count()
}
