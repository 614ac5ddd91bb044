//! OAuth's token step: a client exchanges a code or a refresh token for new tokens.

use http::StatusCode;
use sandbridge_protocol::FailureKind;
use serde_json::json;

use super::{Denial, Flow, Form, uncached};
use crate::routes::Handled;
use crate::team::{ACCESS_LIFE, Credential, Digest, Exchange, Kind, Proof, RosterCommand};

impl Flow<'_> {
    pub(super) async fn token(&self, form: &Form) -> Handled {
        let (kind, field, proof) = match form.require("grant_type")? {
            "authorization_code" => {
                let challenge = Digest::of(form.require("code_verifier")?);
                let redirect_uri = form.get("redirect_uri").map(Digest::of);
                (Kind::Code, "code", Some(Proof { challenge, redirect_uri }))
            }
            "refresh_token" => (Kind::Refresh, "refresh_token", None),
            _ => {
                let why = "the grant_type must be authorization_code or refresh_token";
                return Err(Denial::new("unsupported_grant_type", why).into());
            }
        };
        let pass = form.require(field)?;
        let client_id = Digest::of(form.require("client_id")?);
        self.check_resource(form)?;
        let refused =
            |why: &str| Denial::new("invalid_grant", format!("the {field} was refused: {why}"));
        let holder = self.team.holder(kind, pass).await?;
        if holder.is_none_or(|holder| holder.resource != Some(self.request.resource())) {
            return Err(refused("it is unknown, or has expired or been revoked").into());
        }
        let [access, refresh] = [Kind::Access, Kind::Refresh].map(Credential::new);
        let exchange = Exchange {
            pass: Digest::of(pass),
            client_id,
            proof,
            access: access.digest,
            refresh: refresh.digest,
        };
        match self.team.ask_roster(RosterCommand::Exchange(exchange)).await {
            Err(failure) if failure.kind == FailureKind::Refused => {
                Err(refused(&failure.message).into())
            }
            Err(failure) => Err(failure.into()),
            Ok(_) => Ok(uncached(
                StatusCode::OK,
                &json!({
                    "access_token": access.text,
                    "token_type": "Bearer",
                    "expires_in": ACCESS_LIFE.as_secs(),
                    "refresh_token": refresh.text,
                }),
            )),
        }
    }
}
