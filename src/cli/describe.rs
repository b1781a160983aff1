//! `schema`, `completions` and `man`: what editors, shells and man(1) need to know about offmatrix.

use clap::CommandFactory;

use super::output::{print_exactly, print_json};
use super::{Cli, Outcome, Status, harness_fault};

/// Print completions for a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  offmatrix completions bash > ~/.local/share/bash-completion/completions/offmatrix")]
pub struct Completions {
    shell: clap_complete::Shell,
}

pub fn schema() -> Outcome {
    print_json(&crate::config::schema())?;
    Ok(Status::AsExpected)
}

pub fn completions(args: &Completions) -> Outcome {
    let mut script = Vec::new();
    // clap would complete the hidden commands too.
    let all = Cli::command();
    let public = all.get_subcommands().filter(|each| !each.is_hide_set()).cloned();
    let mut command = clap::Command::new("offmatrix").version(env!("CARGO_PKG_VERSION")).subcommands(public);
    clap_complete::generate(args.shell, &mut command, "offmatrix", &mut script);
    print_exactly(&String::from_utf8_lossy(&script))?;
    Ok(Status::AsExpected)
}

/// One page with a section for each command.
pub fn man() -> Outcome {
    let mut command = Cli::command().disable_help_subcommand(true);
    command.build();
    let mut page = Vec::new();
    let top = clap_mangen::Man::new(command.clone());
    let sections = [
        clap_mangen::Man::render_title,
        clap_mangen::Man::render_name_section,
        clap_mangen::Man::render_synopsis_section,
    ];
    sections.iter().try_for_each(|render| render(&top, &mut page)).map_err(harness_fault)?;
    let mut page = String::from_utf8_lossy(&page).into_owned();
    let title = |command: &clap::Command| format!("offmatrix {}", command.get_name());
    let parts = [("Description".to_owned(), command.clone())]
        .into_iter()
        .chain(command.get_subcommands().filter(|each| !each.is_hide_set()).map(|each| (title(each), each.clone())));
    for (title, part) in parts {
        let help = part
            .term_width(72)
            .render_help()
            .to_string()
            .replace('\\', "\\e")
            .replace('-', "\\-")
            .replace('\n', "\n\\&");
        page += &format!(".SH \"{}\"\n.nf\n{help}\n.fi\n", title.to_uppercase());
    }
    print_exactly(&page)?;
    Ok(Status::AsExpected)
}
