//! Checks parsed TOML against the schema. What is wrong is reported and removed, and what is merely
//! informal (one string for a list, a number for a time, another letter case) is put right.

use std::ops::Range;
use std::sync::Arc;

use serde_json::Value as Schema;
use toml::Spanned;
use toml::de::{DeArray, DeTable, DeValue};

use super::problem::{Document, Place, Problems};
use super::shapes::{Size, Time};
use crate::model::{CountRange, EventPattern, Glob, Pattern, VersionRange, suggestion};

pub struct Conformer<'a> {
    pub document: &'a Arc<Document>,
    pub problems: &'a mut Problems,
}

type Value<'i> = Spanned<DeValue<'i>>;

impl Conformer<'_> {
    pub fn table<'i>(&mut self, table: DeTable<'i>, schema: &Schema, owner: &Spanned<&str>) -> DeTable<'i> {
        let properties = schema["properties"].as_object();
        for required in schema["required"].as_array().into_iter().flatten().filter_map(Schema::as_str) {
            if !table.keys().any(|key| key.get_ref() == required) {
                let allowed = choices(&schema["properties"][required]).join(", ");
                let hint = if allowed.is_empty() { allowed } else { format!(", one of: {allowed}") };
                let what = format!("`{}` lacks the key `{required}`", owner.get_ref());
                self.reject::<()>(owner.span(), what, format!("add `{required}`{hint}"));
            }
        }

        let mut kept = DeTable::new();
        for (key, value) in table {
            let name = Spanned::new(key.span(), key.get_ref().as_ref());
            let value_schema = match properties {
                Some(properties) => properties.get(*name.get_ref()).or_else(|| {
                    let what = format!("unknown key `{}` in `{}`", name.get_ref(), owner.get_ref());
                    self.reject(key.span(), what, suggestion(name.get_ref(), properties.keys()))
                }),
                None => self.check_format(&name, &schema["propertyNames"]).map(|()| &schema["additionalProperties"]),
            };
            if let Some(value) = value_schema.and_then(|schema| self.value(value, schema, &name)) {
                kept.insert(key, value);
            }
        }
        kept
    }

    fn value<'i>(&mut self, value: Value<'i>, schema: &Schema, key: &Spanned<&str>) -> Option<Value<'i>> {
        let span = value.span();
        let forms = forms(schema);
        let Some(form) = forms.iter().find(|form| accepts(form, value.get_ref())) else {
            let list = forms.iter().find(|form| has_type(form, "array"));
            return match (list, value.get_ref()) {
                (Some(list), DeValue::String(text)) if list["format"] == "words" => {
                    let words = self.split(text, span.clone())?;
                    self.value(Spanned::new(span, words), list, key)
                }
                (Some(list), item) if self::forms(&list["items"]).iter().any(|form| accepts(form, item)) => {
                    self.value(Spanned::new(span, DeValue::Array(DeArray::from_iter([value]))), list, key)
                }
                (_, found) => {
                    let what = format!("`{}` cannot be {}", key.get_ref(), described(found.type_str()));
                    self.reject(span, what, format!("write {}", wanted(&forms)))
                }
            };
        };

        let conformed = match value.into_inner() {
            DeValue::Table(table) => DeValue::Table(self.table(table, form, key)),
            DeValue::Array(items) => self.list(items, form, key)?,
            DeValue::String(text) => self.text(Spanned::new(span.clone(), &text), form, key)?,
            // As typed, so that the version 25.10 does not become 25.1.
            _ if has_type(form, "string") => {
                let typed = self.document.text.get(span.clone())?.replace('_', "");
                self.text(Spanned::new(span.clone(), &typed), form, key)?
            }
            scalar => self.within_limits(Spanned::new(span.clone(), scalar), form, key)?,
        };
        Some(Spanned::new(span, conformed))
    }

    fn list<'i>(&mut self, items: DeArray<'i>, schema: &Schema, key: &Spanned<&str>) -> Option<DeValue<'i>> {
        if items.is_empty() && schema["minItems"].is_number() {
            return self.reject(key.span(), format!("`{}` is empty", key.get_ref()), "name at least one");
        }
        let conform = |item: Value<'i>| {
            // An element of `[[known]]` is pointed at by its own header, not the first one's.
            let key = Spanned::new(item.span(), *key.get_ref());
            self.value(item, &schema["items"], &key)
        };
        Some(DeValue::Array(items.into_iter().filter_map(conform).collect()))
    }

    fn text<'i>(&mut self, text: Spanned<&str>, schema: &Schema, key: &Spanned<&str>) -> Option<DeValue<'i>> {
        self.check_format(&text, schema)?;
        let choices = choices(schema);
        let spelling = match choices.iter().find(|choice| choice.eq_ignore_ascii_case(text.get_ref())) {
            Some(choice) => choice,
            None if choices.is_empty() => text.get_ref(),
            None => {
                let what = format!("`{}` is not a valid `{}`", text.get_ref(), key.get_ref());
                return self.reject(text.span(), what, suggestion(text.get_ref(), &choices));
            }
        };
        Some(DeValue::String((*spelling).to_owned().into()))
    }

    fn within_limits<'i>(&mut self, value: Value<'i>, schema: &Schema, key: &Spanned<&str>) -> Option<DeValue<'i>> {
        let number = match value.get_ref() {
            DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix()).ok().map(|n| n as f64),
            DeValue::Float(number) => number.as_str().parse().ok(),
            _ => return Some(value.into_inner()),
        };
        let (least, most) = (schema["minimum"].as_f64().unwrap_or(0.0), schema["maximum"].as_f64());
        if number.is_some_and(|number| (least..=most.unwrap_or(f64::MAX)).contains(&number)) {
            return Some(value.into_inner());
        }
        let remedy = most.map_or(format!("use {least} or more"), |most| format!("use {least} to {most}"));
        self.reject(value.span(), format!("`{}` is out of range", key.get_ref()), remedy)
    }

    fn split<'i>(&mut self, text: &str, span: Range<usize>) -> Option<DeValue<'i>> {
        let Some(words) = shlex::split(text) else {
            return self.reject(span, "a quote is not closed", "write a list with one string for each argument");
        };
        let words = words.into_iter().map(|word| Spanned::new(span.clone(), DeValue::String(word.into())));
        Some(DeValue::Array(words.collect()))
    }

    fn check_format(&mut self, text: &Spanned<&str>, schema: &Schema) -> Option<()> {
        let (span, text) = (text.span(), *text.get_ref());
        let (error, remedy) = match schema["format"].as_str().unwrap_or_default() {
            "time-limit" => (Time::try_from(text.to_owned()).err(), "a bare number is seconds"),
            "size" => (Size::try_from(text.to_owned()).err(), "a bare number is bytes"),
            "count" => (text.parse::<CountRange>().err(), "write a whole number, or a range in quotes"),
            "versions" => (text.parse::<VersionRange>().err(), "write a version, or a range in quotes"),
            "pattern" => (text.parse::<Pattern>().err(), "escape it with a backslash, inside 'single quotes'"),
            "glob" => (text.parse::<Glob>().err(), "use * for any text and ? for one character"),
            "event" => (text.parse::<EventPattern>().err(), "write a kind and a name, such as \"upload x\""),
            "folder" if !self.document.resolve(text).is_dir() => {
                (Some(format!("the folder `{text}` does not exist")), "paths are relative to this file")
            }
            "variable" if text.is_empty() || text.contains(['=', '\0']) => {
                (Some(format!("`{text}` cannot name a variable")), "write NAME = \"value\"")
            }
            "argument" | "flag" if text.contains('\0') => (Some("a NUL cannot be passed on".into()), "remove it"),
            "flag" if holds_two_flags(text) => {
                (Some(format!("`{text}` would be passed as one argument")), "give each flag a string of its own")
            }
            _ => (None, ""),
        };
        error.map_or(Some(()), |error| self.reject(span, error, remedy))
    }

    fn reject<T>(&mut self, span: Range<usize>, what: impl Into<String>, remedy: impl Into<String>) -> Option<T> {
        self.problems.add(Place { document: self.document.clone(), span }, what, remedy);
        None
    }
}

