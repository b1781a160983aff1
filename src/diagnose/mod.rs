//! From a log to its cause and cure. Pure; what it knows stands in `catalogue.toml`.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::model::{Diagnosis, DiagnosisRule, Pattern, shortened};

#[derive(Deserialize)]
struct Catalogue {
    diagnoses: indexmap::IndexMap<String, Entry>,
}

#[derive(Deserialize)]
struct Entry {
    matches: Vec<Pattern>,
    cause: String,
    cure: String,
    /// Entries that only repeat this one's failure in more general terms.
    #[serde(default)]
    explains: Vec<String>,
    #[cfg(test)]
    examples: Vec<String>,
}

static CATALOGUE: LazyLock<Catalogue> =
    LazyLock::new(|| toml::from_str(include_str!("catalogue.toml")).expect("the built-in catalogue is valid"));

/// Collects the diagnoses of a log that may arrive in pieces.
pub struct Diagnoser<'a> {
    own: &'a [DiagnosisRule],
    found: Vec<Diagnosis>,
}

impl<'a> Diagnoser<'a> {
    /// `own` are the user's entries, which come before the built-in ones and replace those of the same name.
    pub fn new(own: &'a [DiagnosisRule]) -> Self {
        Self { own, found: Vec::new() }
    }

    /// `text` must consist of whole lines.
    pub fn read(&mut self, text: &[u8]) {
        let text = console::strip_ansi_codes(&String::from_utf8_lossy(text)).replace(['‘', '’'], "'");
        let own = self.own.iter().map(|rule| (&rule.id, &rule.matches, &rule.cause, &rule.cure));
        let built_in = CATALOGUE.diagnoses.iter().filter(|(id, _)| self.own.iter().all(|rule| rule.id != **id));
        for (id, patterns, cause, cure) in
            own.chain(built_in.map(|(id, entry)| (id, &entry.matches, &entry.cause, &entry.cure)))
        {
            if self.found.iter().any(|found| found.id == *id) {
                continue;
            }
            if let Some(line) = patterns.iter().find_map(|pattern| pattern.matching_line(text.as_bytes())) {
                self.found.push(Diagnosis {
                    id: id.clone(),
                    line: shortened(&line, 300),
                    cause: cause.clone(),
                    cure: cure.clone(),
                });
            }
        }
    }

    /// Most specific first.
    pub fn finish(mut self) -> Vec<Diagnosis> {
        let entries = self.found.iter().filter_map(|found| CATALOGUE.diagnoses.get(&found.id));
        let explained: Vec<&String> = entries.flat_map(|entry| &entry.explains).collect();
        self.found.retain(|found| !explained.contains(&&found.id));
        self.found.sort_by_key(|found| CATALOGUE.diagnoses.get_index_of(&found.id));
        self.found
    }
}

pub fn diagnose(own: &[DiagnosisRule], text: &[u8]) -> Vec<Diagnosis> {
    let mut diagnoser = Diagnoser::new(own);
    diagnoser.read(text);
    diagnoser.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_example_is_first_diagnosed_by_its_own_entry() {
        for (id, entry) in &CATALOGUE.diagnoses {
            assert!(!entry.examples.is_empty(), "{id} has no example");
            assert!(entry.explains.iter().all(|other| CATALOGUE.diagnoses.contains_key(other)), "{id}");
            for example in &entry.examples {
                assert_eq!(diagnose(&[], example.as_bytes()).first().map(|found| &found.id), Some(id), "{example}");
            }
        }
    }

    #[test]
    fn harmless_warnings_are_not_diagnosed() {
        let log = "\
/usr/bin/ld: /tmp/ccZ5TgiU.crtoffloadtable.o: warning: relocation against `__offload_vars_end' in read-only section `.rodata'
/usr/bin/ld: warning: creating DT_TEXTREL in a PIE
nvc++-Warning-CUDA_HOME has been deprecated. Please, use NVHPC_CUDA_HOME instead.
nvlink warning : Stack size for entry function 'main' cannot be statically determined
clang-19: warning: CUDA version 12.9 is only partially supported [-Wunknown-cuda-version]
nvcc warning : Support for offline compilation for architectures prior to '<compute/sm/lto>_75' will be removed
k.c:5:9: optimized: assigned OpenACC gang vector loop parallelism
     23, Generating acc routine seq
";
        assert!(diagnose(&[], log.as_bytes()).is_empty());
    }
}
