//! What the client crate needs, under `/v1/`.

use std::rc::Rc;

use http::{Response, StatusCode};
use sandbridge_protocol::{
    BridgeInfo, Call, Failure, PROTOCOL, PROTOCOL_HEADER, SandboxId, SandboxKey, Signal, User,
    Uuid, protocol_mismatch,
};
use serde::Deserialize;
use serde_json::json;

use super::inbound::invalid;
use super::start::OnDisconnect;
use super::view::Oversight;
use super::{Exchange, Handled};
use crate::team::RosterCommand;
use crate::{Body, check, reply};

impl Exchange {
    pub(super) fn info(&self) -> Response<Body> {
        reply::ok(&BridgeInfo {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            protocol: PROTOCOL,
            secret: self.admitted_by.to_owned(),
            user: self.view.user().without_id(),
            abilities: self.view.abilities(),
            allowance: self.settings().allowance(),
            conditions: self.view.conditions(self.settings()),
            features: ["jobs", "files", "sessions", "web", "team"].map(str::to_owned).into(),
        })
    }

    pub(super) async fn call(self: &Rc<Self>, body: Body) -> Handled {
        let bytes = self.request.read(body).await?;
        if let Some(theirs) = self.request.header(PROTOCOL_HEADER).and_then(|it| it.parse().ok())
            && theirs != PROTOCOL
        {
            return Err(
                reply::json(StatusCode::BAD_REQUEST, &protocol_mismatch(theirs, PROTOCOL)).into()
            );
        }
        let mut call: Call =
            crate::json::parse(&bytes).and_then(serde_json::from_value).map_err(|error| {
                Failure::invalid(format!(
                    "{}. If this client is from an earlier release, upgrade it",
                    invalid(error)
                ))
            })?;
        check(&mut call, self.settings())?;
        let events = self.start(call.into(), OnDisconnect::Cancel).await??;
        Ok(reply::events(Rc::clone(&self.request.runtime), events).await)
    }

    pub(super) async fn signal(&self, call: Uuid, body: Body) -> Handled {
        #[derive(Deserialize)]
        struct Request {
            sandbox: SandboxId,
            signal: Signal,
        }
        let Request { sandbox, signal } = self.request.parse(body).await?;
        self.view.signal(Some(&sandbox), call, signal).await;
        Ok(reply::ok(&json!({})))
    }

    pub(super) async fn end_session(&self, body: Body) -> Handled {
        #[derive(Deserialize)]
        struct Request {
            sandbox: String,
            owner: Option<User>,
        }
        let Request { sandbox, owner } = self.request.parse(body).await?;
        let id = SandboxId::from_id_or_name(&sandbox)?;
        let ended = match owner.filter(|owner| owner.name() != self.view.user().name()) {
            Some(name) => {
                let Oversight { sandboxes, team } = self.oversight()?;
                let members = team.ask_roster(RosterCommand::List).await?;
                match members.into_iter().find(|member| member.is_named(&name)) {
                    Some(member) => sandboxes.end(&SandboxKey { user: member.user, id }).await,
                    None => Ok(false),
                }
            }
            None => self.view.end(&id).await,
        };
        Ok(reply::ok(&json!({"ended": ended?})))
    }
}
