//! What `init` writes, and the probes that `doctor` runs. All of it is inside the binary.

use std::path::PathBuf;

use include_dir::{Dir, include_dir};

use super::toolchain_table;
use crate::model::ToolchainInfo;

static LIBRARY: Dir = include_dir!("$CARGO_MANIFEST_DIR/cases");
static STARTER: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/draft/starter");
pub static PROBES: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/draft/probes");

type Files = Vec<(PathBuf, &'static [u8])>;

fn files(folder: &'static Dir, below: &str) -> Files {
    let own = folder.files().map(|file| (PathBuf::from(below).join(file.path()), file.contents()));
    own.chain(folder.dirs().flat_map(|inner| files(inner, below))).collect()
}

pub fn library_files() -> Files {
    files(&LIBRARY, "cases")
}

pub fn starter_files() -> Files {
    files(&STARTER, "cases/saxpy")
}

/// Toolchains that were not found stand in it as comments, ready for another machine.
pub fn starter_matrix(include: &str, toolchains: &[ToolchainInfo]) -> String {
    let mut text = format!(
        "# `offmatrix run` builds every case with every toolchain, in each way that the case's axes ask for.\n\
        include = [\"{include}\"]\n\n\
        [run]\ntimeout = \"60s\"   # for each program\ngpu_slots = 1     # programs at once on each GPU\n"
    );
    for toolchain in toolchains.iter().filter(|toolchain| toolchain.missing.is_none()) {
        text += &format!(
            "\n# Found: {}\n{}",
            toolchain.summary(),
            toolchain_table(&toolchain.name, toolchain.family, toolchain.target)
        );
    }
    for toolchain in toolchains {
        if let Some(missing) = &toolchain.missing {
            let table = toolchain_table(&toolchain.name, toolchain.family, toolchain.target);
            text += &format!("\n# {}\n{}", missing.replace('\n', " "), textwrap::indent(&table, "# "));
        }
    }
    text
}
