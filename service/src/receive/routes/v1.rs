//! What the client crate needs, under `/v1/`.

use std::rc::Rc;

use http::Response;
use sandbridge_protocol::{BridgeInfo, Call, SandboxId, SandboxKey, Signal, Token, User};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::inbound::invalid;
use super::start::OnDisconnect;
use super::view::Oversight;
use super::{Exchange, Handled};
use crate::team::RosterCommand;
use crate::{Body, check, reply};

impl Exchange {
    pub(super) fn info(&self) -> Response<Body> {
        let mut info = BridgeInfo::new(self.secret, self.view.abilities());
        info.user = self.view.user().without_id();
        info.allowance = Some(self.settings().allowance());
        reply::ok(&info)
    }

    pub(super) async fn call(self: &Rc<Self>, body: Body) -> Handled {
        let mut call: Call = self.request.parse(body).await?;
        check(&mut call, self.settings())?;
        let events = self.start(call, OnDisconnect::Cancel).await??;
        Ok(reply::events(Rc::clone(&self.request.runtime), events).await)
    }

    pub(super) async fn signal(&self, call: Token, body: Body) -> Handled {
        #[derive(Deserialize)]
        struct Request {
            sandbox: SandboxId,
            signal: Sent,
        }
        /// A [`Signal`] whose answer stays text, so that it may have any number of values.
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        enum Sent {
            Cancel,
            Answer { ask: u64, result: Result<Box<RawValue>, String> },
        }
        let Request { sandbox, signal } =
            serde_json::from_slice(&self.request.read(body).await?).map_err(invalid)?;
        let signal = match signal {
            Sent::Cancel => Signal::Cancel,
            Sent::Answer { ask, result } => {
                Signal::AnswerAsText { ask, result: result.map(|json| json.get().to_owned()) }
            }
        };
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
                let Oversight { fleet, team } = self.oversight()?;
                let members = team.ask_roster(RosterCommand::List).await?;
                match members.into_iter().find(|member| member.is_named(&name)) {
                    Some(member) => fleet.end(&SandboxKey { user: member.user, id }).await,
                    None => Ok(false),
                }
            }
            None => self.view.end(&id).await,
        };
        Ok(reply::ok(&json!({"ended": ended?})))
    }
}
