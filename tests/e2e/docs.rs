use crate::support::*;

#[test]
fn every_toml_example_is_a_valid_matrix() {
    let pages = glob::glob(&format!("{REPOSITORY}/docs/*.md")).unwrap().map(Result::unwrap);
    let text: String = pages
        .chain([format!("{REPOSITORY}/README.md").into()])
        .map(|page| std::fs::read_to_string(page).unwrap())
        .collect();
    let examples: Vec<_> = text.split("```toml\n").skip(1).filter_map(|block| block.split("```").next()).collect();
    assert!(examples.len() > 5);
    for example in examples {
        let files = ["main.c", "kernels.c", "heat.trace", "tests/init.c", "tests/common/suite.h"];
        let project = files.iter().fold(Project::new(&[example]), |project, name| project.file(name, ""));
        // `explain` loads a matrix that it is given, and needs neither toolchains nor cases in it.
        project.offmatrix("explain main.c -m matrix.toml").exits(0);
    }
}

#[test]
fn every_key_and_case_folder_is_documented() {
    fn keys(schema: &serde_json::Value, found: &mut Vec<String>) {
        found.extend(schema["properties"].as_object().into_iter().flat_map(|properties| properties.keys().cloned()));
        let inner = schema.as_object().into_iter().flat_map(|fields| fields.values());
        inner.chain(schema.as_array().into_iter().flatten()).for_each(|inner| keys(inner, found));
    }
    let page = |name: &str| std::fs::read_to_string(format!("{REPOSITORY}/docs/{name}.md")).unwrap();
    let reference = ["configuration", "verdicts", "reports", "clusters"].map(page).concat();
    let mut found = Vec::new();
    keys(&Project::empty().offmatrix("schema").json(), &mut found);
    assert_eq!(found.iter().find(|key| !reference.contains(*key)), None);

    for folder in glob::glob(&format!("{REPOSITORY}/cases/*/")).unwrap() {
        assert_holds(&page("cases"), &format!("(../cases/{})", folder.unwrap().file_name().unwrap().display()));
    }
}
