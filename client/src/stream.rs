//! A call that is under way.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use sandbridge_protocol::sse::{DecodeError, Decoder};
use sandbridge_protocol::{Call, Event, Outcome, SandboxId, Signal, Stream, Uuid};
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::ids::HeldId;
use crate::{Client, Error, before, deadline_after};

/// How long a cancelled call may take to stop. Its id stays reserved for that long.
const WINDING_DOWN: Duration = Duration::from_secs(20);

/// The events of one call, from [`Client::stream`]. Dropping it before the last cancels the call.
#[derive(Debug)]
pub struct CallStream {
    client: Client,
    sandbox: SandboxId,
    id: Uuid,
    /// Reserves the call's id until the bridge is done with it.
    claim: Option<HeldId>,
    allowance: Duration,
    deadline: Instant,
    response: Option<reqwest::Response>,
    decoder: Decoder,
    /// The events made from the outcome of a bridge that cannot stream.
    replayed: VecDeque<Event>,
    /// Whether the bridge may still be working on the call.
    is_open: bool,
    /// The input to send once the call asks for it, and then the task that sends it.
    input: Option<Bytes>,
    sending: JoinSet<Result<(), Error>>,
}

impl CallStream {
    pub(crate) fn new(client: Client, call: &Call, claim: HeldId, allowance: Duration) -> Self {
        Self {
            decoder: Decoder::new(client.max_reply),
            client,
            sandbox: call.sandbox.clone(),
            id: call.id,
            claim: Some(claim),
            allowance,
            deadline: deadline_after(allowance),
            response: None,
            replayed: VecDeque::new(),
            is_open: true,
            input: None,
            sending: JoinSet::new(),
        }
    }

    /// The call's id, for use with [`Client::signal`].
    pub fn id(&self) -> Uuid {
        self.id
    }

    /// Has the stream answer [`Event::WantsInput`] with `input`.
    #[must_use]
    pub fn with_input(mut self, input: impl Into<Bytes>) -> Self {
        self.input = Some(input.into());
        self
    }

    /// The next event. [`Event::Done`] or [`Event::Failed`] is the last, and `None` follows it.
    pub async fn next(&mut self) -> Result<Option<Event>, Error> {
        let Some(response) = &mut self.response else { return Ok(self.replayed.pop_front()) };
        let reading = async {
            tokio::select! {
                biased;
                event = read_event(response, &mut self.decoder) => event,
                Some(Ok(Err(error))) = self.sending.join_next() => Err(Error::Interrupted(error.into())),
            }
        };
        let event =
            before(self.deadline, reading).await.unwrap_or(Err(Error::Deadline(self.allowance)))?;
        if matches!(event, Event::Progress { .. } | Event::Bytes { .. }) {
            // The deadline starts again. The code may not have started yet, or its output may take long to arrive.
            self.deadline = deadline_after(self.allowance);
        }
        if let Some(input) = self.input.take_if(|_| event == Event::WantsInput) {
            self.sending.spawn(send_input(
                self.client.clone(),
                self.sandbox.clone(),
                self.id,
                input,
            ));
        }
        if event.is_last() {
            self.is_open = false;
            self.claim = None;
            // A connection can be used again only once its reply has been read to the end.
            if let Some(mut response) = self.response.take() {
                let _ = tokio::time::timeout(Duration::from_millis(20), response.chunk()).await;
            }
        }
        Ok(Some(event))
    }

    /// The same events as a [`futures::Stream`], which also ends after an error.
    pub fn into_stream(self) -> impl futures::Stream<Item = Result<Event, Error>> + Send + Unpin {
        Box::pin(futures::stream::try_unfold(self, |mut call| async move {
            Ok(call.next().await?.map(|event| (event, call)))
        }))
    }

    /// Skips to the end of the call.
    pub async fn outcome(mut self) -> Result<Outcome, Error> {
        while let Some(event) = self.next().await? {
            if let Some(result) = event.into_result() {
                return result.map_err(Error::Failed);
            }
        }
        Err(Error::Setup("the outcome has already been read".to_owned()))
    }

    /// Stops the call. Its outcome still arrives, with the output so far.
    pub async fn cancel(&self) -> Result<(), Error> {
        self.client.signal(&self.sandbox, self.id, Signal::Cancel).await
    }

    pub(crate) async fn in_time<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        before(self.deadline, work).await.unwrap_or(Err(Error::Deadline(self.allowance)))
    }

    pub(crate) fn follow(&mut self, response: reqwest::Response) {
        self.response = Some(response);
    }

    pub(crate) fn replay(&mut self, outcome: Outcome) {
        self.is_open = false;
        let streams = [(Stream::Stdout, &outcome.stdout), (Stream::Stderr, &outcome.stderr)];
        let written = streams.into_iter().filter(|(_, text)| !text.is_empty());
        self.replayed
            .extend(written.map(|(stream, text)| Event::Output { stream, text: text.clone() }));
        self.replayed.push_back(Event::Done(Box::new(outcome)));
    }

    /// Gives up on a call that failed to open with `error`. It is cancelled only if the request may have arrived.
    pub(crate) fn abandon(mut self, error: Error) -> Error {
        self.is_open = matches!(error, Error::Interrupted(_));
        error
    }
}

async fn send_input(
    client: Client,
    sandbox: SandboxId,
    call: Uuid,
    mut input: Bytes,
) -> Result<(), Error> {
    let mut offset = 0;
    loop {
        let data = input.split_to(input.len().min(Signal::PIECE));
        let size = data.len() as u64;
        client.signal(&sandbox, call, Signal::Input { offset, data }).await?;
        if size == 0 {
            return Ok(());
        }
        offset += size;
    }
}

async fn read_event(
    response: &mut reqwest::Response,
    decoder: &mut Decoder,
) -> Result<Event, Error> {
    loop {
        match decoder.pop() {
            Ok(Some(event)) => return Ok(event),
            Ok(None) => {}
            Err(DecodeError::TooLong(limit)) => return Err(Error::ReplyTooLarge(limit)),
            Err(error) => return Err(Error::Interrupted(error.to_string().into())),
        }
        let chunk = response.chunk().await?;
        decoder
            .push(&chunk.ok_or_else(|| Error::Interrupted("it ended before its result".into()))?);
    }
}

impl Drop for CallStream {
    fn drop(&mut self) {
        // The call is cancelled by a signal, since a Worker can take seconds to notice that a connection has closed.
        if let (true, Ok(runtime)) = (self.is_open, tokio::runtime::Handle::try_current()) {
            let client = self.client.clone();
            let sandbox = self.sandbox.clone();
            let id = self.id;
            let claim = self.claim.take();
            runtime.spawn(async move {
                let _ = client.signal(&sandbox, id, Signal::Cancel).await;
                tokio::time::sleep(WINDING_DOWN).await;
                drop(claim);
            });
        }
    }
}
