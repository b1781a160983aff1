//! Any other compiler. The matrix gives its names, its switches and its source of traces.

use std::sync::LazyLock;

use regex::Regex;

use super::{Dialect, Options, Toolchain};
use crate::config::ToolchainSpec;
use crate::model::{Language, Model, Rdc, TraceSource, Version, regex};

pub struct Generic;

impl Dialect for Generic {
    fn driver_names(&self) -> &'static [[&'static str; 3]] {
        &[]
    }

    fn version(&self, banner: &str) -> Option<Version> {
        static VERSION: LazyLock<Regex> = LazyLock::new(|| regex(r"[ :]([0-9]+(?:\.[0-9]+)+)"));
        VERSION.captures(banner)?[1].parse().ok()
    }

    fn to_install(&self, _: Language) -> &'static str {
        "one"
    }

    /// A toolchain that describes no model is taken to have put its switches in `flags`.
    fn supports_model(&self, toolchain: &Toolchain, model: Model) -> bool {
        let described = &toolchain.spec.model_flags;
        !model.uses_directives() || described.is_empty() || described.contains_key(&model)
    }

    fn supports_language(&self, _: Language) -> bool {
        true
    }

    fn has_rdc(&self, spec: &ToolchainSpec, languages: &[Language]) -> bool {
        spec.rdc_flags.is_some() || spec.nordc_flags.is_some() || languages.contains(&Language::Cuda)
    }

    fn offload_flags(&self, toolchain: &Toolchain, options: Options) -> Vec<String> {
        let spec = &toolchain.spec;
        let rdc = options
            .rdc
            .and_then(|rdc| if rdc == Rdc::Rdc { spec.rdc_flags.as_ref() } else { spec.nordc_flags.as_ref() });
        let flags = spec.model_flags.get(&options.model).into_iter().chain(rdc).flatten();
        flags.map(|flag| flag.replace("{arch}", toolchain.arch.as_deref().unwrap_or_default())).collect()
    }

    fn trace_source(&self) -> Option<TraceSource> {
        None
    }

    fn images_understood(&self) -> bool {
        false
    }
}
