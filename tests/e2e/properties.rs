//! Seeded random matrices, selectors and outputs, each against a plain model of what is right.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use crate::reports::enlarged;
use crate::support::*;

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 50, ..Config::default() }
}

/// How many cases and toolchains there are, and how many values each axis has.
#[derive(Clone, Debug)]
struct Shape(Vec<usize>);

/// For each of a shape's dimensions that it names, the values that it takes.
type Selector = Vec<Option<BTreeSet<usize>>>;

const KEYS: [&str; 5] = ["case", "toolchain", "x", "y", "z"];

fn shapes() -> impl Strategy<Value = Shape> {
    prop::collection::vec(1..4_usize, 2..=5).prop_map(Shape)
}

fn selectors(shape: &Shape) -> impl Strategy<Value = Vec<Selector>> + use<> {
    let dimensions: Vec<_> =
        shape.0.iter().map(|size| prop::option::of(prop::collection::btree_set(0..*size, 1..=*size))).collect();
    prop::collection::vec(
        dimensions.prop_filter("it names a key", |selector| selector.iter().any(Option::is_some)),
        0..3,
    )
}

fn spelt(selector: &Selector, condition: impl Fn(&str, Vec<String>) -> String) -> String {
    let named = KEYS.iter().zip(selector).filter_map(|(key, values)| Some((key, values.as_ref()?)));
    named
        .map(|(key, values)| condition(key, values.iter().map(|n| format!("v{n}")).collect()))
        .collect::<Vec<_>>()
        .join(",")
}

fn any_selects(selectors: &[Selector], cell: &[usize]) -> bool {
    selectors.iter().any(|selector| {
        selector.iter().zip(cell).all(|(values, value)| values.as_ref().is_none_or(|values| values.contains(value)))
    })
}

impl Shape {
    /// The values of `x` change the build, and those of the other axes only the arguments.
    fn project(&self, exclude: &[Selector]) -> Project {
        let tables = exclude
            .iter()
            .map(|selector| format!("{{ {} }}", spelt(selector, |key, values| format!("{key} = {values:?}"))));
        let mut lines = vec![format!("exclude = [{}]", tables.collect::<Vec<_>>().join(", "))];
        let project = Project::empty();
        // In reverse, because an id must not depend on the order in which the axes are written.
        for (key, size) in KEYS.iter().zip(&self.0).rev() {
            lines.extend((0..*size).map(|n| match *key {
                "case" => format!("cases.v{n} = {{ model = 'none', main = 'v{n}.c' }}"),
                "toolchain" => format!("toolchains.v{n} = {{ family = 'gcc', target = 'host', cc = 'absent-{n}' }}"),
                "x" => format!("axes.x.v{n}.flags = '-DX={n}'"),
                axis => format!("axes.{axis}.v{n}.args = {n}"),
            }));
        }
        (0..self.0[0]).for_each(|n| project.write(&format!("v{n}.c"), ""));
        project.file("matrix.toml", lines.join("\n"))
    }

    fn cells(&self) -> Vec<Vec<usize>> {
        let extend = |cells: Vec<Vec<usize>>, size: &usize| {
            cells.iter().flat_map(|cell| (0..*size).map(|n| [&cell[..], &[n]].concat())).collect()
        };
        self.0.iter().fold(vec![Vec::new()], extend)
    }
}

fn id(cell: &[usize]) -> String {
    let axes: Vec<_> = KEYS.iter().zip(cell).skip(2).map(|(axis, n)| format!("{axis}=v{n}")).collect();
    format!("v{}/v{}/{}", cell[0], cell[1], axes.join(",")).trim_end_matches('/').to_owned()
}

