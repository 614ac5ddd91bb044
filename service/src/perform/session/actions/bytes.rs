//! Reads and writes a whole file for a program. The bytes pass through, and are never held.

use futures::{TryFutureExt, TryStreamExt};
use sandbridge_protocol::guest::Endpoint;
use sandbridge_protocol::{Event, Failure, Outcome, ReadBytes, Stream, WriteBytes};

use super::Context;
use crate::Body;
use crate::session::guest::{Fault, file_body};

pub async fn read(context: &Context<'_>, wanted: &ReadBytes) -> Result<Outcome, Failure> {
    let Context { services, guests, caller, .. } = *context;
    let guest = context.guest().await?;
    let reading = async {
        let opening =
            async { file_body(guest.request(Endpoint::ReadBytes, Body::json(wanted)).await?) };
        let mut file = guests
            .transfer(&guest, caller, opening)
            .await?
            .at_most(services.settings.max_file_size.0);
        // Each piece has a deadline of its own, since a guest is destroyed at one, and a slow reader is not its fault.
        while let Some(data) =
            guests.transfer(&guest, caller, file.try_next().map_err(Fault::from)).await?
        {
            caller
                .unless_cancelled(caller.events.send(Event::Bytes { stream: Stream::Stdout, data }))
                .await;
        }
        Ok(Outcome::succeeded())
    };
    reading
        .await
        .map_err(|failure: Failure| failure.about(format!("{:?} cannot be read", wanted.path)))
}

pub async fn write(
    context: &Context<'_>,
    WriteBytes { path, size }: &WriteBytes,
) -> Result<Outcome, Failure> {
    let Context { services, caller, .. } = *context;
    let guest = context.guest().await?;
    let sending = guest.send_file::<()>(
        Endpoint::WriteBytes(path.clone()),
        *size,
        caller.input().exactly(*size),
    );
    // The pace is the caller's, so running out of time does not count against the guest either.
    let written = caller.unless_cancelled(services.in_time(sending)).await;
    let written = written.unwrap_or_else(|| Err(Failure::refused("the call was cancelled")));
    written
        .map(|()| Outcome::succeeded())
        .map_err(|failure| failure.about(format!("{path:?} cannot be written")))
}
