//! The OpenAPI document, made from the table of routes and from the tools' own declarations.

mod operations;
mod schemas;

use std::rc::Rc;

use serde_json::{Map, Value, json};

use super::table::{Guarded, Route, Row, TABLE};
use super::{Inbound, Sandboxes};
use crate::mcp::Server;

pub fn document(request: &Inbound, sandboxes: &dyn Sandboxes) -> Value {
    let conditions = sandboxes.conditions(&request.settings);
    let mut server = Server::new(Rc::clone(&request.settings), sandboxes.abilities(), conditions);
    // Anybody may read the document, so it does not say which hosts the code can reach, or with what keys.
    server.describes_network = false;
    let mut paths = Map::new();
    for row in TABLE {
        if row.route == Route::Guarded(Guarded::Tool) {
            for tool in &server.tools {
                let operation = operations::tool(&tool.definition(&server));
                paths.insert(row.path.replace("{name}", tool.name()), json!({"post": operation}));
            }
        } else {
            paths.insert(row.path.to_owned(), item(row));
        }
    }
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Sandbridge",
            "version": env!("CARGO_PKG_VERSION"),
            "description": format!("{} Begin with the routes under /v1/tools/.", server.instructions()),
        },
        "servers": [{"url": request.origin()}],
        "security": [{"bearer": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {
                "bearer": {"type": "http", "scheme": "bearer", "description": "A personal token, or the bridge's secret."},
            },
            "schemas": schemas::all(),
        },
    })
}

fn item(row: &Row) -> Value {
    let names =
        row.path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
    let parameter = |name| {
        let is_uuid = matches!(name, "id" | "token");
        let schema = if is_uuid {
            json!({"type": "string", "format": "uuid"})
        } else {
            json!({"type": "string"})
        };
        json!({"name": name, "in": "path", "required": true, "schema": schema})
    };
    let mut item = json!({"parameters": names.map(parameter).collect::<Value>()});
    for method in row.methods {
        let mut operation = operations::describe(row.route, method);
        let words =
            row.path.split(|it: char| !it.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let method = method.to_lowercase();
        operation["operationId"] =
            words.fold(method.clone(), |id, word| format!("{id}_{word}")).into();
        if !matches!(row.route, Route::Guarded(_)) {
            operation["security"] = json!([]);
        }
        item[method] = operation;
    }
    item
}
