//! The JSON Schema for editors: the one that `conform` uses, with its leniencies spelt out.

use serde_json::{Value, json};

use super::format::SCHEMA;

pub fn schema() -> Value {
    let mut schema = SCHEMA.clone();
    publish(&mut schema);
    schema
}

fn publish(schema: &mut Value) {
    let Some(fields) = schema.as_object_mut() else { return };
    // These name our own checks, and `default` would only show that a list starts empty.
    let words = fields.shift_remove("format").is_some_and(|format| format == "words");
    fields.shift_remove("default");
    for (key, inner) in fields.iter_mut() {
        match (key.as_str(), inner) {
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(publish),
            ("anyOf", Value::Array(forms)) => forms.iter_mut().for_each(publish),
            ("items" | "additionalProperties" | "propertyNames", inner) => publish(inner),
            _ => {}
        }
    }
    if fields.contains_key("properties") {
        fields.insert("additionalProperties".into(), false.into());
    }
    // One item may stand for a list of one.
    if let Some(item) = fields.get("items").cloned() {
        let description = fields.shift_remove("description");
        *schema = json!({ "anyOf": [schema, if words { json!({ "type": "string" }) } else { item }] });
        if let Some(description) = description {
            schema["description"] = description;
        }
    }
}
