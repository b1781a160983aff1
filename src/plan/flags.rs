//! The flags of a cell's commands. They add up in one order: family, toolchain, axes, case.

use super::recipe::Builder;
use crate::model::{Language, Rdc};
use crate::toolchain::Cuda;

/// Flags that mean the same to every compiler, and so can go to one outside the toolchain's family.
const PORTABLE_COMPILE: [&str; 4] = ["-D", "-U", "-I", "-O"];
const PORTABLE_LINK: [&str; 6] = ["-l", "-L", "-Wl,", "-pthread", "-fsanitize=", "--coverage"];

fn portable(flags: &[String], prefixes: &[&str]) -> Vec<String> {
    let mut kept = Vec::new();
    let mut flags = flags.iter();
    while let Some(flag) = flags.next() {
        if flag == "-g" || flag != "-Ofast" && prefixes.iter().any(|prefix| flag.starts_with(prefix)) {
            kept.push(flag.clone());
            if ["-D", "-U", "-I", "-L", "-l"].contains(&flag.as_str()) {
                kept.extend(flags.next().cloned());
            }
        }
    }
    kept
}

/// Whether the flag names a library: a linker needs it after the objects, and a compile not at all.
fn is_library(flag: &str) -> bool {
    flag.len() > 2 && (flag.starts_with("-l") || flag.starts_with("-L"))
}

impl Builder<'_> {
    pub fn is_nvcc(&self, language: Language) -> bool {
        let nvcc = self.toolchain.cuda.as_ref().map(|cuda| &cuda.nvcc.path);
        self.toolchain.driver(language).is_ok_and(|driver| Some(&driver.path) == nvcc)
    }

    pub fn cuda_rdc(&self) -> Rdc {
        self.options.rdc.unwrap_or(self.toolchain.dialect().default_rdc())
    }

    pub fn compile_flags(&self, language: Language) -> Vec<String> {
        let (toolchain, dialect) = (self.toolchain, self.toolchain.dialect());
        let mut flags = if language == Language::Cuda && !self.is_nvcc(Language::C) {
            [Cuda::flags(toolchain, Some(self.cuda_rdc())), portable(&self.settings.flags, &PORTABLE_COMPILE)].concat()
        } else {
            let own = self.settings.flags.iter().filter(|flag| !is_library(flag)).cloned().collect();
            [dialect.offload_flags(toolchain, self.options), dialect.reporting_flags(toolchain, self.options), own]
                .concat()
        };
        let language = if language.is_fortran() { Language::Fortran } else { language };
        flags.extend(self.settings.language_flags.get(&language).into_iter().flatten().cloned());
        flags
    }

    pub fn offload_link_flags(&self) -> Vec<String> {
        let (toolchain, dialect) = (self.toolchain, self.toolchain.dialect());
        let mut flags = dialect.offload_flags(toolchain, self.options);
        if let Some(folder) = toolchain.runtime_folder.as_ref().filter(|_| self.options.model.uses_directives()) {
            flags.extend(dialect.rpath_flags(&folder.to_string_lossy()));
        }
        flags
    }

    /// The user's `flags` for a link: those that stand before the objects, and those after.
    pub fn user_link_flags(&self, by_host_compiler: bool) -> (Vec<String>, Vec<String>) {
        let flags =
            if by_host_compiler { portable(&self.settings.flags, &PORTABLE_LINK) } else { self.settings.flags.clone() };
        let (mut after, before): (Vec<_>, Vec<_>) = flags.into_iter().partition(|flag| is_library(flag));
        after.extend_from_slice(&self.settings.link_flags);
        (before, after)
    }
}
