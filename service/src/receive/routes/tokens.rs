//! The operator's routes for personal tokens.

use futures::future::join_all;
use http::{Response, StatusCode};
use sandbridge_protocol::{Failure, SandboxKey, User};
use serde::Deserialize;
use serde_json::json;

use super::inbound::decoded;
use super::view::Oversight;
use super::{EarlyResponse, Exchange, Handled};
use crate::team::{Credential, Kind, Member, RosterCommand};
use crate::{Body, reply};

impl Exchange {
    pub(super) fn oversight(&self) -> Result<Oversight<'_>, EarlyResponse> {
        self.view.oversight().ok_or_else(|| {
            let failure =
                Failure::refused("that needs the bridge's secret, and not a personal token");
            reply::json(StatusCode::FORBIDDEN, &failure).into()
        })
    }

    pub(super) async fn list_tokens(&self) -> Handled {
        let members = self.oversight()?.team.ask_roster(RosterCommand::List).await?;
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
        team.ask_roster(RosterCommand::Add { name: name.clone(), token: digest }).await?;
        self.note("token_added", &name);
        Ok(shown_once(&name, &text))
    }

    /// Replaces a user's token. Their processes are ended, since whoever had the old token may have started them. Their
    /// files stay.
    pub(super) async fn rotate_token(&self, name: &str) -> Handled {
        let oversight = self.oversight()?;
        let name: User = decoded(name).parse()?;
        let Credential { text, digest } = Credential::new(Kind::Personal);
        oversight
            .team
            .ask_roster(RosterCommand::Rotate { name: name.clone(), token: digest })
            .await?;
        self.note("token_rotated", &name);
        oversight.team.wait_until_known().await;
        let about =
            "the old token no longer works, but its sandboxes may be running. Rotate it again";
        let suspended = oversight.suspend(|owner| owner.name() == name.name()).await;
        suspended.map_err(|failure| failure.about(about))?;
        Ok(shown_once(&name, &text))
    }

    /// Revokes a user's token, and stops their sandboxes. It is safe to repeat if a sandbox did not stop.
    pub(super) async fn revoke_token(&self, name: &str) -> Handled {
        let oversight = self.oversight()?;
        let name: User = decoded(name).parse()?;
        // A bridge that has turned personal tokens off lists none, and still revokes them.
        let members = oversight.team.ask_roster(RosterCommand::List).await.ok();
        let had_token = members.is_none_or(|all| all.iter().any(|member| member.is_named(&name)));
        oversight.team.ask_roster(RosterCommand::Revoke(name.clone())).await?;
        if had_token {
            self.note("token_revoked", &name);
            oversight.team.wait_until_known().await;
        }
        let stopping = async {
            // The roster is read again, since the name may have been given to a new user meanwhile.
            let members = oversight.team.ask_roster(RosterCommand::List).await.unwrap_or_default();
            let is_revoked = |owner: &User| {
                owner.name() == name.name() && members.iter().all(|it| it.user != *owner)
            };
            let stopped = oversight.suspend(is_revoked).await?;
            // Sandboxes that did not fall asleep are ended, since they would hold places that nobody can use.
            for sandbox in oversight.awake(is_revoked).await? {
                oversight.sandboxes.end(&sandbox).await?;
            }
            Ok::<_, Failure>(stopped)
        };
        let about = "the token is revoked, but its sandboxes may be running. Revoke it again";
        match stopping.await.map_err(|failure| failure.about(about))? {
            0 if !had_token => Err(Failure::not_found(format!("{name} has no token")).into()),
            stopped => Ok(reply::ok(&json!({"ended": stopped}))),
        }
    }

    fn note(&self, event: &str, user: &User) {
        let line = json!({"event": event, "user": user, "secret": self.admitted_by});
        self.request.audit(self.request.runtime.now(), line);
    }
}

impl Oversight<'_> {
    async fn awake(&self, is_wanted: impl Fn(&User) -> bool) -> Result<Vec<SandboxKey>, Failure> {
        let all = self.sandboxes.list().await?.into_iter();
        Ok(all
            .filter(|it| it.asleep.is_none() && is_wanted(&it.owner))
            .map(|it| it.key())
            .collect())
    }

    /// Suspends the sandboxes of the users that `is_wanted` selects, and returns how many were awake.
    async fn suspend(&self, is_wanted: impl Fn(&User) -> bool) -> Result<usize, Failure> {
        let awake = self.awake(is_wanted).await?;
        let results = join_all(awake.iter().map(|sandbox| self.sandboxes.suspend(sandbox))).await;
        results.into_iter().collect::<Result<(), _>>().map(|()| awake.len())
    }
}

fn shown_once(name: &User, token: &str) -> Response<Body> {
    let response = reply::ok(&json!({"name": name, "token": token}));
    reply::with_header(response, "cache-control", "no-store")
}
