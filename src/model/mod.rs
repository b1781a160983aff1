//! Plain, serialisable data that every other module speaks in. No I/O.

mod cell;
mod change;
mod event;
mod expect;
mod image;
mod pattern;
mod range;
mod request;
mod run;
mod selector;
mod text;
mod version;
mod words;

pub use cell::*;
pub use change::*;
pub use event::*;
pub use expect::*;
pub use image::*;
pub use pattern::*;
pub use range::*;
pub use request::*;
pub use run::*;
pub use selector::*;
pub use text::*;
pub use version::*;
pub use words::*;

/// Environment variables, in a stable order.
pub type Env = std::collections::BTreeMap<String, String>;

/// Axis name to value, sorted by name as in a cell's id.
pub type Axes = std::collections::BTreeMap<String, String>;

/// Serialises a type as the text that users write for it.
macro_rules! stored_as_text {
    ($($type:ty),+) => {$(
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    )+};
}

stored_as_text!(CountRange, EventPattern, Glob, Pattern, Version, VersionRange);
