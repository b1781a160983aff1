//! What a plan's cases are made of, as one hash that is the same in any checkout.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::{Axis, Build, Case, Matrix, Rules, Settings, add_with_includes, include_folders, modules_beside};
use crate::cache::{digest, digest_bytes, digest_file};
use crate::model::{CaseInfo, Expect, Language, Stdin};

/// A hash of these cases' sources, the project's headers, their input, and what they must print.
pub fn sources_digest(matrix: &Matrix, chosen: &[CaseInfo]) -> String {
    let chosen: BTreeSet<&str> = chosen.iter().map(|case| case.name.as_str()).collect();
    let project = matrix.path.parent().unwrap_or(Path::new("/"));
    let toolchains = matrix.toolchains.iter().map(|toolchain| &toolchain.settings);
    let for_all = flags_of(toolchains, &matrix.axes, &matrix.rules);

    let (mut files, mut digests) = (IndexSet::new(), Vec::from_iter(adjusted_texts(&matrix.rules)));
    for case in matrix.cases.iter().filter(|case| chosen.contains(&*case.info.name)) {
        let flags = [&for_all[..], &flags_of([&case.settings].into_iter(), &case.axes, &case.rules)].concat();
        let forced = flags.windows(2).filter(|pair| pair[0] == "-include").map(|pair| PathBuf::from(&pair[1]));
        let modules = case.info.sources.iter().flat_map(|source| modules_beside(source));
        let starts = named_by_own_build(case).into_iter().chain(modules);
        let starts = case
            .info
            .sources
            .iter()
            .cloned()
            .chain(forced.filter(|path| path.is_absolute() && path.is_file()))
            .chain(starts);
        let folders: IndexSet<PathBuf> = include_folders(&flags, project).into_iter().collect();
        // What cannot be read is left for the compiler to complain about.
        let _ = add_with_includes(starts.collect(), &Vec::from_iter(folders), &mut files);
        files.extend(if let Some(Stdin::File(path)) = &case.stdin { Some(path.clone()) } else { None });
        digests.extend(texts(&case.expect).chain(adjusted_texts(&case.rules)));
    }
    digest(&(digests, files.iter().map(|path| digest_file(path).ok()).collect::<Vec<_>>()))
}

fn texts(expect: &Expect) -> impl Iterator<Item = String> {
    [&expect.stdout.equals, &expect.stderr.equals, &expect.trace.golden]
        .into_iter()
        .flatten()
        .map(|text| digest_bytes(&text.bytes))
}

fn adjusted_texts(rules: &Rules) -> impl Iterator<Item = String> {
    rules.adjust.iter().flat_map(|rule| &rule.expect).flat_map(texts)
}

/// Every compile flag that any cell could get from these.
fn flags_of<'a>(
    own: impl Iterator<Item = &'a Settings>,
    axes: &'a BTreeMap<String, Axis>,
    rules: &'a Rules,
) -> Vec<String> {
    let all = own.chain(axes.values().flat_map(Axis::values)).chain(rules.adjust.iter().map(|rule| &rule.settings));
    all.flat_map(|settings| settings.flags.iter().chain(settings.language_flags.values().flatten())).cloned().collect()
}

/// Only scripts, sources and the top files of build systems: any other path in a command may be an output.
fn named_by_own_build(case: &Case) -> Vec<PathBuf> {
    const TOP_FILES: [&str; 2] = ["CMakeLists.txt", "Makefile"];
    let Build::Commands { commands, .. } = &case.build else { return Vec::new() };
    let words = commands
        .iter()
        .flatten()
        .map(Path::new)
        .flat_map(|path| TOP_FILES.map(|name| path.join(name)).into_iter().chain([path.to_owned()]));
    let sources =
        words.filter(|path| Language::of(path).is_some() || TOP_FILES.iter().any(|name| path.ends_with(name)));
    let scripts = commands.iter().filter_map(|command| command.first()).map(PathBuf::from);
    let is_the_cases = |path: &PathBuf| path.starts_with(case.info.file.with_file_name("")) && path.is_file();
    sources.chain(scripts).filter(is_the_cases).collect()
}
