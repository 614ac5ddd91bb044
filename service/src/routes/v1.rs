//! What the client crate needs, under `/v1/`.

use std::rc::Rc;

use http::Response;
use sandbridge_protocol::{BridgeInfo, Call, Failure, SandboxId, Signal, Token};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::start::OnDisconnect;
use super::{Exchange, Handled, reply};
use crate::check::shortened;
use crate::{Body, check};

impl Exchange {
    pub(super) fn info(&self) -> Response<Body> {
        let mut info = BridgeInfo::new(self.secret, self.bridge.fleet.abilities());
        info.allowance = Some(self.settings().allowance());
        reply::ok(&info)
    }

    pub(super) async fn call(self: &Rc<Self>, body: Body) -> Handled {
        let mut call: Call = self.parse(body).await?;
        check(&mut call, self.settings())?;
        let events = self.start(call, OnDisconnect::Cancel).await??;
        Ok(reply::events(Rc::clone(&self.bridge.store.runtime), events).await)
    }

    pub(super) async fn signal(&self, call: Token, body: Body) -> Handled {
        #[derive(Deserialize)]
        struct Request {
            sandbox: SandboxId,
            signal: Signal,
        }
        let Request { sandbox, signal } = self.parse(body).await?;
        self.bridge.fleet.signal(Some(&sandbox), call, signal).await;
        Ok(reply::ok(&json!({})))
    }

    pub(super) async fn end_session(&self, body: Body) -> Handled {
        #[derive(Deserialize)]
        struct Request {
            sandbox: SandboxId,
        }
        let Request { sandbox } = self.parse(body).await?;
        Ok(reply::ok(&json!({"ended": self.bridge.fleet.end(&sandbox).await?})))
    }

    pub(super) async fn parse<T: DeserializeOwned>(&self, body: Body) -> Result<T, Failure> {
        serde_json::from_slice(&self.read(body).await?).map_err(|error| {
            Failure::invalid(format!("Invalid request: {}", shortened(&error.to_string())))
        })
    }
}
