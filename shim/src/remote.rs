//! The `bridge` backend: forwards whole calls through the client crate.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::fs::File;
use std::rc::{Rc, Weak};

use anyhow::{Context, Result, anyhow, bail, ensure};
use http::Response;
use sandbridge_client::{Client, Error};
use sandbridge_protocol::guest::Visit;
use sandbridge_protocol::{
    Action, Backend, Call, Event, Failure, FailureKind, Mode, Outcome, Run, SandboxId, Signal,
    Uuid, describe_error,
};
use sandbridge_service::settings::name;
use sandbridge_service::{Body, Emitter, Store};
use tokio::sync::Mutex;

use crate::blobs::DiskBlobs;
use crate::body::received;
use crate::settings::{Clawql, Config, TOKEN_VARIABLE, clawql, read_text, variable};

/// The bridge that the settings name.
pub struct Connection {
    config: Config,
    client: OnceCell<Client>,
}

impl Connection {
    pub fn new(config: Config) -> Self {
        Self { config, client: OnceCell::new() }
    }

    /// A client for the bridge. The token is read anew each time.
    pub fn client(&self) -> Result<Client> {
        let url = self.config.shim.bridge_url.as_deref().ok_or_else(|| {
            self.unset(
                clawql::URL,
                &name("bridge_url"),
                "Deploy a bridge, and give its address there",
            )
        })?;
        let token = self.token()?;
        if let Some(client) = self.client.get() {
            return Ok(client.with_token(token));
        }
        let builder = Client::builder(url, token).allow_http(self.config.shim.allow_http);
        let account = self.config.clawql.as_ref().and_then(Clawql::account_id);
        let client =
            account.into_iter().fold(builder, sandbridge_client::Builder::account_id).build();
        let client = client.map_err(|error| self.failure(error))?;
        Ok(self.client.get_or_init(|| client).clone())
    }

    pub fn failure(&self, error: Error) -> Failure {
        let kind = match &error {
            Error::Failed(failure) => return failure.clone(),
            Error::Busy { .. } => FailureKind::Busy,
            error if error.never_started() => FailureKind::Unavailable,
            _ => FailureKind::Unknown,
        };
        let message = match (error, &self.config.shim.bridge_url) {
            (Error::Unreachable(cause), Some(url)) => {
                format!("the bridge at {url} cannot be reached: {}", describe_error(cause.as_ref()))
            }
            (error @ Error::PlainHttp, _) => {
                format!("{error}. Use https, or set {}", name("allow_http"))
            }
            (error, _) => error.to_string(),
        };
        Failure::new(kind, message)
    }

    fn token(&self) -> Result<String> {
        let Some(file) = &self.config.shim.token_file else {
            let inherited = || Some(self.config.clawql.as_ref()?.token()?.to_owned());
            let ours = format!("{TOKEN_VARIABLE} or --token-file");
            let unset = || {
                self.unset(
                    clawql::TOKEN,
                    &ours,
                    "It must hold a personal token, or the bridge's BRIDGE_SECRET",
                )
            };
            return variable(TOKEN_VARIABLE).or_else(inherited).ok_or_else(unset);
        };
        let context = || format!("{}: {}", name("token_file"), file.display());
        let token = File::open(file).and_then(read_text).with_context(context)?.trim().to_owned();
        ensure!(token.lines().count() == 1, "{} must hold the token alone, on one line", context());
        Ok(token)
    }

    fn unset(&self, clawqls: &str, ours: &str, advice: &str) -> anyhow::Error {
        anyhow!(
            "{} is not set. {advice}",
            if self.config.clawql.is_some() { clawqls } else { ours }
        )
    }

    /// Fails if the user asked for something that only a local sandbox can give.
    pub fn check_settings(&self) -> Result<()> {
        let shim = &self.config.shim;
        let local = [
            ("project", shim.project),
            ("allow_git", shim.allow_git),
            ("workspace", shim.workspace.is_some()),
            ("mount", !shim.mount.is_empty()),
            ("env", !shim.env.is_empty()),
            ("python", shim.python.is_some()),
            ("allow_network", self.config.shared.allow_network),
            ("allow_host", !self.config.shared.allow_host.is_empty()),
            ("secret", !self.config.shared.secret.is_empty()),
            ("secret_header", !self.config.shared.secret_header.is_empty()),
            ("fresh_tmp", self.config.shared.fresh_tmp),
            ("no_packages", self.config.shared.no_packages),
        ];
        if let Some((setting, _)) = local.into_iter().find(|(_, is_set)| *is_set) {
            bail!(
                "a bridge cannot honour {} from here. Set it on the bridge, drop it, or choose a local backend",
                name(setting)
            );
        }
        Ok(())
    }
}

