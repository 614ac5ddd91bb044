//! The operator's routes for personal tokens.

use futures::future::join_all;
use http::StatusCode;
use sandbridge_protocol::{Failure, User};
use serde::Deserialize;
use serde_json::json;

use super::inbound::decoded;
use super::view::Oversight;
use super::{Exchange, Handled, Refusal, reply};
use crate::Body;
use crate::team::{Credential, Kind, Member, Petition};

impl Exchange {
    pub(super) fn oversight(&self) -> Result<Oversight<'_>, Refusal> {
        self.view.oversight().ok_or_else(|| {
            let failure =
                Failure::refused("that needs the bridge's secret, and not a personal token");
            reply::json(StatusCode::FORBIDDEN, &failure).into()
        })
    }

    pub(super) async fn list_tokens(&self) -> Handled {
        let members = self.oversight()?.team.petition(Petition::Nothing).await?;
        let mut holders: Vec<_> = members.iter().map(Member::listed).collect();
        holders.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(reply::ok(&holders))
    }

    pub(super) async fn add_token(&self, body: Body) -> Handled {
        #[derive(Deserialize)]
        struct Request {
            name: String,
        }
        let team = self.oversight()?.team;
        let name: User = self.request.parse::<Request>(body).await?.name.parse()?;
        let Credential { text, digest } = Credential::new(Kind::Personal);
        team.petition(Petition::Add { name: name.clone(), token: digest }).await?;
        self.note("token_added", &name);
        let response = reply::ok(&json!({"name": name, "token": text}));
        Ok(reply::with_header(response, "cache-control", "no-store"))
    }

    /// It can be repeated, should a sandbox not have ended.
    pub(super) async fn revoke_token(&self, name: &str) -> Handled {
        let Oversight { fleet, team } = self.oversight()?;
        let name: User = decoded(name).parse()?;
        let had_token = team.has(&name).await.unwrap_or(true);
        team.petition(Petition::Revoke(name.clone())).await?;
        if had_token {
            self.note("token_revoked", &name);
        }
        let ending = async {
            let live = fleet
                .list()
                .await?
                .into_iter()
                .filter(|it| it.owner == name && it.asleep.is_none());
            let keys: Vec<_> = live.map(|listed| listed.key()).collect();
            let ended = join_all(keys.iter().map(|key| fleet.end(key))).await;
            ended.into_iter().map(|ended| ended.map(usize::from)).sum::<Result<usize, _>>()
        };
        let about = "the token is revoked, but its sandboxes may be running. Revoke it again";
        match ending.await.map_err(|failure| failure.about(about))? {
            0 if !had_token => Err(Failure::not_found(format!("{name} has no token")).into()),
            ended => Ok(reply::ok(&json!({"ended": ended}))),
        }
    }

    fn note(&self, event: &str, user: &User) {
        let line = json!({"event": event, "user": user, "secret": self.secret});
        self.request.audit(self.request.runtime.now(), line);
    }
}
