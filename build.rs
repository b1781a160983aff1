//! Builds the library that watches what compilers read; see `src/cache/watch.rs`.

use std::path::PathBuf;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    const SOURCE: &str = "src/cache/watcher.c";
    // The folders are embedded whole, so a new file in them must trigger a build too.
    for path in [SOURCE, "cases", "src/draft"] {
        println!("cargo::rerun-if-changed={path}");
    }
    let library = PathBuf::from(std::env::var("OUT_DIR")?).join("watcher.so");
    let mut compiler = cc::Build::new().opt_level(1).debug(false).try_get_compiler()?.to_command();
    let status = compiler.args(["-shared", "-fPIC", "-s", SOURCE, "-ldl", "-o"]).arg(library).status()?;
    if status.success() { Ok(()) } else { Err(format!("cannot compile {SOURCE}: {status}").into()) }
}
