//! The objects that several routes share.

use serde_json::{Map, Value, json};

pub fn plain(kind: &str) -> Value {
    json!({"type": kind})
}

pub fn named(name: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

pub fn list(items: &Value) -> Value {
    json!({"type": "array", "items": items})
}

/// The first `required` of its fields must be there.
pub fn object(fields: &[(&str, Value)], required: usize) -> Value {
    let required: Vec<_> = fields.iter().take(required).map(|(name, _)| name).collect();
    let properties: Map<_, _> =
        fields.iter().map(|(name, schema)| ((*name).to_owned(), schema.clone())).collect();
    json!({"type": "object", "properties": properties, "required": required})
}

fn told(kind: &str, description: &str) -> Value {
    json!({"type": kind, "description": description})
}

pub fn all() -> Value {
    let [text, number, switch] = ["string", "integer", "boolean"].map(|kind| move || plain(kind));
    let time = || told("integer", "Milliseconds since the Unix epoch.");
    json!({
        "Result": result(),
        "Notice": object(&[("kind", text()), ("message", text())], 2),
        "Error": object(&[("error", told("string", "The cause and, if there is one, the fix.")), ("kind", text()), ("notices", list(&named("Notice")))], 1),
        "Job": object(&[
            ("jobId", text()), ("tool", text()), ("code", text()), ("running", switch()),
            ("durationMs", number()), ("unread", switch()), ("exitCode", number()),
        ], 6),
        "Session": object(&[("sessionId", text()), ("asleep", switch()), ("expiresInSeconds", number()), ("sizeBytes", number())], 2),
        "Sandbox": object(&[
            ("sandboxId", named("SandboxId")),
            ("startedAt", time()),
            ("state", json!({"type": "string", "enum": ["busy", "idle", "asleep", "live"]})),
            ("owner", named("User")),
            ("lastUsedAt", time()),
            ("runningJobs", number()),
            ("asleep", object(&[("expiresAt", time()), ("sizeBytes", number())], 2)),
        ], 3),
        "Info": object(&[
            ("version", text()), ("secret", text()), ("abilities", plain("object")), ("features", list(&text())),
            ("allowance", plain("object")), ("user", named("User")),
        ], 4),
        "SandboxId": {"type": "string", "pattern": "^(session-|ephemeral-|clawql-persistent$)"},
        "User": {"type": "string", "pattern": "^[A-Za-z0-9][A-Za-z0-9._@+-]{0,63}$"},
    })
}

fn result() -> Value {
    let fields = [
        ("stdout", plain("string")),
        ("stderr", plain("string")),
        ("success", plain("boolean")),
        (
            "exitCode",
            told(
                "integer",
                "-1 if the code did not exit by itself. A job has it on its last page.",
            ),
        ),
        (
            "sessionId",
            told("string", "Pass it in later calls to reach the same files and variables."),
        ),
        ("newSession", told("boolean", "Whether this call began its session.")),
        ("sandboxId", plain("string")),
        ("backend", plain("string")),
        ("error", plain("string")),
        ("durationMs", plain("integer")),
        ("signal", told("integer", "The signal that ended the code.")),
        ("value", told("string", "A cell's last expression.")),
        ("content", told("string", "The text of a file that was read.")),
        (
            "images",
            list(&object(&[("mimeType", plain("string")), ("data", told("string", "Base64."))], 2)),
        ),
        ("files", list(&told("string", "A path that was written."))),
        ("url", told("string", "A download link, an upload link or a preview.")),
        ("link", told("string", "A download link as Markdown.")),
        ("jobId", told("string", "For manage_job.")),
        ("running", told("boolean", "Whether that job is still going.")),
        ("cursor", told("string", "Where this page of its output starts.")),
        ("more", told("boolean", "Whether it has written more than this page holds.")),
        ("jobs", list(&named("Job"))),
        ("sessions", list(&named("Session"))),
        (
            "requests",
            json!({"type": "object", "additionalProperties": plain("integer"), "description": "By allowed host."}),
        ),
        ("notices", list(&named("Notice"))),
    ];
    object(&fields, 3)
}

#[test]
fn no_field_of_a_result_is_left_out() {
    use std::collections::BTreeSet;

    use sandbridge_protocol::{Job, NamedSession, Outcome};

    // Debug names even the fields that JSON omits.
    let fields_of = |debug: String| -> BTreeSet<_> {
        let names = debug.lines().filter_map(|line| line.strip_prefix("    ")?.split_once(':'));
        names.map(|(name, _)| name.replace('_', "")).collect()
    };
    let described = |name: &str| -> BTreeSet<_> {
        all()[name]["properties"]
            .as_object()
            .unwrap()
            .keys()
            .map(|name| name.to_lowercase())
            .collect()
    };
    let ours = described("Result");
    let theirs = fields_of(format!("{:#?}", Outcome::default()));
    assert_eq!(ours.symmetric_difference(&theirs).collect::<Vec<_>>(), ["images", "path"]);
    assert_eq!(described("Job"), fields_of(format!("{:#?}", Job::default())));
    assert_eq!(described("Session"), fields_of(format!("{:#?}", NamedSession::default())));
}
