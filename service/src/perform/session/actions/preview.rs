//! Opens a server in the sandbox to a browser, and passes on the browser's visits.

use http::Response;
use sandbridge_protocol::guest::{Endpoint, RESPONSE_HEAD, Visit};
use sandbridge_protocol::{Failure, FailureKind, Outcome, Preview, Uuid};

use super::Context;
use crate::Body;
use crate::session::guest::Guest;

pub async fn open(context: &Context<'_>, preview: Preview) -> Result<Outcome, Failure> {
    let Context { guests, caller, .. } = *context;
    let Some(guest) = guests.existing(caller).await? else {
        return Err(Failure::refused(
            "nothing is running in this session. Start the server first, with `wait`",
        ));
    };
    let id = preview.id.unwrap_or_else(Uuid::random);
    guests
        .transfer(
            &guest,
            caller,
            guest.request(Endpoint::OpenPreview(id), Body::json(&preview.port)),
        )
        .await?;
    let mut outcome = Outcome::succeeded();
    if preview.id.is_none() {
        outcome.url = Some(context.user_store.open_preview(id, &context.sandbox.id).await?);
    }
    Ok(outcome)
}

/// Passes `visit` to the guest, and returns only the [`RESPONSE_HEAD`] header and the body of its answer.
pub async fn visit(guest: &Guest, visit: &Visit) -> Result<Response<Body>, Failure> {
    let answer =
        match guest.services.in_time(guest.request(Endpoint::Visit, Body::json(visit))).await {
            Err(failure) if failure.kind == FailureKind::NotFound => return Err(preview_ended()),
            answer => answer?,
        };
    let (mut head, body) = answer.into_parts();
    let mut passed = Response::new(body);
    if let Some(head) = head.headers.remove(RESPONSE_HEAD) {
        passed.headers_mut().insert(RESPONSE_HEAD, head);
    }
    Ok(passed)
}

pub fn preview_ended() -> Failure {
    Failure::not_found(
        "This preview has ended with its session, or has expired. Ask for a new one.",
    )
}
