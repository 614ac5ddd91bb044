//! Edits settings in JSON, which may have comments and trailing commas.

use anyhow::{Context, Result};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode};
use serde_json::{Map, Value, json};

use super::NAME;
use super::edit::Syntax;

/// The start of the escape that JavaScript writes for half of an emoji, which the parser refuses.
/// It is replaced by `STAND_IN` while the text is parsed.
const SURROGATE: &str = r"\ud";
const STAND_IN: &str = "\\/\u{f8ff}";

const SYNTAX: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

pub struct Json;

impl Syntax for Json {
    fn read(&self, text: &str) -> Result<Value> {
        Ok(parse(text)?.to_serde_value().unwrap_or_else(|| json!({})))
    }

    fn set(&self, text: &str, section: &str, fields: &Map<String, Value>) -> Result<String> {
        let root = parse(text)?;
        let entry = object_in(&object_in(&root.object_value_or_set(), section), NAME);
        for (name, value) in fields {
            match find(&entry, name) {
                Some(field) if field.to_serde_value().as_ref() == Some(value) => {}
                Some(field) => field.set_value(input(value)),
                None => drop(entry.append(name, input(value))),
            }
        }
        Ok(written(&root))
    }

    fn remove(&self, text: &str, section: &str) -> Result<String> {
        let root = parse(text)?;
        let servers = root.object_value().and_then(|root| find(&root, section)?.object_value());
        if let Some(entry) = servers.and_then(|servers| find(&servers, NAME)) {
            entry.remove();
        }
        Ok(written(&root))
    }
}

fn parse(text: &str) -> Result<CstRootNode> {
    CstRootNode::parse(&text.replace(SURROGATE, STAND_IN), &SYNTAX).context("it is not JSON")
}

fn written(root: &CstRootNode) -> String {
    root.to_string().replace(STAND_IN, SURROGATE)
}

/// The property `name` of `object`. Of two with one name, MCP hosts read the last.
fn find(object: &CstObject, name: &str) -> Option<CstObjectProp> {
    object
        .properties()
        .into_iter()
        .rfind(|property| property.decoded_name().as_deref() == Some(name))
}

/// The object that is the property `name` of `parent`. It is made if need be.
fn object_in(parent: &CstObject, name: &str) -> CstObject {
    find(parent, name)
        .map_or_else(|| parent.object_value_or_set(name), |found| found.object_value_or_set())
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(switch) => CstInputValue::Bool(*switch),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields.iter().map(|(name, value)| (name.clone(), input(value))).collect(),
        ),
    }
}
