//! The project's own files that a program is given. They travel at their old paths, below one folder.

use std::path::{Component, Path, PathBuf};

use super::manifest::{PROJECT, ROOT};
use super::pack::Packer;
use crate::config::modules_beside;
use crate::model::{Recipe, Stdin};

impl Packer<'_> {
    /// Takes along what the program's command, variables and input name in the project.
    pub(super) fn add_project_files(&mut self, recipe: &mut Recipe, case_file: Option<&Path>) -> anyhow::Result<()> {
        if let Some(Stdin::File(path)) = &mut recipe.stdin {
            self.add_path(path)?;
            *path = format!("{ROOT}/{PROJECT}{}", path.display()).into();
        }
        let run = &mut recipe.run;
        let mut roots: Vec<PathBuf> =
            case_file.into_iter().chain([&*self.plan.matrix]).map(|file| file.with_file_name("")).collect();
        if let Some((position, name)) = &recipe.python {
            run.command[*position].clone_from(name);
            let modules = run
                .command
                .iter()
                .skip(*position)
                .map(Path::new)
                .filter(|word| word.is_absolute())
                .flat_map(modules_beside);
            for module in modules.collect::<Vec<_>>() {
                roots.push(module.with_file_name(""));
                self.add_path(&module)?;
            }
        }
        let roots: Vec<String> =
            roots.iter().map(|root| root.to_string_lossy().trim_end_matches('/').to_owned()).collect();
        for word in run.command.iter_mut().chain(run.env.values_mut()) {
            *word = self.moved(word, &roots)?;
        }
        Ok(())
    }

    fn moved(&mut self, word: &str, roots: &[String]) -> anyhow::Result<String> {
        let is_whole = |end: usize| word[end..].is_empty() || word[end..].starts_with(['/', ':', ',']);
        let mentions = roots.iter().filter(|root| !root.is_empty()).flat_map(|root| word.match_indices(root.as_str()));
        let Some((start, root)) =
            mentions.filter(|(start, root)| a_path_may_follow(&word[..*start]) && is_whole(start + root.len())).min()
        else {
            return Ok(word.to_owned());
        };
        // It may be one of a list, such as PATH.
        let separator = word[start + root.len()..].find([':', ',']).filter(|_| !Path::new(&word[start..]).exists());
        let (path, rest) = word[start..].split_at(separator.map_or(word.len() - start, |at| root.len() + at));
        self.add_path(Path::new(path))?;
        Ok(format!("{}{ROOT}/{PROJECT}{path}{}", &word[..start], self.moved(rest, roots)?))
    }

    fn add_path(&mut self, path: &Path) -> anyhow::Result<()> {
        if !self.packed_paths.insert(path.to_owned()) {
            return Ok(());
        }
        // A program may write a new file there, and `..` must lead through folders that exist.
        self.folders.extend(path.ancestors().filter(|folder| folder.is_dir()).map(mirrored));
        if path.is_file() { self.add_own(mirrored(path), path) } else { self.add_tree(&mirrored(path), path, |_| true) }
    }
}

/// After `-I`, `--file=` or `file://` it may; after `/usr` it would only go on.
fn a_path_may_follow(text: &str) -> bool {
    let last = text.rsplit(|letter: char| !letter.is_alphanumeric() && !"/._-".contains(letter)).next().unwrap_or(text);
    last.trim_matches('/').is_empty() || last.starts_with('-') && !last.contains('/')
}

fn mirrored(path: &Path) -> PathBuf {
    let mut inside = PathBuf::new();
    for part in path.components() {
        match part {
            Component::Normal(name) => inside.push(name),
            Component::ParentDir => _ = inside.pop(),
            _ => {}
        }
    }
    Path::new(PROJECT).join(inside)
}
