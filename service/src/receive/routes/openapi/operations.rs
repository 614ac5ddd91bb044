//! What each route takes and gives.

use serde_json::{Value, json};

use super::schemas::{list, named, object, plain};
use crate::routes::table::{Guarded, OAuth, Route};

const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";
const BYTES: &str = "application/octet-stream";
const EVENTS: &str = "text/event-stream";
const PAGE: &str = "text/html";

/// A builder for one OpenAPI operation.
struct Operation(Value);

impl Operation {
    fn new(summary: &str) -> Self {
        Self(json!({"summary": summary, "parameters": []})).gives(
            "default",
            "Why it was not done.",
            JSON,
            &named("Error"),
        )
    }

    fn takes(mut self, content_type: &str, schema: &Value) -> Self {
        self.0["requestBody"] =
            json!({"required": true, "content": {content_type: {"schema": schema}}});
        self
    }

    fn parameter(mut self, place: &str, name: &str, is_required: bool) -> Self {
        let parameter =
            json!({"name": name, "in": place, "required": is_required, "schema": plain("string")});
        self.0["parameters"]
            .as_array_mut()
            .into_iter()
            .for_each(|list| list.push(parameter.clone()));
        self
    }

    fn ends(mut self, status: &str, description: &str) -> Self {
        self.0["responses"][status]["description"] = description.into();
        self
    }

    fn gives(self, status: &str, description: &str, content_type: &str, schema: &Value) -> Self {
        let mut operation = self.ends(status, description);
        operation.0["responses"][status]["content"][content_type] = json!({"schema": schema});
        operation
    }

    fn ok(self, schema: &Value) -> Self {
        self.gives("200", "Done.", JSON, schema)
    }

    fn runs(self) -> Self {
        let ran = "It ran. `success` says whether the code did.";
        self.parameter("header", "Idempotency-Key", false).gives("200", ran, JSON, &named("Result"))
    }
}

/// The operation for one tool. `definition` is the tool's entry in `tools/list`.
pub fn tool(definition: &Value) -> Value {
    let name = definition["name"].as_str().unwrap_or_default();
    let Operation(mut operation) =
        Operation::new(name).takes(JSON, &definition["inputSchema"]).runs();
    operation["operationId"] = name.into();
    operation["requestBody"]["required"] =
        (definition["inputSchema"]["required"] != json!([])).into();
    operation["description"] = definition["description"].as_str().map(str::trim_end).into();
    operation
}

pub fn describe(route: Route, method: &str) -> Value {
    let any = json!({});
    let bytes = json!({"type": "string", "format": "binary"});
    let operation = match route {
        Route::Health => Operation::new("Says that the bridge is up")
            .ok(&object(&[("status", plain("string"))], 1)),
        Route::OpenApi => Operation::new("This document").ok(&plain("object")),
        Route::Download => {
            Operation::new("An export's link").gives("200", "The file.", BYTES, &bytes)
        }
        Route::UploadLink => Operation::new("An upload link")
            .takes(BYTES, &bytes)
            .ok(&object(&[("files", list(&plain("string")))], 1)),
        Route::Preview => Operation::new("A preview's link").gives(
            "default",
            "The sandbox's server's answer.",
            "*/*",
            &any,
        ),
        Route::OAuth(step) => oauth(step, method),
        Route::Guarded(route) => guarded(route, method, &bytes),
    };
    operation.0
}

