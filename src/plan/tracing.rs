//! Which source of evidence a cell uses.

use super::recipe::Builder;
use crate::model::{Env, Language, Step, StepKind, Target, TraceSource, Tracing};
use crate::toolchain::words;
use crate::trace;

pub const PROBE_SOURCE: &str = include_str!("cupti_probe.c");
const NO_CUPTI: &str = "CUPTI was not found; install it beside nvcc, or set `cupti` to the path of libcupti.so";

pub fn choose(builder: &mut Builder) -> (Tracing, Env) {
    let toolchain = builder.toolchain;
    let target = toolchain.spec.target;
    let unavailable = |reason: &str| (Tracing::Unavailable(reason.to_owned()), Env::new());
    if target == Target::Host && toolchain.spec.trace.is_none() {
        return unavailable("the target is the host");
    }

    // A directive runtime sees no CUDA kernel, and libgomp sees no transfer; the others have names, which CUPTI lacks.
    let own = toolchain.dialect().trace_source().filter(|_| builder.options.model.uses_directives());
    let wants_cupti = builder.options.has_cuda || matches!(own, None | Some(TraceSource::Libgomp));
    let best = if wants_cupti && toolchain.cupti.is_some() { Some(TraceSource::Cupti) } else { own };
    match toolchain.spec.trace.or(best) {
        Some(TraceSource::Cupti) => {
            cupti(builder).map_or_else(|reason| unavailable(&reason), |tracing| (tracing, Env::new()))
        }
        Some(TraceSource::None) => unavailable("the toolchain sets trace = \"none\""),
        Some(source) => (Tracing::Runtime(source), trace::switches(source, target)),
        None if target == Target::Nvidia => unavailable(NO_CUPTI),
        None => unavailable("the toolchain has no trace for this case; set `trace`"),
    }
}

pub fn probe_command(compiler: &str) -> Vec<String> {
    words([compiler, "-O1", "-shared", "-fPIC", "cupti_probe.c", "-o", "cupti_probe.so", "-ldl"])
}

fn cupti(builder: &mut Builder) -> Result<Tracing, String> {
    let library = builder.toolchain.cupti.clone().ok_or(NO_CUPTI)?;
    let command = probe_command(builder.toolchain.tools.host_compiler(Language::C)?);
    let step = Step {
        files: [("cupti_probe.c".to_owned(), PROBE_SOURCE.to_owned())].into(),
        ..builder.step(StepKind::Helper, command, Vec::new(), Some("cupti_probe.so"))
    };
    Ok(Tracing::Cupti { probe: builder.add_aside(step), library })
}