/// Sorted, and with any repeats.
fn listed(project: &Project, args: &str) -> Vec<String> {
    let ran = project.offmatrix(&format!("list {args}"));
    assert!(ran.status == Some(0) || ran.stderr.contains("no cell is selected"), "{}", ran.stderr);
    let mut ids: Vec<String> = ran.stdout.lines().map(String::from).collect();
    ids.sort();
    ids
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn a_matrix_expands_to_each_combination_once_less_what_its_selectors_leave_out(
        (shape, exclude, only, skip) in shapes().prop_flat_map(|shape| (Just(shape.clone()), selectors(&shape), selectors(&shape), selectors(&shape))),
    ) {
        let project = shape.project(&exclude);
        let mut cells = shape.cells();
        cells.retain(|cell| !any_selects(&exclude, cell));
        prop_assert_eq!(listed(&project, ""), cells.iter().map(|cell| id(cell)).collect::<Vec<_>>());

        let options = only.iter().map(|selector| ("only", selector)).chain(skip.iter().map(|selector| ("skip", selector)));
        let args = options.map(|(option, selector)| format!("--{option} {} ", spelt(selector, |key, values| format!("{key}={}", values.join(",")))));
        cells.retain(|cell| (only.is_empty() || any_selects(&only, cell)) && !any_selects(&skip, cell));
        prop_assert_eq!(listed(&project, &args.collect::<String>()), cells.iter().map(|cell| id(cell)).collect::<Vec<_>>());
    }

    #[test]
    fn shards_hold_each_cell_once_and_part_no_build(shape in shapes(), count in 1..5_usize) {
        let project = shape.project(&[]);
        let shards: Vec<_> = (1..=count).map(|index| listed(&project, &format!("--shard {index}/{count}"))).collect();
        let mut all = shards.concat();
        all.sort();
        prop_assert_eq!(all, listed(&project, ""));
        let home = |cell: &[usize]| shards.iter().position(|shard| shard.contains(&id(cell)));
        for cell in shape.cells() {
            let first_of_its_build: Vec<_> = cell.iter().enumerate().map(|(at, n)| if at < 3 { *n } else { 0 }).collect();
            prop_assert_eq!(home(&cell), home(&first_of_its_build));
        }
    }
}

#[test]
fn reports_stay_valid_whatever_their_text_and_verdicts() {
    let project = Project::running("puts(\"x\");", "expect.stdout = 'y'");
    project.run("", 1);
    let markup = prop::sample::select(vec![
        "</script>",
        "<img>",
        "]]>",
        "```",
        "\n",
        "\r",
        "\0",
        "\x1b[2J",
        "\u{ffff}",
        "|",
        "&",
        "\u{202e}",
    ]);
    let piece = prop_oneof![markup.prop_map(String::from), any::<char>().prop_map(String::from)];
    let text = prop::collection::vec(piece, 0..12).prop_map(|pieces| pieces.concat());
    let verdict =
        prop::sample::select(vec!["pass", "flaky", "xfail", "built", "skipped", "fail", "timeout", "xpass", "error"]);
    proptest!(seeded(40), |(cells in prop::collection::vec((verdict, text), 1..12))| {
        enlarged(&project, cells.len(), |n, cell| {
            let (verdict, text) = (json!(cells[n].0), json!(cells[n].1));
            (cell["verdict"], cell["message"], cell["mismatches"][0]["diff"]) = (verdict, text.clone(), text.clone());
            (cell["steps"][2]["stdout"]["text"], cell["steps"][2]["exit"]) = (text, json!({ "code": 1 }));
        });
        let [markdown, html, junit] = ["report.md", "report.html", "junit.xml"].map(|name| project.read(&format!("large/{name}")));
        let is_inert = [&markdown, &html, &junit].iter().all(|text| !text.contains(['\0', '\x1b', '\r', '\u{ffff}', '\u{202e}']));
        prop_assert!(is_inert);

        let document = roxmltree::Document::parse(&junit).unwrap();
        let is_marked = |case: &roxmltree::Node| case.children().any(|mark| ["skipped", "failure", "error"].contains(&mark.tag_name().name()));
        let passed = document.descendants().filter(|node| node.has_tag_name("testcase") && !is_marked(node)).count();
        prop_assert_eq!(passed, cells.iter().filter(|(verdict, _)| ["pass", "flaky"].contains(verdict)).count());

        prop_assert!(!html.contains("<img") && html.matches("</script>").count() == html.matches("<script").count());
        let mut fence: Option<&str> = None;
        for line in markdown.lines() {
            match fence {
                Some(opening) => fence = fence.filter(|_| !line.trim_start().starts_with(opening)),
                None if line.starts_with("```") => fence = Some(line.trim_end_matches(char::is_alphabetic)),
                None => prop_assert!(!line.contains("<img") && !line.contains("</script"), "{line}"),
            }
        }
        prop_assert_eq!(fence, None);
    });
}
