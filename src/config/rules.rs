//! Selectors, and the rules that hang on them: `exclude`, `adjust` and `known`.

use std::collections::{BTreeMap, BTreeSet};

use strum::VariantNames;

use super::format::{AdjustTable, KnownTable, Strict};
use super::lower::Lowering;
use super::problem::{Place, Problems};
use super::shapes::{At, SelectorTable};
use super::{Adjust, KnownRule, Matrix, Rules};
use crate::model::{
    BuiltinAxis, CaseInfo, Condition, Evidence, Family, Glob, Key, Known, Language, Model, Plan, Selector, Target,
    case_names, suggestion,
};

/// One value of one key of a selector, to be checked once all files have defined their names.
pub struct Mention {
    key: (String, Place),
    value: (String, Place),
}

fn condition(key: &str, values: &[&str]) -> Result<Condition, String> {
    fn parsed<T: std::str::FromStr>(values: &[&str]) -> Result<Vec<T>, T::Err> {
        values.iter().map(|value| value.parse()).collect()
    }
    Ok(match key.parse() {
        Ok(Key::Version) => Condition::Version(parsed(values)?),
        Ok(key) => Condition::Property(key, parsed(values)?),
        Err(_) => Condition::Axis(key.to_owned(), parsed(values)?),
    })
}

/// Each key that a selector may use, with its values.
pub struct Vocabulary(BTreeMap<String, BTreeSet<String>>);

impl Vocabulary {
    fn built_in() -> Self {
        let mut vocabulary = Self(Key::VARIANTS.iter().map(|key| ((*key).to_owned(), BTreeSet::new())).collect());
        let fixed = [
            ("family", Family::VARIANTS),
            ("target", Target::VARIANTS),
            ("model", Model::VARIANTS),
            ("language", Language::VARIANTS),
        ];
        let axes = <BuiltinAxis as strum::VariantArray>::VARIANTS.iter();
        for (key, values) in fixed.into_iter().chain(axes.map(|axis| (axis.name(), axis.values()))) {
            values.iter().for_each(|value| vocabulary.add(key, value));
        }
        vocabulary
    }

    fn of<'a>(
        toolchains: impl Iterator<Item = &'a String>,
        cases: impl Iterator<Item = &'a CaseInfo>,
        values: impl Iterator<Item = (&'a String, &'a String)>,
    ) -> Self {
        let mut vocabulary = Self::built_in();
        toolchains.for_each(|name| vocabulary.add("toolchain", name));
        for case in cases {
            case_names(&case.name).for_each(|name| vocabulary.add("case", name));
            case.tags.iter().for_each(|tag| vocabulary.add("tag", tag));
        }
        values.for_each(|(axis, value)| vocabulary.add(axis, value));
        vocabulary
    }

    pub fn of_matrix(matrix: &Matrix) -> Self {
        let axes = matrix.axes.iter().chain(matrix.cases.iter().flat_map(|case| &case.axes));
        let values = axes.flat_map(|(name, axis)| axis.keys().map(move |value| (name, value)));
        Self::of(matrix.toolchains.iter().map(|spec| &spec.name), matrix.cases.iter().map(|case| &case.info), values)
    }

    pub fn of_plan(plan: &Plan) -> Self {
        let values = plan.cells.iter().flat_map(|cell| &cell.axes);
        Self::of(plan.toolchains.iter().map(|info| &info.name), plan.cases.iter(), values)
    }

    fn add(&mut self, key: &str, value: &str) {
        self.0.entry(key.to_owned()).or_default().insert(value.to_owned());
    }

    fn check_key(&self, key: &str) -> Result<(), (String, String)> {
        match self.0.contains_key(key) {
            true => Ok(()),
            false => Err((format!("selectors have no key `{key}`"), suggestion(key, self.0.keys()))),
        }
    }

    fn check_value(&self, key: &str, value: &str) -> Result<(), (String, String)> {
        let (Some(valid), Ok(glob)) = (self.0.get(key), value.parse::<Glob>()) else { return Ok(()) };
        match key == "version" || valid.contains(value) || valid.iter().any(|name| glob.is_match(name)) {
            true => Ok(()),
            false => Err((format!("no {key} matches `{value}`"), suggestion(value, valid))),
        }
    }
}

pub fn check_mentions<'a>(
    mentions: &[Mention],
    defined: impl Iterator<Item = &'a (&'static str, String)>,
    problems: &mut Problems,
) {
    let mut vocabulary = Vocabulary::built_in();
    for (kind, name) in defined.filter(|(kind, _)| *kind != "axis") {
        let (key, value) = name.split_once('=').filter(|_| *kind == "value").unwrap_or((kind, name));
        vocabulary.add(key, value);
    }
    for Mention { key, value } in mentions {
        let checks = [(vocabulary.check_key(&key.0), &key.1), (vocabulary.check_value(&key.0, &value.0), &value.1)];
        for (result, place) in checks {
            if let Err((what, remedy)) = result {
                problems.add(place.clone(), what, remedy);
            }
        }
    }
}

