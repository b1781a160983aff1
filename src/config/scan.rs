//! What a source file's text shows, without preprocessing it.

use std::path::Path;
use std::sync::LazyLock;

use regex::RegexSet;

use crate::model::{Language, Model};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Scan {
    pub openacc: bool,
    pub openmp: bool,
    /// A compute construct, as opposed to data directives alone.
    pub directive_kernels: bool,
    pub cuda: bool,
    pub cuda_kernels: bool,
    pub entry_point: bool,
}

const DIRECTIVE: &str = r#"(?im-u)^[ \t]*(?:#[ \t]*pragma[ \t]+|[!c*]\$)"#;

static SIGNS: LazyLock<RegexSet> = LazyLock::new(|| {
    RegexSet::new([
        format!(r"{DIRECTIVE}acc\b"),
        format!(r"{DIRECTIVE}omp[ \t]+(?:(?:begin[ \t]+)?declare[ \t]+)?target\b"),
        format!(r"{DIRECTIVE}acc[ \t]+(?:parallel|kernels|serial)\b"),
        format!(r"{DIRECTIVE}omp[ \t]+target[ \t]*(?:\r?$|(?:teams|parallel|simd|loop|map|device|if|nowait|depend|private|firstprivate|is_device_ptr|has_device_addr|defaultmap|thread_limit)\b)"),
        r"(?im-u)\b__global__\b|attributes[ \t]*\([ \t]*global|^[ \t]*!\$cuf[ \t]+kernel".to_owned(),
        r"(?im-u)^[ \t]*program[ \t]+\w|^[ \t]*end[ \t]*program\b".to_owned(),
        r"(?m-u)^(?:int[ \t]+|auto[ \t]+|void[ \t]+)?main[ \t]*\(|\bint[ \t]+main[ \t]*\(".to_owned(),
    ])
    .expect("the built-in regular expressions are valid")
});

impl Scan {
    /// An unreadable file shows nothing; its compiler will say what is wrong with it.
    pub fn of_file(path: &Path, language: Language) -> Self {
        Self::of_text(&String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()), language)
    }

    pub fn of_text(text: &str, language: Language) -> Self {
        let found = SIGNS.matches(text);
        Self {
            openacc: found.matched(0),
            openmp: found.matched(1),
            directive_kernels: found.matched(2) || found.matched(3),
            cuda: language.is_cuda(),
            cuda_kernels: language.is_cuda() && found.matched(4),
            entry_point: language == Language::Python || found.matched(if language.is_fortran() { 5 } else { 6 }),
        }
    }

    pub fn and(self, other: Self) -> Self {
        Self {
            openacc: self.openacc || other.openacc,
            openmp: self.openmp || other.openmp,
            directive_kernels: self.directive_kernels || other.directive_kernels,
            cuda: self.cuda || other.cuda,
            cuda_kernels: self.cuda_kernels || other.cuda_kernels,
            entry_point: self.entry_point || other.entry_point,
        }
    }

    /// The model, if the text leaves no doubt.
    pub fn model(self) -> Option<Model> {
        match (self.openacc, self.openmp) {
            (true, false) => Some(Model::Openacc),
            (false, true) => Some(Model::Openmp),
            (false, false) if self.cuda => Some(Model::Cuda),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_compute_constructs_from_data_directives() {
        for (text, language, model, kernels) in [
            ("#pragma acc parallel loop\n", Language::C, Some(Model::Openacc), true),
            ("  # pragma acc data copy(x)\n", Language::C, Some(Model::Openacc), false),
            ("#pragma omp target\r\n", Language::Cxx, Some(Model::Openmp), true),
            ("#pragma omp target enter data map(to: x)\n", Language::C, Some(Model::Openmp), false),
            ("  !$OMP TARGET TEAMS\n", Language::Fortran, Some(Model::Openmp), true),
            ("#pragma omp parallel for\n// #pragma acc kernels\n", Language::C, None, false),
            ("__global__ void k() {}\n", Language::Cuda, Some(Model::Cuda), false),
        ] {
            let scan = Scan::of_text(text, language);
            assert_eq!((scan.model(), scan.directive_kernels), (model, kernels), "{text}");
        }
    }
}
