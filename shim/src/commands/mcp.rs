//! `sandbridge mcp`: MCP on stdio, one message to a line.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::future::join;
use futures::{StreamExt, stream};
use sandbridge_protocol::{PROTOCOL, SandboxId, SessionId, Uuid};
use sandbridge_service::mcp::{self, Dispatch, Responder, Server};
use sandbridge_service::{ReceivedCall, events_from, json, settings};
use serde_json::Value;
use tokio::io::BufReader;
use tokio::sync::{Semaphore, mpsc};
use tokio::task::spawn_local;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::default_session::DefaultSession;
use super::stand_in;
use crate::mcp_servers::{McpCallRelay, McpServers, STARTED_BY_SHIM};
use crate::platform::stdio::{Line, id_in, read_line, write};
use crate::platform::stop_signal;
use crate::router::Router;
use crate::settings::{Config, variable};
use crate::user_files::UserFiles;

/// How long calls may go on once stdin has closed, and how long closing bridge sessions and MCP servers may take.
const GRACE: Duration = Duration::from_secs(5);
/// How long a bridge may take to say what its settings are. An MCP host allows a server ten seconds to start.
const BRIDGE_TIMEOUT: Duration = Duration::from_secs(3);
/// The most calls that may be under way or have unread replies, unless `--max-sandboxes` is higher.
/// Further calls wait their turn.
const MAX_CALLS: usize = 256;

type Outbox = mpsc::Sender<Value>;

/// The state of the MCP server on stdio.
struct Shim {
    server: RefCell<Server>,
    router: Router,
    files: UserFiles,
    servers: Rc<McpServers>,
    /// The default session, for calls that name none.
    /// It is chosen at the first tool call, so that an earlier shim has had time to exit.
    session: OnceCell<DefaultSession>,
    /// The calls under way, each with its request's id.
    calls: RefCell<HashMap<Uuid, (Value, CancellationToken)>>,
    room: Semaphore,
}

pub async fn mcp(config: Config) -> Result<()> {
    ensure!(
        variable(STARTED_BY_SHIM).is_none(),
        "Sandbridge does not start itself from an MCP configuration"
    );
    let stop = stop_signal()?;
    let chain = config.chain();
    Router::run(config, chain, async |router| {
        let shim = Rc::new(Shim::new(router)?);
        if shim.server.borrow().tools.contains(&mcp::Tool::ExecutePython) {
            router.expect_session();
        }
        let (replies, outbox) = mpsc::channel(64);
        let reading = async {
            shim.read(replies).await?;
            tokio::time::sleep(GRACE).await;
            io::Result::Ok(())
        };
        let result = tokio::select! {
            result = reading => result,
            // `write` ends once stdin has closed and every call has replied, or when the MCP host stops listening.
            _ = write(outbox) => Ok(()),
            _ = stop => Ok(()),
            () = stand_in::released() => Ok(()),
        };
        let _ = timeout(GRACE, shim.close()).await;
        Ok(result?)
    })
    .await
}

impl Shim {
    fn new(router: &Router) -> Result<Self> {
        let config = &router.machine.config;
        let servers = Rc::new(McpServers::open(router)?);
        let mut server =
            Server::new(Rc::clone(&config.shared), router.abilities(), router.conditions());
        server.on_stdio = true;
        // Only a bridge itself knows what its code can reach.
        server.describes_network = !router.prefers_bridge();
        server.mcp_servers = servers.names();
        let session = OnceCell::new();
        if let Some(clawql) = &config.clawql {
            server.exec_defaults = clawql.exec_defaults();
            server.tools.retain(|_| clawql.offers_tools() || !config.mcp.tools.is_empty());
            session.get_or_init(|| DefaultSession::unkept(SessionId::shared_default()));
        }
        server.tools.retain(|tool| config.mcp.tools.is_empty() || config.mcp.tools.contains(tool));
        Ok(Self {
            server: server.into(),
            router: router.clone(),
            files: UserFiles::new(router)?,
            servers,
            session,
            calls: RefCell::default(),
            room: Semaphore::new(MAX_CALLS.max(config.shared.max_sandboxes.unwrap_or(0) as usize)),
        })
    }

    async fn read(self: &Rc<Self>, replies: Outbox) -> io::Result<()> {
        let mut stdin = BufReader::with_capacity(64 << 10, tokio::io::stdin());
        let limit = self.router.machine.config.shared.max_request();
        loop {
            // Wait for room in the outbox, so that an MCP host that reads no replies cannot send more requests.
            drop(replies.reserve().await);
            let error = match read_line(&mut stdin, limit.0).await? {
                Line::End => return Ok(()),
                Line::Whole(line) if line.trim_ascii().is_empty() => continue,
                Line::Whole(line) => match json::parse(line.trim_ascii()) {
                    Ok(message) => {
                        self.handle(&message, &replies).await;
                        continue;
                    }
                    Err(error) => mcp::error(
                        &id_in(&line),
                        mcp::PARSE_ERROR,
                        format!("Invalid JSON: {error}"),
                    ),
                },
                Line::TooLong(start) => {
                    let setting = settings::name("max_code_size");
                    let message = format!(
                        "The message is larger than {limit}. Code is limited by {setting}; upload large files by path"
                    );
                    mcp::error(&id_in(&start), mcp::INVALID_REQUEST, message)
                }
            };
            let _ = replies.send(error).await;
        }
    }

