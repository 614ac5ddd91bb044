//! Previews on a bridge: the links that need no bearer, and the route that shims use.

use http::header::{CONTENT_SECURITY_POLICY, LOCATION};
use http::{Method, Response, StatusCode};
use sandbridge_protocol::guest::{Headers, RequestHead, ResponseHead, Step, Visit};
use sandbridge_protocol::{Failure, SandboxId};
use serde::Deserialize;

use super::{Exchange, Handled};
use crate::store::PREVIEWS;
use crate::{Body, reply};

/// This list and the next are the only headers that pass to and from a preview. All previews share the bridge's origin,
/// so cookies in particular must not pass in either direction.
const FROM_BROWSER: [&str; 5] =
    ["accept", "accept-language", "content-type", "last-event-id", "range"];
const FROM_SERVER: [&str; 4] = ["accept-ranges", "content-range", "content-type", "location"];
const PREFLIGHT: [&str; 3] =
    ["access-control-allow-origin", "access-control-allow-methods", "access-control-allow-headers"];
/// The `sandbox` permissions of a page that is served through a preview link.
const SANDBOX: &str = "allow-scripts allow-forms allow-modals";
/// The size limit for a browser's request body. It is held in memory several times over, and needs no bearer.
const MAX_BODY: u64 = 1_000_000;

impl Exchange {
    pub(super) async fn visit(&self, body: Body) -> Handled {
        #[derive(Deserialize)]
        struct Request {
            sandbox: SandboxId,
            visit: Visit,
        }
        let Request { sandbox, visit } = self.request.parse(body).await?;
        let answer = self.view.visit(&sandbox, visit).await?;
        // Without this header, a proxy on the way might buffer a streamed response.
        let answer = reply::with_header(answer, "cache-control", "no-store, no-transform");
        Ok(reply::with_header(answer, "content-type", "application/octet-stream"))
    }

    pub(super) async fn visit_by_link(&self, sandbox: &SandboxId, id: &str, body: Body) -> Handled {
        let prefix = format!("/{PREVIEWS}/{id}");
        // A preview's pages have no origin, so a browser sends this preflight before most of their requests.
        if self.request.head.method == Method::OPTIONS {
            let allowed = PREFLIGHT.map(|what| (what, "*"));
            return Ok(reply::with_headers(reply::empty(StatusCode::NO_CONTENT), allowed));
        }
        let target = self
            .request
            .head
            .uri
            .path_and_query()
            .and_then(|path| path.as_str().strip_prefix(&prefix));
        let origin = self.request.origin();
        if self.request.header("sec-fetch-dest") == Some("document") {
            return Ok(framed(&format!("{origin}{prefix}"), target.unwrap_or("/")));
        }
        let mut headers = Headers::of(&self.request.head.headers);
        headers.0.retain(|(name, _)| FROM_BROWSER.contains(&&**name));
        let method = self.request.head.method.to_string();
        let target = target.unwrap_or("/").to_owned();
        let request = Step::Request(RequestHead { method, target, headers, upgrades: false });
        let body = body.read(MAX_BODY).await;
        let body = body.map_err(|error| {
            Failure::too_large(format!("the request could not be read: {error}"))
        })?;

        let answer = self.view.visit(sandbox, Visit::new(id.parse()?, request, &body)).await?;
        Ok(confined(answer, &origin, &format!("{origin}{prefix}"))
            .ok_or_else(|| Failure::unknown("the server's answer is malformed"))?)
    }
}

/// A page of the bridge's own that shows the sandbox's page in a frame. In a tab of its own, the sandbox's page could
/// copy the sign-in form under the bridge's address, or send the browser elsewhere.
fn framed(own: &str, target: &str) -> Response<Body> {
    let html = format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>A sandbox's preview</title>
<style>
body {{ display: flex; flex-direction: column; height: 100dvh; margin: 0 }}
p {{ margin: 0; padding: .5rem 1rem; background: #ffd54a; color: #000; font: 15px/1.4 system-ui, sans-serif }}
iframe {{ flex: 1; width: 100%; border: 0 }}
</style>
<p role="alert">Code in a sandbox made all that is below this bar. <b>Never type a token or a password there.</b></p>
<iframe title="The sandbox's page" sandbox="{SANDBOX}" src="{}"></iframe>
"#,
        html_escape::encode_quoted_attribute(&format!("{own}{target}"))
    );
    let policy = format!(
        "default-src 'none'; style-src 'unsafe-inline'; frame-src {own}/; frame-ancestors 'none'"
    );
    let page = reply::typed(StatusCode::OK, "text/html; charset=utf-8", Body::Whole(html.into()));
    let headers = [
        ("content-security-policy", &*policy),
        ("referrer-policy", "no-referrer"),
        ("cache-control", "no-store"),
    ];
    reply::with_headers(page, headers)
}

/// Turns the server's response into a page that has no origin and can load only addresses under `own`.
fn confined(answer: Response<Body>, origin: &str, own: &str) -> Option<Response<Body>> {
    let mut head = ResponseHead::carried_by(answer.headers())
        .filter(|head| (200..600).contains(&head.status))?;
    head.headers.0.retain(|(name, _)| FROM_SERVER.contains(&&**name));
    for (_, place) in head
        .headers
        .0
        .iter_mut()
        .filter(|(name, place)| name == LOCATION.as_str() && place.starts_with('/'))
    {
        place.insert_str(0, own);
    }
    let is_bare = [StatusCode::NO_CONTENT, StatusCode::RESET_CONTENT, StatusCode::NOT_MODIFIED]
        .iter()
        .any(|it| *it == head.status);
    let response = head.with(if is_bare { Body::empty() } else { answer.into_body() })?;
    let policy = format!(
        "sandbox {SANDBOX}; default-src {own}/ 'unsafe-inline' 'unsafe-eval' data: blob:; \
         form-action {own}/; base-uri {own}/; frame-ancestors {origin}"
    );
    let headers = [
        ("content-security-policy", &*policy),
        reply::ONLY_OWN_CONNECTIONS,
        // The page has no origin, so even its own scripts are cross-origin requests.
        ("access-control-allow-origin", "*"),
        ("referrer-policy", "no-referrer"),
        ("x-content-type-options", "nosniff"),
        ("cache-control", "private, no-store, no-transform"),
    ];
    let response = reply::with_headers(response, headers);
    response.headers().contains_key(CONTENT_SECURITY_POLICY).then_some(response)
}