/// Parses the command line's form: `link=shared,static,family=gcc`.
pub fn parse_filter(text: &str, vocabulary: &Vocabulary) -> Result<Selector, String> {
    let mut depth = 0_i32;
    let pieces = text.split(|c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == ',' && depth <= 0
    });
    let mut entries: Vec<(&str, Vec<&str>)> = Vec::new();
    for piece in pieces.map(str::trim) {
        let key_length = piece.find(['=', '<', '>', '!']).unwrap_or(0);
        let (key, rest) = piece.split_at(key_length);
        match entries.last_mut() {
            _ if !key.is_empty() => entries.push((key.trim(), vec![rest.strip_prefix('=').unwrap_or(rest).trim()])),
            // `version=>=12,<14` is one range, as it is in a matrix.
            Some(("version", _)) if piece.starts_with(['<', '>', '!']) => entries.push(("version", vec![piece])),
            Some((_, values)) => values.push(piece),
            None => return Err(format!("`{text}` is not a selector; write KEY=VALUE, such as link=shared,family=gcc")),
        }
    }

    let lower = |(key, values): &(&str, Vec<&str>)| {
        let checked = vocabulary.check_key(key);
        let checked = checked.and_then(|()| values.iter().try_for_each(|value| vocabulary.check_value(key, value)));
        checked.map_err(|(what, remedy)| format!("{what}; {remedy}"))?;
        condition(key, values)
    };
    entries.iter().map(lower).collect::<Result<_, _>>().map(Selector)
}

impl Lowering<'_> {
    pub fn selector(&mut self, table: &SelectorTable) -> Selector {
        let mut conditions = Vec::new();
        for (key, values) in table {
            if values.is_empty() {
                self.reject(key, format!("`{}` lists no value, so it selects nothing", **key), "name a value");
            }
            for value in values {
                let (key, value) = ((key.to_string(), self.place(key)), (value.0.clone(), self.place(value)));
                self.mentions.push(Mention { key, value });
            }
            let texts: Vec<&str> = values.iter().map(|value| value.0.as_str()).collect();
            match condition(key, &texts) {
                Ok(condition) => conditions.push(condition),
                Err(what) => self.reject(key, what, "a value is a glob, or for `version` a range"),
            }
        }
        Selector(conditions)
    }

    pub fn rules(
        &mut self,
        exclude: &[At<SelectorTable>],
        adjust: &[AdjustTable],
        known: &[At<KnownTable>],
        rules: &mut Rules,
    ) {
        for table in exclude {
            if table.is_empty() && !self.problems.any_within(self.document, table.span()) {
                self.reject(table, "an empty selector would exclude every cell", "name at least one key");
            }
            rules.exclude.push(self.selector(table));
        }
        for table in adjust {
            if let Some(same_as) = table.expect.as_ref().and_then(|expect| expect.same_as.as_ref()) {
                self.reject(same_as, "`adjust` cannot change `same_as`", "set it in the case's own `expect`");
            }
            rules.adjust.push(Adjust {
                when: self.selector(&table.when),
                settings: self.settings(&table.settings),
                expect: table.expect.as_ref().map(|expect| self.expect(expect, None)),
            });
        }
        rules.known.extend(known.iter().filter_map(|table| self.known(table)));
    }

    fn known(&mut self, table: &At<KnownTable>) -> Option<KnownRule> {
        let when = self.selector(&table.when);
        let (stage, matches, reason) = (table.stage?, table.matches.as_ref()?, table.reason.as_ref()?);
        if matches.to_string().is_empty() {
            self.reject(matches, "an empty pattern would accept any failure", "quote part of the failure's message");
        }
        if reason.0.trim().is_empty() {
            self.reject(reason, "the reason is empty", "say why the cell fails");
        }
        let known = Known {
            stage,
            matches: (**matches).clone(),
            reason: reason.0.split_whitespace().collect::<Vec<_>>().join(" "),
            strict: !matches!(table.strict, Some(Strict::Always(false))),
            evidence: table.evidence.unwrap_or(Evidence::Measured),
            origin: self.place(table).to_string(),
        };
        let strict_versions = match &table.strict {
            Some(Strict::For(versions)) => Some(versions.clone()),
            _ => None,
        };
        Some(KnownRule { when, known, strict_versions })
    }
}
