//! Annotations for GitHub Actions, as workflow commands.

use std::path::Path;

use super::digest::Digest;
use super::text::inert;

/// GitHub shows no more errors than this for one step.
const LIMIT: usize = 10;

fn escaped(text: &str) -> String {
    inert(text).replace('%', "%25").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    escaped(text).replace(':', "%3A").replace(',', "%2C")
}

/// `workspace` is the root of the checkout, to which file names must be relative.
pub fn annotations(digest: &Digest, workspace: &Path) -> String {
    let problems = digest.run.problems.iter().map(|problem| format!("::error title=offmatrix::{}\n", escaped(problem)));
    let findings = digest.unexpected.iter().map(|finding| {
        let first = finding.first();
        let file = digest.run.case(&first.case).and_then(|case| case.file.strip_prefix(workspace).ok());
        let file = file.map(|file| format!("file={},", property(&file.to_string_lossy())));
        let title = property(&format!("{} {}", first.case, finding.verdict()));
        let cure = first.diagnoses.first().map(|found| format!("\n{} {}", found.cause, found.cure));
        let message = format!("{}\n{}: {}{}", first.id, first.outcome(), first.message, cure.unwrap_or_default());
        format!("::error {}title={title}::{}\n", file.unwrap_or_default(), escaped(&message))
    });
    problems.chain(findings).take(LIMIT).collect()
}
