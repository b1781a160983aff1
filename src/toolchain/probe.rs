//! A trial build. Compilers list offload targets that are not installed, so only a build tells.

use super::{Options, Toolchain};
use crate::cache;
use crate::model::{Language, Model};

const PROGRAM: &str = "#include <omp.h>
int probe(void) {
  int x = 0;
#pragma acc parallel copy(x)
#pragma omp target map(x)
  x = 1;
  return x;
}
";

/// Fails with the remedy for the first of `signs` that a failed build prints.
///
/// Any other failure is no absence: the toolchain is then used, and its cells fail where all can see it.
pub fn check_installed(toolchain: &Toolchain, model: Model, signs: &[(&str, &str)]) -> Result<(), String> {
    let Ok(driver) = toolchain.driver(Language::C) else { return Ok(()) };
    let settings = &toolchain.spec.settings;
    let mut args = toolchain.dialect().offload_flags(toolchain, Options { model, rdc: None, has_cuda: false });
    // It needs the same tools as an executable, and Clang links it several times faster.
    args.extend(super::words(["-shared", "-fPIC"]));
    args.extend(settings.flags.iter().cloned().chain(["probe.c".to_owned()]).chain(settings.link_flags.clone()));
    let answer = cache::ask(toolchain.cache.as_deref(), &toolchain.shell, &driver.path, &args, &[("probe.c", PROGRAM)]);
    match signs.iter().find(|(sign, _)| !answer.success && answer.text.contains(sign)) {
        Some((_, remedy)) => {
            Err(format!("{} cannot build for the {}; {remedy}", driver.word, toolchain.spec.target.device()))
        }
        None => Ok(()),
    }
}