/// The backend that forwards calls to a bridge.
pub struct Remote {
    pub connection: Connection,
    /// The files that are staged for upload from this machine, which the bridge has not seen yet.
    staged: Rc<DiskBlobs>,
    /// A lock for each session, so that its cells are sent one at a time. Requests could otherwise overtake each other.
    queues: RefCell<HashMap<SandboxId, Weak<Mutex<()>>>>,
}

impl Remote {
    pub fn new(config: Config, staged: Rc<DiskBlobs>) -> Self {
        Self { connection: Connection::new(config), staged, queues: RefCell::default() }
    }

    pub async fn call(&self, mut call: Call, emitter: &Emitter) -> Result<Outcome, Failure> {
        let client = self.connection.check_settings().and_then(|()| self.connection.client());
        let client = client.map_err(|error| Failure::unavailable(format!("{error:#}")))?;
        let is_exec = matches!(&call.action, Action::Run(run) if run.suits_clawql());
        let mut sent = Vec::new();
        let result = async {
            self.send_staged(&client, &mut call, &mut sent).await?;
            self.forward(&client, call, emitter).await
        };
        let result = result.await;
        for id in sent {
            // A failure to delete is ignored, since the bridge expires the file anyway.
            let _ = client.delete_file(&id).await;
        }
        let mut outcome = match result {
            Ok(outcome) => outcome,
            Err(error) => match &error {
                // If the bridge sends a page instead of JSON, ClawQL shows that page, so it goes in `stderr`.
                Error::NotJson { excerpt, .. } if is_exec => {
                    let mut outcome = Outcome::from(Failure::unknown(error.to_string()));
                    outcome.stderr.clone_from(excerpt);
                    outcome
                }
                _ => return Err(self.connection.failure(error)),
            },
        };
        outcome.backend = Some(Backend::Bridge);
        // A path from the bridge is dropped, since it would be taken for a file on this machine.
        outcome.path = None;
        Ok(outcome)
    }

    pub async fn signal(
        &self,
        sandbox: &SandboxId,
        call: Uuid,
        signal: Signal,
    ) -> Result<(), Failure> {
        let Some(client) = self.client_in_use() else { return Ok(()) };
        client.signal(sandbox, call, signal).await.map_err(|error| self.connection.failure(error))
    }

    pub async fn visit(
        &self,
        sandbox: &SandboxId,
        visit: &Visit,
    ) -> Result<Response<Body>, Failure> {
        let client =
            self.connection.client().map_err(|error| Failure::unavailable(format!("{error:#}")))?;
        let answer =
            client.visit(sandbox, visit).await.map_err(|error| self.connection.failure(error))?;
        Ok(Response::from(answer).map(received))
    }

    pub async fn end(&self, sandbox: &SandboxId) {
        if let Some(client) = self.client_in_use() {
            // A failure is ignored, since the bridge expires the session anyway.
            let _ = client.end_session(sandbox).await;
        }
    }

    fn client_in_use(&self) -> Option<Client> {
        self.connection.client.get().and_then(|_| self.connection.client().ok())
    }

    async fn send_staged(
        &self,
        client: &Client,
        call: &mut Call,
        sent: &mut Vec<String>,
    ) -> Result<(), Error> {
        let Action::Upload(upload) = &mut call.action else { return Ok(()) };
        for id in upload.file_ids.iter_mut().chain(&mut upload.directory_ids) {
            let staged = self
                .staged
                .open(&Store::file_key(&*id))
                .map_err(|error| Error::Setup(error.to_string()))?;
            if let Some((label, file)) = staged {
                *id = client.store_file(&label.name, file).await?;
                sent.push(id.clone());
            }
        }
        Ok(())
    }

    async fn forward(
        &self,
        client: &Client,
        call: Call,
        emitter: &Emitter,
    ) -> Result<Outcome, Error> {
        let mut stream = if matches!(call.action, Action::Run(Run { mode: Mode::Cell { .. }, .. }))
        {
            let queue = self.queue(&call.sandbox);
            let _turn = queue.lock().await;
            client.stream(call).await?
        } else {
            client.stream(call).await?
        };
        loop {
            match stream.next().await? {
                Some(Event::Done(outcome)) => return Ok(*outcome),
                Some(Event::Failed(failure)) => return Err(Error::Failed(failure)),
                Some(event) => emitter.send(event).await,
                None => return Err(Error::Interrupted("it ended before its result".into())),
            }
        }
    }

    fn queue(&self, sandbox: &SandboxId) -> Rc<Mutex<()>> {
        let mut queues = self.queues.borrow_mut();
        queues.retain(|_, queue| queue.strong_count() > 0);
        let queue = queues.get(sandbox).and_then(Weak::upgrade).unwrap_or_default();
        queues.insert(sandbox.clone(), Rc::downgrade(&queue));
        queue
    }
}
