//! `POST /exec`: ClawQL's route, with its order of checks and its messages.

use std::rc::Rc;

use http::StatusCode;
use sandbridge_protocol::{Call, Failure, Language, Mode, Notice, NoticeKind, Run, SandboxId};
use serde::Deserialize;
use serde_json::{Value, json};

use super::start::OnDisconnect;
use super::{Exchange, Handled};
use crate::mcp::{Persistence, seconds};
use crate::text::shortened;
use crate::{Body, Settings, check, final_result, json, reply};

impl Exchange {
    pub(super) async fn exec(self: &Rc<Self>, body: Body) -> Handled {
        let refusal = |error: &str| reply::json(StatusCode::BAD_REQUEST, &json!({"error": error}));
        let (mut call, hint) = {
            let body = json::parse(&self.request.read(body).await?)
                .map_err(|_| refusal("Invalid JSON"))?;
            let call = parse(&body, self.settings()).map_err(|error| refusal(&error))?;
            (call, note_unknown(&body))
        };
        check(&mut call, self.settings())?;
        let result = match self.start(call.into(), OnDisconnect::Cancel).await? {
            Ok(events) => final_result(events).await,
            Err(failure) => Err(failure),
        };
        // ClawQL's client drops every field that it does not know, and `error` too on a 200.
        Ok(match result {
            Ok(mut outcome) => {
                let error = outcome.error.as_deref().filter(|_| outcome.duration_ms.is_none());
                append(&mut outcome.stderr, error, &outcome.notices);
                // The hint is kept out of `stderr`, which existing callers that send unknown fields may rely on.
                outcome.notices.extend(hint);
                reply::ok(&outcome)
            }
            Err(failure) if failure.notices.is_empty() => reply::failure(&failure),
            Err(failure) => {
                let mut body = json!(failure);
                let mut stderr = String::new();
                append(&mut stderr, None, &failure.notices);
                body["stderr"] = stderr.into();
                reply::failure_as(failure.kind, &body)
            }
        })
    }
}

fn append(stderr: &mut String, error: Option<&str>, notices: &[Notice]) {
    for line in error.into_iter().chain(notices.iter().map(|notice| notice.message.as_str())) {
        if !stderr.is_empty() && !stderr.ends_with('\n') {
            stderr.push('\n');
        }
        stderr.extend(["[sandbridge] ", line, "\n"]);
    }
}

fn note_unknown(body: &Value) -> Option<Notice> {
    const KNOWN: [&str; 5] = ["code", "language", "sessionId", "persistenceMode", "timeoutMs"];
    let unknown = body.as_object()?.keys().filter(|name| !KNOWN.contains(&name.as_str()));
    let names: Vec<_> = unknown.take(10).map(|name| format!("{:?}", shortened(name))).collect();
    let message = format!(
        "POST /exec ignored {}: it takes only {}. POST /v1/tools/execute_code takes libraries and more.",
        names.join(", "),
        KNOWN.join(", "),
    );
    (!names.is_empty()).then(|| Notice::new(NoticeKind::Hint, message))
}

fn parse(body: &Value, settings: &Settings) -> Result<Call, String> {
    let code = body["code"].as_str().filter(|code| !code.is_empty()).ok_or("Missing code")?;
    let language = match word(&body["language"]) {
        Ok(None) => Language::Python,
        Ok(Some(language)) if language != Language::Go => language,
        _ => return Err("Invalid language".into()),
    };
    let persistence = word(&body["persistenceMode"]).map_err(|()| "Invalid persistenceMode")?;
    let sandbox = match persistence.unwrap_or_default() {
        Persistence::Ephemeral => SandboxId::ephemeral(),
        Persistence::Persistent => SandboxId::Persistent,
        Persistence::Session => {
            let name = word::<String>(&body["sessionId"])
                .map_err(|()| "Invalid sessionId: it must be a string")?;
            SandboxId::session(&name.unwrap_or_default())
                .map_err(|Failure { message, .. }| message)?
        }
    };
    let timeout = Option::<f64>::deserialize(&body["timeoutMs"])
        .map_err(|_| "Invalid timeoutMs: it must be a number")?;
    // An old client sends no timeout, and may wait for as long as the limit allows.
    let timeout = timeout.map_or(settings.max_timeout, |ms| seconds(ms / 1000.0));
    Ok(Call::new(sandbox, Run::new(Mode::Exec, language, code).timeout(timeout)))
}

/// Reads an optional string as a `T`. Objects are refused, since serde would accept `{"python": null}` as a variant.
fn word<'a, T: Deserialize<'a>>(value: &'a Value) -> Result<Option<T>, ()> {
    if value.is_object() { Err(()) } else { Option::deserialize(value).map_err(drop) }
}
