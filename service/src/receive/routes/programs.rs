//! The routes for programs: a run from an argument list, and a file's bytes.

use std::collections::BTreeMap;
use std::future::ready;
use std::io;
use std::rc::Rc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures::{StreamExt, stream};
use http::StatusCode;
use sandbridge_protocol::{
    Call, Event, Failure, Program, ReadBytes, Run, SandboxId, SessionId, Signal, WriteBytes,
    base64_text, millis, sse,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::start::OnDisconnect;
use super::{EarlyResponse, Exchange, Handled};
use crate::calls::cut_short;
use crate::mcp::seconds;
use crate::{Body, Events, check, final_result, reply, with_input};

/// The most of each stream in an answer that is not streamed, since the bridge has to hold all of that.
const MAX_HELD: u64 = 10 << 20;

/// A process to start from an argument list. No shell reads the arguments.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RunArguments {
    /// The program, which is looked up on PATH, and then its arguments.
    #[schemars(length(min = 1))]
    argv: Vec<String>,
    /// The directory to start in. A relative path starts from the workspace.
    cwd: Option<String>,
    /// Variables to add to the sandbox's.
    #[serde(default)]
    env: BTreeMap<String, String>,
    /// The standard input, in base64.
    #[serde(default, with = "base64_text")]
    #[schemars(with = "String")]
    stdin: Bytes,
    /// Seconds. The default is the longest that the bridge allows.
    timeout: Option<f64>,
    /// The most bytes of memory that the run may hold.
    max_memory: Option<u64>,
    /// The most bytes of each stream. Past that the run is stopped, with an error. Unless the answer is streamed, it is at most 10 MiB.
    max_output: Option<u64>,
    /// The session to run in. Without it, the run has a new sandbox of its own.
    session_id: Option<String>,
}

impl Exchange {
    pub(super) async fn run(self: &Rc<Self>, body: Body) -> Handled {
        let RunArguments { argv, cwd, env, stdin, timeout, max_memory, mut max_output, session_id } =
            self.request.parse(body).await?;
        let is_streamed =
            self.request.header("accept").is_some_and(|kinds| kinds.contains(sse::CONTENT_TYPE));
        if !is_streamed
            && *max_output.get_or_insert(MAX_HELD.min(self.settings().max_file_size.0)) > MAX_HELD
        {
            return Err(Failure::invalid(
                "a maxOutput of over 10 MiB needs the header `Accept: text/event-stream`",
            )
            .into());
        }
        let mut run = Run::program(Program { argv, cwd, env, max_memory });
        run.timeout_ms = timeout.map(seconds).map(millis);
        run.max_output = max_output;
        run.stdin_follows = !stdin.is_empty();
        let session = SessionId::parse(&session_id.unwrap_or_default())?;
        let call = Call::new(session.map_or_else(SandboxId::ephemeral, SandboxId::Session), run);
        let events = self.start_with(call, Body::Whole(stdin)).await?;
        if is_streamed {
            return Ok(reply::events(Rc::clone(&self.request.runtime), events).await);
        }

        let mut output = [Vec::new(), Vec::new()];
        let events = events.inspect(|event| {
            if let Event::Bytes { stream, data } = event {
                output[*stream as usize].extend_from_slice(data);
            }
        });
        let mut outcome = final_result(events).await?;
        [outcome.stdout, outcome.stderr] = output.map(|bytes| BASE64_STANDARD.encode(bytes));
        Ok(reply::ok(&outcome))
    }

    pub(super) async fn read_file(self: &Rc<Self>) -> Handled {
        let (sandbox, path) = self.file_in_query()?;
        let events = self
            .start_with(Call::new(sandbox, ReadBytes { path, max_size: None }), Body::empty())
            .await?;
        let mut pieces = events.filter_map(|event| {
            ready(match event {
                Event::Bytes { data, .. } => Some(Ok(data)),
                Event::Done(_) => Some(Ok(Bytes::new())),
                Event::Failed(failure) => Some(Err(failure)),
                _ => None,
            })
        });
        // The status waits for the first piece. A failure after that can only break the body off.
        let first = pieces.next().await.ok_or_else(cut_short)??;
        let body =
            stream::iter([Ok(first)]).chain(pieces.map(|piece| piece.map_err(io::Error::other)));
        let response =
            reply::typed(StatusCode::OK, "application/octet-stream", Body::streamed(body));
        Ok(reply::with_header(response, "cache-control", "no-store, no-transform"))
    }

    pub(super) async fn write_file(self: &Rc<Self>, body: Body) -> Handled {
        let (sandbox, path) = self.file_in_query()?;
        let size = self.request.header("content-length").and_then(|length| length.parse().ok());
        let size = size.ok_or_else(|| Failure::invalid("the request needs a Content-Length"))?;
        let mut call = Call::new(sandbox, WriteBytes { path, size });
        if let Err(failure) = check(&mut call, self.settings()) {
            self.request.discard(body).await;
            return Err(failure.into());
        }
        let events = self.start_with(call, body.exactly(size).in_pieces(Signal::PIECE)).await?;
        Ok(reply::ok(&final_result(events).await?))
    }

    /// Checks and starts `call`, and gives it `input` if it asks.
    async fn start_with(
        self: &Rc<Self>,
        mut call: Call,
        input: Body,
    ) -> Result<Events, EarlyResponse> {
        check(&mut call, self.settings())?;
        let (exchange, sandbox, id) = (Rc::clone(self), call.sandbox.clone(), call.id);
        let events = self.start(call.into(), OnDisconnect::Cancel).await??;
        Ok(with_input(&*self.request.runtime, events, input, async move |signal| {
            exchange.view.signal(Some(&sandbox), id, signal).await;
            Ok(())
        }))
    }

    fn file_in_query(&self) -> Result<(SandboxId, String), Failure> {
        let session = SessionId::parse(&self.request.query("sessionId").unwrap_or_default())?;
        let file = session.map(SandboxId::Session).zip(self.request.query("path"));
        file.ok_or_else(|| Failure::invalid("the address must end in ?sessionId=NAME&path=PATH"))
    }
}
