//! `POST /v1/tools/NAME`: a tool's arguments in, and its result object out.

use std::rc::Rc;

use futures::StreamExt;
use sandbridge_protocol::{Event, Failure, Image, Outcome};
use serde_json::{Value, json};

use super::inbound::invalid;
use super::start::OnDisconnect;
use super::{Exchange, Handled};
use crate::mcp::{Server, Tool};
use crate::text::shortened;
use crate::{Body, final_result, json, reply};

impl Exchange {
    pub(super) async fn tool(self: &Rc<Self>, name: &str, body: Body) -> Handled {
        let server = self.server();
        let tool = server.tool(name).ok_or_else(|| {
            let names: Vec<_> = server.tools.iter().copied().map(Tool::name).collect();
            Failure::not_found(format!(
                "there is no tool {:?}, only {}",
                shortened(name),
                names.join(", ")
            ))
        })?;
        let arguments = match self.request.read(body).await?.trim_ascii() {
            [] => Value::Null,
            text => json::parse(text).map_err(invalid)?,
        };
        let (call, remarks) = server.prepare(tool, &arguments, None)?;
        let mut images = Vec::<Image>::new();
        let events = self.start(call, OnDisconnect::Cancel).await??;
        let events = events.inspect(|event| {
            if let Event::Image(image) = event {
                images.push(image.clone());
            }
        });
        let result = final_result(events).await;
        let kind = result.as_ref().err().map(|failure| failure.kind);
        let outcome: Outcome = remarks.add_to(result);
        let mut result = json!(outcome);
        if !images.is_empty() {
            result["images"] = json!(images);
        }
        let Some(kind) = kind else { return Ok(reply::ok(&result)) };
        result["kind"] = json!(kind);
        Ok(reply::failure_as(kind, &result))
    }

    pub(super) fn server(&self) -> Server {
        let settings = self.settings();
        Server::new(Rc::clone(settings), self.view.abilities(), self.view.conditions(settings))
    }
}
