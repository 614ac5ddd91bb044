//! OAuth's authorization step, in a browser: a person enters their token, and the client gets a code.

use http::{Method, StatusCode};
use serde_json::json;
use url::Url;

use super::client::Client;
use super::{Denial, Flow, Form, page, read};
use crate::routes::Handled;
use crate::team::{Credential, Digest, Kind, Proof, RosterCommand};
use crate::{Body, reply};

/// A client's authorization request, once it has been checked.
struct Application {
    client: Client,
    redirect: Url,
    proof: Proof,
    form: Form,
}

impl Flow<'_> {
    pub(super) async fn authorize(&self, body: Body) -> Handled {
        // Anybody can register any redirect address, so an error is shown here rather than redirected there.
        let Application { client, redirect, proof, form } =
            self.application().await.map_err(|denial| page::refusal(&denial.description))?;
        let origin = self.request.origin();
        let answer = |field: (&str, &str)| {
            let mut back = redirect.clone();
            let state = form.get("state").map(|it| ("state", it));
            // `iss` is sent but not advertised, since some versions of Codex drop it and then insist on it.
            back.query_pairs_mut().extend_pairs([field, ("iss", &origin)].into_iter().chain(state));
            back
        };
        let ask =
            |problem| page::sign_in(&origin, &client, &answer(("error", "access_denied")), problem);
        if self.request.head.method == Method::GET {
            return Ok(ask(None));
        }
        let filled = read(body).await.and_then(|body| Form::parse(&body));
        let filled = filled.map_err(|denial| page::refusal(&denial.description))?;
        let token = filled.get("token").unwrap_or_default().trim();
        let code = Credential::new(Kind::Code);
        let signing_in = async {
            let Some(holder) = self.team.holder(Kind::Personal, token).await? else {
                return Ok(None);
            };
            let command = RosterCommand::SignIn {
                token: Digest::of(token),
                client_id: Digest::of(&client.id),
                client_name: client.name(),
                resource: self.request.resource(),
                code: code.digest,
                proof,
            };
            self.team.ask_roster(command).await.map(|_| Some(holder.identity.user.without_id()))
        };
        let user = match signing_in.await {
            Ok(Some(user)) => user,
            Ok(None) => {
                return Ok(ask(Some("That is not a personal token of this bridge.".to_owned())));
            }
            Err(failure) => return Ok(ask(Some(format!("It did not work: {failure}.")))),
        };
        let back = answer(("code", &code.text));
        let line = json!({"event": "signed_in", "user": user, "client": client.name(), "returnsTo": page::destination(&back)});
        self.request.audit(self.request.runtime.now(), line);
        let headers = [
            ("location", back.as_str()),
            ("cache-control", "no-store"),
            ("referrer-policy", "no-referrer"),
        ];
        Ok(reply::with_headers(reply::empty(StatusCode::SEE_OTHER), headers))
    }

    async fn application(&self) -> Result<Application, Denial> {
        let form = Form::parse(self.request.head.uri.query().unwrap_or_default().as_bytes())?;
        if form.require("response_type")? != "code" {
            return Err(Denial::invalid("the response_type must be code"));
        }
        let challenge = form
            .get("code_challenge")
            .filter(|_| form.get("code_challenge_method") == Some("S256"));
        let challenge = challenge.and_then(Digest::parse);
        let challenge = challenge
            .ok_or_else(|| Denial::invalid("it needs PKCE: a code_challenge of the method S256"))?;
        self.check_resource(&form)?;
        let client =
            Client::find(form.require("client_id")?, self.web, &*self.request.runtime).await?;
        let uri = match (form.get("redirect_uri"), &client.metadata.redirect_uris[..]) {
            (None, [only]) => only,
            _ => form.require("redirect_uri")?,
        };
        let redirect = client.redirect(uri)?;
        let redirect_uri = Some(Digest::of(uri));
        Ok(Application { client, redirect, proof: Proof { challenge, redirect_uri }, form })
    }
}