/// `-O2 -g`, but not `-foffload-options=-lm -latomic` or `-DTEXT=a -b`, which are meant as one.
fn holds_two_flags(text: &str) -> bool {
    text.split_once(" -").is_some_and(|(first, _)| {
        let one_value = ["-foffload", "-D", "-X", "--compiler-options", "-I", "-L"];
        let takes_the_rest = one_value.iter().any(|flag| first.starts_with(flag)) && first.contains(['=', '/']);
        first.starts_with('-') && !takes_the_rest
    })
}

/// The alternatives that a schema allows.
fn forms(schema: &Schema) -> Vec<&Schema> {
    match schema["anyOf"].as_array() {
        Some(alternatives) => alternatives.iter().flat_map(forms).collect(),
        None => vec![schema],
    }
}

fn choices(schema: &Schema) -> Vec<&str> {
    let listed = forms(schema).into_iter().filter_map(|form| form["enum"].as_array());
    listed.flatten().filter_map(Schema::as_str).collect()
}

fn types(schema: &Schema) -> impl Iterator<Item = &str> {
    let types = &schema["type"];
    types.as_array().map_or(std::slice::from_ref(types), Vec::as_slice).iter().filter_map(Schema::as_str)
}

fn has_type(schema: &Schema, name: &str) -> bool {
    types(schema).any(|own| own == name)
}

fn accepts(schema: &Schema, value: &DeValue) -> bool {
    match value {
        DeValue::String(_) => has_type(schema, "string"),
        DeValue::Integer(_) => has_type(schema, "integer") || has_type(schema, "number"),
        DeValue::Float(_) => has_type(schema, "number"),
        DeValue::Boolean(_) => has_type(schema, "boolean"),
        DeValue::Array(_) => has_type(schema, "array"),
        DeValue::Table(_) => has_type(schema, "object"),
        DeValue::Datetime(_) => false,
    }
}

fn wanted(forms: &[&Schema]) -> String {
    let names = forms.iter().flat_map(|form| types(form)).filter(|name| *name != "null");
    names.map(described).collect::<Vec<_>>().join(" or ")
}

fn described(type_name: &str) -> &'static str {
    match type_name {
        "string" => "a string",
        "integer" => "a whole number",
        "number" => "a number",
        "float" => "a fraction",
        "boolean" => "true or false",
        "array" => "a list",
        "object" | "table" => "a table",
        _ => "a date",
    }
}
