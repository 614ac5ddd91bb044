//! Reads a tool's arguments. Reading one also declares it, so the schema cannot differ from what is read.
//!
//! Schemas are flat and plain, because MCP hosts drop any other kind.

use std::time::Duration;

use sandbridge_protocol::Failure;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::json;
use crate::text::shortened;

/// Arguments that an MCP host adds to every tool's schema for its own use, and then passes on. This one is Gemini CLI's.
const ADDED_BY_HOSTS: [&str; 1] = ["wait_for_previous"];

pub struct Parameter {
    name: &'static str,
    schema: Value,
    /// Describes a valid value, to complete the phrase "it must be".
    expected: String,
    is_listed: bool,
    is_required: bool,
}

impl Parameter {
    /// Makes a parameter, with `help` as the description in its `schema`.
    pub fn new(name: &'static str, mut schema: Value, expected: &str, help: &str) -> Self {
        schema["description"] = help.into();
        Self { name, schema, expected: expected.to_owned(), is_listed: true, is_required: false }
    }

    pub fn text(name: &'static str, help: &str) -> Self {
        Self::new(name, json!({"type": "string"}), "a string", help)
    }

    pub fn switch(name: &'static str, help: &str) -> Self {
        Self::new(name, json!({"type": "boolean"}), "true or false", help)
    }

    pub fn seconds(name: &'static str, help: &str) -> Self {
        Self::new(name, json!({"type": "number"}), "a number of seconds such as 30", help)
    }

    pub fn count(name: &'static str, help: &str) -> Self {
        Self::new(name, json!({"type": "integer"}), "a whole number that is not negative", help)
    }

    pub fn strings(name: &'static str, example: &str, help: &str) -> Self {
        let schema = json!({"type": "array", "items": {"type": "string"}});
        Self::new(name, schema, &format!("a list of strings such as [\"{example}\"]"), help)
    }

    pub fn choice(name: &'static str, options: &[&str], help: &str) -> Self {
        let quoted: Vec<_> = options.iter().map(|option| format!("\"{option}\"")).collect();
        let (others, last) = quoted.split_at(quoted.len().saturating_sub(1));
        let expected = format!("{} or {}", others.join(", "), last.concat());
        Self::new(name, json!({"type": "string", "enum": options}), &expected, help)
    }

    /// Sets whether the schema lists this parameter. An unlisted one is still read.
    pub fn listed_if(self, is_listed: bool) -> Self {
        Self { is_listed, ..self }
    }

    /// Marks the parameter as required in the schema. Enforcing that is left to the code that reads it.
    pub fn listed_as_required(self) -> Self {
        Self { is_required: true, ..self }
    }

    fn refusal(&self, value: &Value) -> String {
        format!("{} must be {}, not {}", self.name, self.expected, shortened(&value.to_string()))
    }
}

/// A reader of one call's arguments. After an error it carries on with a default value, and keeps the first error.
pub struct Arguments<'a> {
    given: &'a Value,
    declared: Vec<Parameter>,
    fault: Option<String>,
}

impl<'a> Arguments<'a> {
    pub fn new(given: &'a Value) -> Self {
        let is_sound = given.is_object() || given.is_null();
        let fault = (!is_sound).then(|| "arguments must be an object".to_owned());
        Self { given, declared: Vec::new(), fault }
    }

    pub fn optional<T: DeserializeOwned>(&mut self, parameter: Parameter) -> Option<T> {
        self.converted(parameter, Some)
    }

    pub fn required<T: DeserializeOwned + Default>(&mut self, parameter: Parameter) -> T {
        let value = self.optional(parameter.listed_as_required());
        self.insist(value).unwrap_or_default()
    }

    /// Like [`Self::optional`], but also records an error if `convert` rejects the value.
    pub fn converted<T: DeserializeOwned, U>(
        &mut self,
        parameter: Parameter,
        convert: impl FnOnce(T) -> Option<U>,
    ) -> Option<U> {
        let value = &self.given[parameter.name];
        // Some MCP hosts send every argument as a string of JSON.
        let unquoted =
            || serde_json::from_value(json::parse(value.as_str()?.as_bytes()).ok()?).ok();
        let read = match Option::<T>::deserialize(value).ok().or_else(unquoted) {
            Some(None) => Some(None),
            read => read.flatten().and_then(convert).map(Some),
        };
        if read.is_none() {
            self.refuse(parameter.refusal(value));
        }
        self.declared.push(parameter);
        read.flatten()
    }

    /// Records an error if `value`, which must be the argument that was read last, is missing.
    pub fn insist<T>(&mut self, value: Option<T>) -> Option<T> {
        if let (None, Some(Parameter { name, expected, .. })) = (&value, self.declared.last()) {
            self.refuse(format!("{name} is required: {expected}"));
        }
        value
    }

    pub fn refuse(&mut self, reason: impl Into<String>) {
        self.fault.get_or_insert_with(|| reason.into());
    }

    /// Fails with the first error that was recorded, if any.
    pub fn finish(&mut self) -> Result<(), Failure> {
        self.fault.take().map(Failure::invalid).map_or(Ok(()), Err)
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.declared.iter().map(|parameter| parameter.name)
    }

    /// The first argument that was not read, and that the model meant something by.
    pub fn unknown(&self) -> Option<String> {
        let is_unknown = |(name, value): &(&String, &Value)| {
            let is_from_host = name.starts_with('_') || ADDED_BY_HOSTS.contains(&name.as_str());
            !is_from_host && !value.is_null() && self.names().all(|known| known != *name)
        };
        let (name, _) = self.given.as_object()?.iter().find(is_unknown)?;
        Some(shortened(name).to_owned())
    }

    /// The JSON schema of all the listed parameters that have been read.
    pub fn into_schema(mut self) -> Value {
        self.declared.retain(|parameter| parameter.is_listed);
        let required = self.declared.iter().filter(|parameter| parameter.is_required);
        let required: Vec<_> = required.map(|parameter| parameter.name).collect();
        let entry = |Parameter { name, schema, .. }| (name.to_owned(), schema);
        let properties: Map<_, _> = self.declared.into_iter().map(entry).collect();
        json!({"type": "object", "properties": properties, "required": required})
    }
}

/// Converts seconds to a duration. A value out of range becomes zero or the maximum, for the limits to refuse or clamp.
pub(crate) fn seconds(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX)
}
