//! Runs one step to its end, whatever it does, and leaves none of its processes behind.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::pin::pin;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::Signal;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, Command};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::ward::{MARKER, Ward};
use super::{GRACE, Shell};
use crate::model::{Exit, Step};

/// How long the pipes may stay open after the command's exit: a `tee` of its own may still be writing.
const DRAIN: Duration = Duration::from_secs(1);

pub struct Launch<'a> {
    pub step: &'a Step,
    pub folder: &'a Path,
    pub stdin: Option<std::fs::File>,
    pub cancel: &'a CancellationToken,
}

pub struct Ending {
    pub exit: Exit,
    /// Whether a child that it left behind still held its output when that child was killed.
    pub was_held_open: bool,
}

impl From<Exit> for Ending {
    fn from(exit: Exit) -> Self {
        Self { exit, was_held_open: false }
    }
}

pub async fn supervise(launch: Launch<'_>, on_stdout: impl FnMut(&[u8]), on_stderr: impl FnMut(&[u8])) -> Ending {
    if launch.cancel.is_cancelled() {
        return interrupted().into();
    }
    let (mut child, ward) = match spawn(&launch).await {
        Ok(started) => started,
        Err(error) => return Exit::Fault(format!("could not be started: {error}")).into(),
    };
    let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
    let mut pipes = pin!(async { tokio::try_join!(pump(stdout, on_stdout), pump(stderr, on_stderr)) });
    let mut ending = pin!(wait(child, &ward, &launch));

    // The exit and the pipes are awaited apart: either may come long before the other.
    let (exit, read) = tokio::select! {
        read = &mut pipes => (ending.await, Some(read)),
        exit = &mut ending => (exit, timeout(DRAIN, pipes).await.ok()),
    };
    match read {
        Some(Err(error)) => Exit::Fault(format!("had output that could not be read: {error}")).into(),
        _ => Ending { exit, was_held_open: read.is_none() },
    }
}

fn interrupted() -> Exit {
    Exit::Fault("was interrupted".into())
}

async fn spawn(launch: &Launch<'_>) -> io::Result<(Child, Ward)> {
    let (program, args) = launch.step.command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = Command::new(program);
    for (name, value) in Shell::of_step(launch.step).changes {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    let stdin = launch.stdin.as_ref().map(std::fs::File::try_clone).transpose()?;
    command
        .args(args)
        .env("PWD", launch.folder)
        .current_dir(launch.folder)
        .process_group(0)
        .stdin(stdin.map_or_else(Stdio::null, Stdio::from))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());

    let mut start = || {
        Ward::start(|marker| {
            let child = command.env(&*MARKER, marker).spawn()?;
            let id = child.id();
            Ok((child, id))
        })
    };
    // A file that we have just written stays busy while another of our children is between fork and exec.
    for _ in 0..20 {
        match start() {
            Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy => sleep(Duration::from_millis(10)).await,
            result => return result,
        }
    }
    start()
}

async fn wait(mut child: Child, ward: &Ward, launch: &Launch<'_>) -> Exit {
    let limit = launch.step.timeout;
    let stopped = tokio::select! {
        biased;
        status = child.wait() => return exit_of(status),
        () = launch.cancel.cancelled() => interrupted(),
        () = sleep(limit) => Exit::TimedOut(humantime::format_duration(limit).to_string()),
    };
    ward.signal(Signal::TERM);
    if timeout(GRACE, child.wait()).await.is_err() {
        ward.signal(Signal::KILL);
        // A process stuck in a GPU driver may never die; the run must go on regardless.
        let _ = timeout(GRACE, child.wait()).await;
    }
    stopped
}

fn exit_of(status: io::Result<ExitStatus>) -> Exit {
    match status.map(|status| (status.code(), status.signal())) {
        Ok((Some(code), _)) => Exit::Code(code),
        Ok((None, signal)) => {
            let number = signal.unwrap_or_default();
            let name = signal_hook::low_level::signal_name(number);
            Exit::Signal(name.map_or_else(|| format!("signal {number}"), Into::into))
        }
        Err(error) => Exit::Fault(format!("could not be waited for: {error}")),
    }
}

async fn pump(pipe: Option<impl AsyncRead + Unpin>, mut sink: impl FnMut(&[u8])) -> io::Result<()> {
    let Some(mut pipe) = pipe else { return Ok(()) };
    let mut buffer = Vec::with_capacity(64 * 1024);
    while pipe.read_buf(&mut buffer).await? > 0 {
        sink(&buffer);
        buffer.clear();
    }
    Ok(())
}
