//! The building blocks of the file format. A schema's `format` tells `conform` how to check a value.

use std::borrow::Cow;
use std::fmt;
use std::ops::{Deref, Range};
use std::time::Duration;

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::format::SettingsTable;
use crate::model::{CountRange, EventPattern, Glob, Pattern, VersionRange};

/// A value and where it stands in its file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(transparent)]
pub struct At<T> {
    spanned: toml::Spanned<T>,
}

impl<T> At<T> {
    pub fn span(&self) -> Range<usize> {
        self.spanned.span()
    }
}

impl<T> Deref for At<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.spanned.get_ref()
    }
}

impl<T: JsonSchema> JsonSchema for At<T> {
    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        T::json_schema(generator)
    }
}

pub type Name = At<String>;
pub type Table<T> = IndexMap<Name, T>;
pub type SelectorTable = Table<Vec<At<Text>>>;

/// A string that may be written as a number too.
#[derive(Clone, Debug, Deserialize)]
pub struct Text(pub String);

/// Arguments. A single string is split as a shell would.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Words(pub Vec<String>);

/// Like [`Words`], but two flags in one element are an error.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Flags(pub Vec<String>);

#[derive(Clone, Debug, Deserialize)]
pub struct Folder(pub String);

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Variables(pub IndexMap<String, String>);

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Time(pub Duration);

impl TryFrom<String> for Time {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let time = match text.trim().parse::<f64>() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            Err(_) => clock_time(&text).or(humantime::parse_duration(&text).ok()),
        };
        // `1M` is a month to humantime, which nobody means; the upper limit catches it.
        match time {
            Some(time) if time.is_zero() => Err("a time limit must be more than zero".into()),
            Some(time) if time <= Duration::from_secs(28 * 24 * 3600) => Ok(Self(time)),
            Some(_) => Err(format!("`{text}` is more than 28 days; minutes are written \"10m\"")),
            None => Err(format!("`{text}` is not a time such as 30, \"30s\" or \"2 min\"")),
        }
    }
}

/// As Slurm writes it: `1:30:00` or `2-00:00:00`.
fn clock_time(text: &str) -> Option<Duration> {
    let (days, clock) = text.trim().split_once('-').unwrap_or(("0", text.trim()));
    let numbers = [days].into_iter().chain(clock.split(':')).map(|number| number.parse::<u32>().ok().map(u64::from));
    let [days, hours, minutes, seconds] = numbers.collect::<Option<Vec<_>>>()?[..] else { return None };
    Some(Duration::from_secs(((days * 24 + hours) * 60 + minutes) * 60 + seconds))
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Size(pub u64);

impl TryFrom<String> for Size {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        parse_size::parse_size(&text).map(Self).map_err(|_| format!("`{text}` is not a size such as \"500 MB\""))
    }
}

macro_rules! schemas {
    ($($type:ty => $schema:tt)+) => {$(
        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn inline_schema() -> bool {
                true
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    )+};
}

schemas! {
    Text => { "type": ["string", "number"] }
    Words => { "type": "array", "format": "words", "items": { "type": ["string", "number"], "format": "argument" } }
    Flags => { "type": "array", "format": "words", "items": { "type": "string", "format": "flag" } }
    Folder => { "type": "string", "format": "folder" }
    Time => { "type": ["string", "number"], "format": "time-limit" }
    Size => { "type": ["string", "integer"], "format": "size" }
    CountRange => { "type": ["string", "integer"], "format": "count" }
    VersionRange => { "type": ["string", "number"], "format": "versions" }
    Pattern => { "type": "string", "format": "pattern" }
    Glob => { "type": "string", "format": "glob" }
    EventPattern => { "type": "string", "format": "event" }
    Variables => {
        "type": "object",
        "propertyNames": { "format": "variable" },
        "additionalProperties": { "type": ["string", "number", "boolean"], "format": "argument" }
    }
}

#[derive(Debug, JsonSchema)]
#[schemars(untagged)]
pub enum AxisEntry {
    Names(Vec<At<Text>>),
    Values(Table<SettingsTable>),
}

// By hand, because `untagged` loses the spans.
impl<'de> Deserialize<'de> for AxisEntry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct EitherForm;

        impl<'de> Visitor<'de> for EitherForm {
            type Value = AxisEntry;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a list or a table of values")
            }

            fn visit_seq<A: SeqAccess<'de>>(self, names: A) -> Result<AxisEntry, A::Error> {
                Deserialize::deserialize(SeqAccessDeserializer::new(names)).map(AxisEntry::Names)
            }

            fn visit_map<A: MapAccess<'de>>(self, values: A) -> Result<AxisEntry, A::Error> {
                Deserialize::deserialize(MapAccessDeserializer::new(values)).map(AxisEntry::Values)
            }
        }

        deserializer.deserialize_any(EitherForm)
    }
}
