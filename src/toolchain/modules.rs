//! Environment modules. `module` is a shell function, so bash loads them once and reports the result.

use std::collections::BTreeMap;

use crate::process::Shell;

/// Variables go to files, because profiles print banners. Lmod succeeds even where it loads nothing
/// unless asked otherwise, hence `is-loaded`.
const SCRIPT: &str = r#"
if ! type module >/dev/null 2>&1; then
  for init in "$MODULESHOME/init/bash" /etc/profile.d/{lmod,z00_lmod,modules}.sh \
      /usr/share/{lmod/lmod,modules,Modules}/init/bash; do
    if [ -r "$init" ]; then . "$init" >/dev/null 2>&1; fi
    type module >/dev/null 2>&1 && break
  done
fi
type module >/dev/null 2>&1 || { echo "there is no module command; install Lmod or Environment Modules"; exit 1; }
/usr/bin/env -0 >before
module load "$@" && module is-loaded "$@" && /usr/bin/env -0 >after
"#;

/// What loading the modules sets (`Some`) and removes (`None`).
pub fn load(shell: &Shell, modules: &[String]) -> Result<BTreeMap<String, Option<String>>, String> {
    let failure = |cause: &dyn std::fmt::Display| format!("`module load {}` failed: {cause}", modules.join(" "));
    let folder = tempfile::tempdir().map_err(|error| failure(&error))?;
    let args: Vec<&str> = ["-c", SCRIPT, "bash"].into_iter().chain(modules.iter().map(String::as_str)).collect();
    let answer = shell.ask_in(folder.path(), &shell.which("bash").unwrap_or_else(|| "/bin/bash".into()), &args);
    if !answer.success {
        let text = answer.text.split_whitespace().collect::<Vec<_>>().join(" ");
        return Err(failure(&crate::model::shortened(&text, 200)));
    }

    let read = |name: &str| -> Result<BTreeMap<String, String>, String> {
        let bytes = std::fs::read(folder.path().join(name)).map_err(|error| failure(&error))?;
        let text = String::from_utf8_lossy(&bytes);
        let pairs = text.split('\0').filter_map(|entry| entry.split_once('='));
        Ok(pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
    };
    let (before, after) = (read("before")?, read("after")?);
    let names = before.keys().chain(after.keys()).filter(|name| before.get(*name) != after.get(*name));
    Ok(names.map(|name| (name.clone(), after.get(name).cloned())).collect())
}