fn guarded(route: Guarded, method: &str, bytes: &Value) -> Operation {
    let text = plain("string");
    let sandbox = ("sandbox", named("SandboxId"));
    let choice = |options: &[&str]| json!({"type": "string", "enum": options});
    match route {
        Guarded::Exec | Guarded::Tool => {
            let fields = [
                ("code", json!({"type": "string", "minLength": 1})),
                ("language", choice(&["python", "javascript", "shell"])),
                ("sessionId", text),
                ("persistenceMode", choice(&["ephemeral", "session", "persistent"])),
                ("timeoutMs", plain("number")),
            ];
            Operation::new("Runs a snippet, as ClawQL's bridge does").takes(JSON, &object(&fields, 1)).runs()
        }
        Guarded::Mcp if method == "DELETE" => Operation::new("Ends an MCP session, and its sandbox")
            .parameter("header", "Mcp-Session-Id", true)
            .ends("204", "It has ended.")
.gives("405", "It names no session.", "text/plain", &text),
        Guarded::Mcp => Operation::new("MCP over streamable HTTP. It also takes an OAuth access token")
            .takes(JSON, &json!({"type": ["object", "array"], "description": "A JSON-RPC message, or a batch."}))
            .gives("200", "The reply.", JSON, &json!({}))
            .gives("200", "The reply.", EVENTS, &text)
            .ends("202", "There is no reply.")
            .gives("default", "Why it was not done.", JSON, &plain("object")),
        Guarded::Run => Operation::new("Runs a program from an argument list, and gives all its output")
            .takes(JSON, &named("RunArguments"))
            .runs()
            .gives("200", "It ran. `stdout` and `stderr` are in base64. If `Accept` asks for events, they are `bytes`, and then `done` or `failed`.", EVENTS, &text),
        Guarded::File => {
            let file = |summary| Operation::new(summary).parameter("query", "sessionId", true).parameter("query", "path", true);
            match method {
                "GET" => file("Reads any file that the session's code could").gives("200", "The file.", BYTES, bytes),
                _ => file("Writes any file that the session's code could").takes(BYTES, bytes).ok(&named("Result")),
            }
        }
        Guarded::StoreFile => Operation::new("Stores a file, for the file_ids of upload_files")
            .parameter("query", "name", true)
            .takes(BYTES, bytes)
            .ok(&object(&[("id", text)], 1)),
        Guarded::DeleteFile => Operation::new("Deletes a stored file").ok(&plain("object")),
        Guarded::Info => Operation::new("Checks a token without starting a sandbox").ok(&named("BridgeInfo")),
        Guarded::Call => Operation::new("Streams a call of the Rust client's")
            .takes(JSON, &object(&[("id", json!({"type": "string", "format": "uuid"})), sandbox, ("action", plain("object"))], 3))
            .gives("200", "Its events, of which the last is `done` or `failed`.", EVENTS, &text),
        Guarded::Signal => Operation::new("Cancels such a call, answers its question, or gives it a piece of input")
            .takes(JSON, &object(&[sandbox, ("signal", json!({"oneOf": [choice(&["cancel"]), object(&[("answer", plain("object"))], 1), object(&[("input", plain("object"))], 1)]}))], 2))
            .ok(&plain("object")),
        Guarded::Visit => Operation::new("Carries a shim's request to a preview")
            .takes(JSON, &object(&[sandbox, ("visit", plain("object"))], 2))
            .gives("200", "The server's answer.", BYTES, bytes),
        Guarded::Sessions => Operation::new("Lists your sandboxes or, with the bridge's secret, everybody's").ok(&list(&named("LiveSandbox"))),
        Guarded::EndSession => Operation::new("Ends a sandbox, by its id or its session's name. Another's needs the bridge's secret")
            .takes(JSON, &object(&[("sandbox", text), ("owner", named("User"))], 1))
            .ok(&object(&[("ended", plain("boolean"))], 1)),
        Guarded::Tokens if method == "GET" => {
            Operation::new("Lists who has a personal token. It needs the bridge's secret").ok(&list(&named("TokenHolder")))
        }
        Guarded::Tokens => Operation::new("Makes a personal token, and shows it once. It needs the bridge's secret")
            .takes(JSON, &object(&[("name", named("User"))], 1))
            .ok(&object(&[("name", named("User")), ("token", text)], 2)),
        Guarded::Rotate => Operation::new("Replaces a personal token, and keeps its user's data. It needs the bridge's secret")
            .ok(&object(&[("name", named("User")), ("token", text)], 2)),
        Guarded::Revoke => Operation::new("Revokes a personal token, and stops its live sandboxes. It needs the bridge's secret")
            .ok(&object(&[("ended", plain("integer"))], 1)),
    }
}

fn oauth(step: OAuth, method: &str) -> Operation {
    let text = plain("string");
    let texts = |names: &[&'static str]| {
        names.iter().map(|name| (*name, plain("string"))).collect::<Vec<_>>()
    };
    match step {
        OAuth::Resource => Operation::new("OAuth: what /mcp is, as RFC 9728 has it")
            .ok(&object(&texts(&["resource"]), 1)),
        OAuth::Server => Operation::new("OAuth: the endpoints, as RFC 8414 has them")
            .ok(&object(&texts(&["issuer"]), 1)),
        OAuth::Register => Operation::new("OAuth: registers a client")
            .takes(JSON, &object(&[("redirect_uris", list(&text)), ("client_name", text)], 1))
            .gives("201", "It is registered.", JSON, &object(&texts(&["client_id"]), 1)),
        OAuth::Authorize => {
            let required =
                ["response_type", "client_id", "code_challenge", "code_challenge_method"];
            let fields = required.into_iter().chain(["redirect_uri", "state", "resource"]);
            let add = |it: Operation, name| it.parameter("query", name, required.contains(&name));
            let page = fields.fold(Operation::new("OAuth: the sign-in page"), add).gives(
                "4XX",
                "The page, with what is wrong.",
                PAGE,
                &text,
            );
            match method {
                "GET" => page.gives("200", "The page.", PAGE, &text),
                _ => page
                    .takes(FORM, &object(&texts(&["token"]), 1))
                    .ends("303", "Back to the client, with a code."),
            }
        }
        OAuth::Token => {
            let fields = [
                "grant_type",
                "client_id",
                "code",
                "code_verifier",
                "redirect_uri",
                "refresh_token",
                "resource",
            ];
            Operation::new("OAuth: exchanges a code or a refresh token")
                .takes(FORM, &object(&texts(&fields), 2))
                .ok(&object(&texts(&["access_token", "token_type", "refresh_token"]), 3))
        }
    }
}
