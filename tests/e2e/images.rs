use serde_json::json;

use crate::support::*;

fn images(cells: &Cells, id: &str) -> serde_json::Value {
    cells.get(id)["binaries"][0]["images"].clone()
}

#[test]
fn gccs_images_are_listed_with_their_architectures() {
    need!(GccNvptx, GccAmdgcn);
    let amd = "[toolchains.amd]\nfamily = 'gcc'\ntarget = 'amd'\narch = 'gfx900'";
    let cells = Project::scaling(&format!("{NVIDIA}arch = 'sm_75'\n{amd}"), "openmp", "").run("", 0);
    assert_eq!(images(&cells, "a/nvidia"), json!([{ "format": "gcc_ptx", "target": "nvidia", "arch": "sm_75" }]));
    assert_eq!(images(&cells, "a/amd"), json!([{ "format": "gcc_gcn", "target": "amd", "arch": "gfx900" }]));
}

#[test]
fn llvms_and_cudas_images_are_listed_with_their_architectures() {
    need!(Clang, Nvcc);
    let nvcc = "[toolchains.nvcc]\nfamily = 'nvcc'\ntarget = 'nvidia'\narch = 'sm_86'";
    let project = Project::scaling(&format!("{CPU}{nvcc}"), "openmp", "[cases.k]\nmain = 'k.cu'");
    let cells = project.file("k.cu", "__global__ void k() {}\nint main() { k<<<1, 1>>>(); }").run("", 0);
    assert_eq!(images(&cells, "a/cpu")[0]["target"], "cpu");
    let image = |format| json!({ "format": format, "target": "nvidia", "arch": "sm_86" });
    assert_eq!(images(&cells, "k/nvcc"), json!([image("cuda_ptx"), image("cuda_cubin")]));
}

#[test]
fn a_missing_image_fails_at_link_without_a_gpu() {
    need!(GccNvptx);
    for flags in ["link_flags = '-fno-lto'", "flags = '-fno-openacc'", "flags = '-foffload=disable'"] {
        Project::scaling(NVIDIA, "openacc", flags).run("", 1).has(
            "a/nvidia",
            "fail link",
            "no device image for the NVIDIA GPU",
        );
    }
}

#[test]
fn one_librarys_image_does_not_cover_for_another() {
    need!(GccNvptx);
    let rest = "library = 'lib.c'\naxes.link = 'shared'\nmain_link_flags = '-fno-lto'";
    let project = Project::scaling(NVIDIA, "openacc", rest).file("lib.c", "void f(void) {\n#pragma acc parallel\n;\n}");
    project.run("", 1).has("a/nvidia/link=shared", "fail link", "main has kernels but no device image");
}

#[test]
fn a_format_that_is_not_understood_is_unknown_and_no_failure() {
    need!(GccNvptx);
    let foreign = r#"__attribute__((used, section(".hip_fatbin"))) static const char image[] = "?";"#;
    let project =
        Project::scaling(NVIDIA, "openacc", "link_flags = '-fno-lto'").file("a.c", format!("{SCALE}{foreign}"));
    let cells = project.run("", 0);
    assert_eq!(images(cells.has("a/nvidia", "built", ""), "a/nvidia")[0]["format"], "unknown");
}
