//! OAuth's sign-in page and its error page. They run no script, load nothing and cannot be framed.

use html_escape::encode_quoted_attribute as text;
use http::{Response, StatusCode};
use url::Url;

use super::client::Client;
use crate::routes::origins::is_local_program;
use crate::{Body, reply};

/// The sign-in page. Its form posts to the page's own address, whose query holds the client's request. `cancel` is the
/// client's redirect address, with an error in its query.
pub fn sign_in(
    bridge: &str,
    client: &Client,
    cancel: &Url,
    problem: Option<String>,
) -> Response<Body> {
    let source = client.publisher.as_ref().map_or_else(
        || "It gave itself this name, which nobody has checked.".to_owned(),
        |host| format!("As published by {}.", text(host)),
    );
    let is_local = is_local_program(cancel) && cancel.scheme() == "http";
    let status = if problem.is_some() { StatusCode::FORBIDDEN } else { StatusCode::OK };
    let content = format!(
        r#"<h1>Connect to Sandbridge</h1>
<p>This client will be able to run code as you, and to read and change your sessions and files, at {bridge}.</p>
<dl>
<dt>Client</dt><dd><bdi>{name}</bdi><small>{source}</small></dd>
<dt>You will return to</dt><dd>{destination}<small>{address}{local}</small></dd>
</dl>
<p>Go on only if you began this yourself, and know that address.</p>
{problem}<form method="post">
<label for="token">Your personal token</label>
<input id="token" name="token" type="password" placeholder="sbp_…" autocomplete="off" required autofocus>
<small>The bridge's operator makes one with <code>sandbridge tokens add</code>.</small><br>
<button type="submit">Connect</button><a href="{cancel}">Cancel</a>
</form>"#,
        bridge = text(bridge),
        name = text(&client.name()),
        destination = text(&destination(cancel)),
        address = text(&cancel[..url::Position::AfterPath]),
        local = if is_local { ", a program on this computer" } else { "" },
        problem = problem
            .map(|problem| format!("<p role=\"alert\">{}</p>\n", text(&problem)))
            .unwrap_or_default(),
        cancel = text(cancel.as_str()),
    );
    page(status, &content)
}

pub fn refusal(reason: &str) -> Response<Body> {
    let content = format!(
        "<h1>This client cannot connect</h1>\n<p role=\"alert\">Its request is at fault: {}.</p>",
        text(reason)
    );
    page(StatusCode::BAD_REQUEST, &content)
}

/// The part of `url` that shows who gets the code. A host name is in ASCII, so it cannot imitate another.
pub fn destination(url: &Url) -> String {
    match url.scheme() {
        "http" | "https" => url.authority().to_owned(),
        // The path is shown too, since some apps' schemes open the web address that follows.
        _ => url[..url::Position::AfterPath].to_owned(),
    }
}

fn page(status: StatusCode, content: &str) -> Response<Body> {
    let html = format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width\">\n<title>Connect to Sandbridge</title>\n\
         <style>\n{}</style>\n<main>\n{content}\n</main>\n",
        include_str!("page.css")
    );
    let policy =
        "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; frame-ancestors 'none'";
    let headers = [
        ("content-security-policy", policy),
        ("x-frame-options", "DENY"),
        ("x-content-type-options", "nosniff"),
        ("referrer-policy", "no-referrer"),
        ("cache-control", "no-store"),
    ];
    reply::with_headers(
        reply::typed(status, "text/html; charset=utf-8", Body::Whole(html.into())),
        headers,
    )
}
