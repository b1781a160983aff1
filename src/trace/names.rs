//! The names that programmers wrote, recovered from the symbols that compilers made of them.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::regex;

/// Each compiler's name for a kernel that it outlined from a directive; the group is the function.
static OUTLINED: LazyLock<[Regex; 5]> = LazyLock::new(|| {
    [
        r"^(.+?)[$.]_omp_fn[$.][0-9]+",
        r"^__omp_offloading_[0-9a-f]+_[0-9a-f]+_(.+)_l[0-9]+",
        r"^nvkernel_(.+)_F[0-9]+L[0-9]+",
        r"^(.+)_[0-9]+_gpu(?:__red)?$",
        r"^(.+)\$ck_L[0-9]+",
    ]
    .map(regex)
});

pub fn is_directive_kernel(symbol: &str) -> bool {
    OUTLINED.iter().any(|shape| shape.is_match(symbol))
}

const RUNTIME_OPENINGS: [&str; 5] = ["nvptx$device$", "amdgcn.device.", "__do_global_", "_init_array", "_fini_array"];

/// Kernels that run constructors as an image is loaded. They prove nothing about the program's own.
pub fn is_runtime_kernel(symbol: &str) -> bool {
    RUNTIME_OPENINGS.iter().any(|opening| symbol.starts_with(opening))
        || symbol.starts_with("__omp_offloading_") && (symbol.ends_with("_ctor") || symbol.ends_with("_dtor"))
}

/// For `grep -E`: a line that names such a kernel.
pub fn runtime_kernel_sign() -> String {
    format!("(kernel |name=)({}|__omp_offloading_[^ ]*_[cd]tor( |$))", RUNTIME_OPENINGS.map(regex::escape).join("|"))
}

/// Transfers that a runtime makes for itself, whose number changes between releases.
pub fn is_bookkeeping(symbol: &str) -> bool {
    ["descriptor", ".attach.", ".detach.", "KernelLaunchEnv"].contains(&symbol)
        || symbol.contains("$sd")
        || symbol.contains("$p")
}

pub fn kernel_name(symbol: &str) -> String {
    let outlined = OUTLINED.iter().find_map(|shape| shape.captures(symbol)?.get(1));
    let function = outlined.map_or(symbol, |function| function.as_str());
    if let Some(name) = demangled(function) {
        return name;
    }
    // Fortran's decorations: a module's prefix, and underscores at the end.
    match function.rsplit_once("_MOD_").map_or(function, |(_, name)| name).trim_end_matches('_') {
        "MAIN" => "main".to_owned(),
        name => name.to_owned(),
    }
}

/// `y` for `y[0:n]` and `y(:,:)`.
pub fn variable_name(symbol: &str) -> String {
    let mut name = symbol;
    while let Some(open) = name.strip_suffix([']', ')']).and_then(opening_bracket).filter(|open| *open > 0) {
        name = &name[..open];
    }
    demangled(name).unwrap_or_else(|| name.to_owned())
}

/// The bracket that one more closing bracket after the text would close.
fn opening_bracket(text: &str) -> Option<usize> {
    let mut depth = 1;
    text.rfind(|c| {
        depth += i32::from(matches!(c, ']' | ')')) - i32::from(matches!(c, '[' | '('));
        depth == 0
    })
}

fn demangled(symbol: &str) -> Option<String> {
    let symbol = cpp_demangle::Symbol::new(Some(symbol).filter(|symbol| symbol.starts_with("_Z"))?).ok()?;
    symbol.demangle_with_options(&cpp_demangle::DemangleOptions::new().no_params().no_return_type()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_compiler_gives_the_same_kernel_name() {
        for symbol in [
            "scale$_omp_fn$0",
            "scale._omp_fn.2",
            "__vectors_MOD_scale$_omp_fn$0",
            "_Z5scalePd$_omp_fn$1",
            "__omp_offloading_fe00_98c010_scale_l6",
            "__omp_offloading_1_2__Z5scalePd_l30_cce$noloop$form",
            "nvkernel_scale__F1L27_2_",
            "scale_18_gpu",
            "scale_$ck_L32_1",
        ] {
            assert_eq!(kernel_name(symbol), "scale", "{symbol}");
            assert!(is_directive_kernel(symbol), "{symbol}");
        }
        assert_eq!(kernel_name("_Z5scalePd"), "scale");
        assert!(!is_directive_kernel("_Z5scalePd"));
    }

    #[test]
    fn variables_lose_their_bounds_only() {
        for (symbol, name) in
            [("y[0:n]", "y"), ("a[:][:]", "a"), ("u(1:size(v))", "u"), ("s[i].x[:n]", "s[i].x"), ("(*p)", "(*p)")]
        {
            assert_eq!(variable_name(symbol), name);
        }
    }
}
