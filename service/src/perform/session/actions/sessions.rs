//! Restarts a session's interpreters, takes it back to a checkpoint, or copies it to another by way of a snapshot in the store.

use std::time::Duration;

use sandbridge_protocol::guest::Endpoint;
use sandbridge_protocol::{
    Failure, FailureKind, ManageSession, Outcome, SandboxId, SandboxKey, Uuid,
};

use super::Context;
use crate::session::guest::{Fault, file_body};
use crate::session::guests::{StartFrom, fork_key};
use crate::session::saves;
use crate::{Body, notices};

/// A fork's snapshot is deleted once it has been used, or else after this long.
const FORK_LIFE: Duration = Duration::from_hours(1);

pub async fn manage(context: &Context<'_>, request: &ManageSession) -> Result<Outcome, Failure> {
    match request {
        ManageSession::Restart => restart(context).await,
        ManageSession::Fork { to } => fork(context, to).await,
        ManageSession::Checkpoint => checkpoint(context).await,
        ManageSession::Restore => restore(context).await,
        ManageSession::List | ManageSession::End => {
            Err(Failure::invalid("that is the lifecycle's to do"))
        }
    }
}

async fn restart(context: &Context<'_>) -> Result<Outcome, Failure> {
    let Context { guests, caller, .. } = *context;
    if let Some(guest) = guests.existing(caller).await? {
        guests
            .transfer(&guest, caller, guest.request(Endpoint::EndInterpreters, Body::empty()))
            .await?;
        if let Some(report) = &mut *guests.pending.restore_report.borrow_mut() {
            report.woken.variables = None;
        }
    }
    Ok(Outcome::succeeded())
}

async fn checkpoint(context: &Context<'_>) -> Result<Outcome, Failure> {
    let Context { guests, caller, .. } = *context;
    let guest = context.guest().await?;
    let marking =
        guests.transfer(&guest, caller, guest.request(Endpoint::Checkpoint, Body::empty()));
    marking.await.map_err(|failure| {
        match failure.kind {
            FailureKind::TooLarge => notices::no_room_for_checkpoint(),
            _ => failure,
        }
        .about("no checkpoint was taken")
    })?;
    Ok(Outcome::succeeded())
}

async fn restore(context: &Context<'_>) -> Result<Outcome, Failure> {
    let Context { guests, caller, .. } = *context;
    let guest = guests
        .existing(caller)
        .await?
        .ok_or_else(|| Failure::not_found("this session has no checkpoint"))?;
    let restoring = guest.call(Endpoint::RestoreCheckpoint, Body::empty());
    let woken = guests.transfer(&guest, caller, restoring).await?;
    // A report of waking would describe what has just been replaced.
    guests.pending.restore_report.take();
    Ok(Outcome {
        notices: vec![notices::restored(&woken, &context.services.settings)],
        ..Outcome::succeeded()
    })
}

async fn fork(context: &Context<'_>, to: &SandboxId) -> Result<Outcome, Failure> {
    let Context { services, guests, caller, .. } = *context;
    if guests.backend.has_users_workspace() {
        return Err(notices::fork_of_users_workspace());
    }
    let has_begun = guests.has_ever_started() || guests.is_starting();
    if matches!(guests.start_from(), Some(StartFrom::New)) && !has_begun {
        return Err(notices::no_such_session().about("there is nothing to fork"));
    }
    let guest = context.guest().await?;
    let snapshot = Uuid::random();
    let key = fork_key(snapshot);
    let copying = async {
        let response = guest.request(Endpoint::Fork, Body::empty()).await?;
        let limit = services.settings.max_disk.0.saturating_mul(2);
        saves::size_within(&response, limit).map_err(Fault::Refused)?;
        let expiry = services.runtime.after(FORK_LIFE);
        services
            .store
            .put_snapshot(&key, Some(expiry), file_body(response)?)
            .await
            .map_err(Fault::Refused)
    };
    let not_forked = |failure: Failure| failure.about("nothing was forked");
    guests.transfer(&guest, caller, copying).await.map_err(not_forked)?;
    let adopted = guests.backend.fork(&SandboxKey::new(&context.sandbox.user, to), snapshot).await;
    // If this fails, the snapshot expires anyway.
    let _ = services.store.blobs.delete(&key).await;
    Ok(Outcome { notices: adopted.map_err(not_forked)?, ..Outcome::succeeded() })
}