    async fn handle(self: &Rc<Self>, message: &Value, outbox: &Outbox) {
        let Some(batch) = mcp::batch_in(message) else {
            return self.answer(message, outbox, outbox).await;
        };
        let (collector, mut gathered) = mpsc::channel(batch.len());
        for message in batch {
            self.answer(message, outbox, &collector).await;
        }
        let outbox = outbox.clone();
        spawn_local(async move {
            let replies: Vec<_> =
                stream::poll_fn(|context| gathered.poll_recv(context)).collect().await;
            if !replies.is_empty() {
                let _ = outbox.send(replies.into()).await;
            }
        });
    }

    async fn answer(self: &Rc<Self>, message: &Value, progress: &Outbox, replies: &Outbox) {
        let session = (message["method"] == "tools/call").then(|| &self.session().id);
        if matches!(
            message["method"].as_str(),
            Some("initialize" | "server/discover" | "tools/list")
        ) {
            self.learn_of_bridge().await;
        }
        let dispatch = self.server.borrow().dispatch(message, session);
        match dispatch {
            Dispatch::Reply(reply) | Dispatch::Reject(reply) => _ = replies.send(reply).await,
            Dispatch::Nothing => {}
            Dispatch::Cancel(request) => {
                self.calls
                    .borrow()
                    .values()
                    .filter(|(id, _)| *id == request)
                    .for_each(|(_, call)| call.cancel());
            }
            Dispatch::Call(received, responder) => {
                let shim = Rc::clone(self);
                let id = received.call.id;
                let cancellation = CancellationToken::new();
                let outboxes = [progress.clone(), replies.clone()];
                self.calls
                    .borrow_mut()
                    .insert(id, (responder.request_id().clone(), cancellation.clone()));
                spawn_local(async move {
                    let performing = async {
                        let _room = shim.room.acquire().await;
                        Box::pin(shim.perform(received, responder, outboxes)).await;
                    };
                    cancellation.run_until_cancelled(performing).await;
                    shim.calls.borrow_mut().remove(&id);
                });
            }
        }
    }

    /// Makes the descriptions true of the bridge that calls go to, if there is one and it has not answered yet.
    async fn learn_of_bridge(&self) {
        if self.server.borrow().describes_network {
            return;
        }
        let connection = &self.router.remote.connection;
        // With settings that a bridge cannot honour, calls go to the next backend or nowhere.
        let Ok(client) = connection.check_settings().and_then(|()| connection.client()) else {
            return;
        };
        if let Ok(Ok(info)) = timeout(BRIDGE_TIMEOUT, client.info()).await
            && info.protocol == PROTOCOL
        {
            // A later backend may get the call if the bridge fails.
            let abilities = info.abilities.shared_with(self.router.abilities());
            self.server.borrow_mut().describe(abilities, info.conditions);
        }
    }

    fn session(&self) -> &DefaultSession {
        self.session.get_or_init(|| DefaultSession::choose(&self.router.machine))
    }

    async fn perform(
        self: &Rc<Self>,
        received: ReceivedCall,
        responder: Responder,
        [progress, replies]: [Outbox; 2],
    ) {
        let shim = Rc::clone(self);
        let asks = McpCallRelay::new(&self.router, &self.servers, &received.call);
        let is_default = received.call.sandbox == SandboxId::Session(self.session().id.clone());
        let events = events_from(|emitter| async move {
            let mut outcome = shim.files.route(received, &emitter).await?;
            if is_default {
                outcome.notices.extend(shim.session().first_notice.take());
            }
            if let Some(sessions) = &mut outcome.sessions {
                sessions.extend(shim.session().with_its_peers());
            }
            Ok(outcome)
        });
        let events = events.inspect(move |event| asks.observe(event)).boxed_local();
        let mut messages = responder.messages(events, Rc::clone(&self.router.store.runtime));
        while let Some(message) = messages.next().await {
            let outbox = if message.get("id").is_some() { &replies } else { &progress };
            let _ = outbox.send(message).await;
        }
    }

    async fn close(&self) {
        self.calls.borrow().values().for_each(|(_, call)| call.cancel());
        let unkept = self.session.get().filter(|session| !session.release());
        let ending = async {
            // Only a session whose id we made up is ended. ClawQL's default session is shared by everyone.
            if let Some(session) = unkept.map(|session| &session.id).filter(|id| id.is_made_up()) {
                self.router.remote.end(&SandboxId::Session(session.clone())).await;
            }
        };
        join(ending, self.servers.close()).await;
    }
}
