//! Short questions to other programs, such as `--version`.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::ward::{MARKER, Ward};
use crate::model::{Env, Step};

/// Generous, because a first start from a cold network file system can take a long time.
const TIME_LIMIT: Duration = Duration::from_secs(120);
const ANSWER_LIMIT: u64 = 1024 * 1024;

pub struct Answer {
    pub success: bool,
    /// Both streams together.
    pub text: String,
}

/// Our own environment with some variables set (`Some`) or removed (`None`).
#[derive(Clone, Debug, Default)]
pub struct Shell {
    pub changes: BTreeMap<String, Option<String>>,
}

impl Shell {
    /// What modules changed, and then the matrix's own variables.
    pub fn layered(module_env: &BTreeMap<String, Option<String>>, own: &Env) -> Self {
        let own = own.iter().map(|(name, value)| (name.clone(), Some(value.clone())));
        Self { changes: module_env.clone().into_iter().chain(own).collect() }
    }

    pub fn of_step(step: &Step) -> Self {
        let mut shell = Self::layered(&step.module_env, &step.env);
        for (name, first) in &step.search_first {
            let rest = shell.var(name).filter(|rest| !rest.is_empty()).map(|rest| format!(":{}", rest.display()));
            shell.changes.insert(name.clone(), Some(format!("{first}{}", rest.unwrap_or_default())));
        }
        shell
    }

    /// For a command that hands its environment on to processes which are not ours to end, or to alter.
    pub fn untouched() -> Self {
        Self { changes: [(MARKER.clone(), None), ("LC_ALL".to_owned(), std::env::var("LC_ALL").ok())].into() }
    }

    pub fn var(&self, name: &str) -> Option<OsString> {
        match self.changes.get(name) {
            Some(value) => value.as_ref().map(Into::into),
            None => std::env::var_os(name),
        }
    }

    /// The names of all its variables.
    pub fn names(&self) -> impl Iterator<Item = String> {
        let inherited = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        inherited.chain(self.changes.keys().cloned()).filter(|name| self.var(name).is_some())
    }

    pub fn path_folders(&self) -> Vec<PathBuf> {
        std::env::split_paths(&self.var("PATH").unwrap_or_default()).filter(|folder| folder.is_absolute()).collect()
    }

    pub fn which(&self, program: impl AsRef<OsStr>) -> Option<PathBuf> {
        which::which_in(program, self.var("PATH"), "/").ok()
    }

    pub fn ask(&self, program: &Path, args: &[impl AsRef<OsStr>]) -> Answer {
        self.ask_in(&std::env::temp_dir(), program, args)
    }

    pub fn ask_in(&self, folder: &Path, program: &Path, args: &[impl AsRef<OsStr>]) -> Answer {
        self.try_ask(folder, program, args).unwrap_or_else(|error| Answer {
            success: false,
            text: format!("cannot run {}: {error}", program.display()),
        })
    }

    fn try_ask(&self, folder: &Path, program: &Path, args: &[impl AsRef<OsStr>]) -> io::Result<Answer> {
        // A file rather than a pipe: its reading is bounded, and no grandchild can hold it open.
        let mut output = tempfile::tempfile()?;
        let mut command = duct::cmd(program, args.iter().map(AsRef::as_ref))
            .dir(folder)
            .stdin_null()
            .stderr_to_stdout()
            .stdout_file(output.try_clone()?)
            .unchecked()
            .before_spawn(|command| {
                command.process_group(0);
                Ok(())
            });
        // To duct, the first setting of a variable is the one that holds.
        let variables = self.changes.iter().map(|(name, value)| (name.as_str(), value.as_deref()));
        for (name, value) in variables.chain([("LC_ALL", Some("C"))]) {
            command = match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        let (child, ward) = Ward::start(|marker| {
            let child = command.env(&*MARKER, marker).start()?;
            let id = child.pids().pop();
            Ok((child, id))
        })?;
        let status = child.wait_timeout(TIME_LIMIT)?.map(|output| output.status);
        drop(ward);
        let status = status.ok_or(io::ErrorKind::TimedOut)?;

        let mut text = Vec::new();
        output.rewind()?;
        output.take(ANSWER_LIMIT).read_to_end(&mut text)?;
        Ok(Answer { success: status.success(), text: String::from_utf8_lossy(&text).into_owned() })
    }
}
