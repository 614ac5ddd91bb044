//! JSON schemas for the OpenAPI document. Those of our own types are derived, with doc comments as descriptions.

use sandbridge_protocol::{BridgeInfo, Image, LiveSandbox, Outcome, SystemError, TokenHolder};
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use crate::routes::programs::RunArguments;

pub fn plain(kind: &str) -> Value {
    json!({"type": kind})
}

pub fn named(name: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

pub fn list(items: &Value) -> Value {
    json!({"type": "array", "items": items})
}

/// The schema of an object with `fields`, of which the first `required` are mandatory.
pub fn object(fields: &[(&str, Value)], required: usize) -> Value {
    let required: Vec<_> = fields.iter().take(required).map(|(name, _)| name).collect();
    let properties: Map<_, _> =
        fields.iter().map(|(name, schema)| ((*name).to_owned(), schema.clone())).collect();
    json!({"type": "object", "properties": properties, "required": required})
}

/// The schemas that [`named`] refers to.
pub fn all() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.definitions_path = "/components/schemas".into();
    });
    let mut given = settings.clone().for_serialize().into_generator();
    given.subschema_for::<(Outcome, Image, LiveSandbox, BridgeInfo, TokenHolder, SystemError)>();
    let mut taken = settings.into_generator();
    taken.subschema_for::<RunArguments>();
    let mut all: Value =
        given.take_definitions(true).into_iter().chain(taken.take_definitions(true)).collect();

    // A tool's result is an outcome with its pictures. A job's has an exit code only on its last page.
    all["Result"] = all["Outcome"].take();
    all["Result"]["properties"]["images"] = list(&named("Image"));
    all["Result"]["required"] = json!(["stdout", "stderr", "success"]);
    all.as_object_mut().map(|all| all.shift_remove("Outcome"));
    // Not every error is a call's failure, so only the message is required.
    let fields = [
        ("error", plain("string")),
        ("kind", plain("string")),
        ("systemError", named("SystemError")),
        ("notices", list(&named("Notice"))),
    ];
    all["Error"] = object(&fields, 1);
    all
}
