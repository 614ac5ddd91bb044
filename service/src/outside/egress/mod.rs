//! Decides what the code's HTTP requests may reach, and puts secrets in those that may have them.
//!
//! The checks apply to the request that will really be sent, since the guest that describes it is untrusted.

mod credentials;
mod policy;
mod redaction;

use std::io;
use std::rc::Rc;

use async_trait::async_trait;
use http::header::{
    ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH, HOST, SEC_WEBSOCKET_EXTENSIONS,
    SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_VERSION, TRANSFER_ENCODING, UPGRADE,
};
use http::{HeaderValue, Method, Request, Response, StatusCode};
use sandbridge_protocol::guest::{Outbound, ResponseHead};
use sandbridge_protocol::{Notice, NoticeKind};
use url::Url;

use crate::addresses::is_private;
use crate::notices::Withheld;
use crate::settings::Secret;
use crate::text::shortened;
use crate::{Body, notices, reply};
pub(crate) use policy::Policy;
pub use redaction::Redactor;

/// Sends requests to hosts that a sandbox or an unauthenticated client has named. It follows no redirect.
///
/// A request with `Upgrade: websocket` opens a WebSocket. Its body is then the encoded [`Message`](sandbridge_protocol::guest::Message)s to send, and if the
/// status is 101, the response's body is those that are received.
#[async_trait(?Send)]
pub trait WebClient {
    async fn send(&self, request: Request<Body>, reach: Reach) -> io::Result<Response<Body>>;
}

/// Which addresses a request may reach.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// Only public addresses. A name that resolves to a private one fails with [`io::ErrorKind::PermissionDenied`].
    Public,
    /// Any address, because the user configured this exact one.
    Chosen,
}

/// A request that may be sent, once it has its body.
pub(crate) struct Permit {
    /// The host, as the code named it.
    pub host: String,
    pub request: Request<()>,
    pub reach: Reach,
    /// Notices for the caller, about keys that were withheld from the request.
    pub notices: Vec<Notice>,
}

/// `is_open` says that the sandbox has the network, and that the request is for one of the user's own registries.
pub(crate) fn permit(request: &Outbound, policy: &Policy, is_open: bool) -> Result<Permit, Notice> {
    let Outbound { head, has_body, .. } = request;
    let settings = policy.settings;
    let malformed = || blocked("A request was refused: it is malformed.");
    let url = <Url as crate::settings::Value>::parse(&head.target).map_err(|_| malformed())?;
    let (host, port) = url.host_str().zip(url.port_or_known_default()).ok_or_else(malformed)?;
    let refused =
        |why: &str| blocked(&format!("A request to {} was refused: {why}.", shortened(host)));
    let itself = url.join("/").ok().filter(|_| is_open);
    let destination = match policy.rule_for(host, port) {
        Some(rule) => rule.destination.as_ref(),
        None => Some(itself.as_ref().ok_or_else(|| policy.not_allowed(host, port))?),
    };
    let method = Method::try_from(&*head.method).map_err(|_| malformed())?;
    let mut headers = head.headers.to_map().ok_or_else(malformed)?;
    // The `Host` header must match the address, since a server with many names answers for the one in that header.
    let is_own = |named: &HeaderValue| {
        let named =
            named.to_str().ok().and_then(|it| Url::parse(&format!("{}://{it}", url.scheme())).ok());
        named.is_some_and(|named| named.origin() == url.origin())
    };
    if !headers.get_all(HOST).iter().all(is_own) {
        return Err(refused("its Host header names another"));
    }
    let is_special = |name: &&str| head.method.eq_ignore_ascii_case(name);
    if ["CONNECT", "TRACE", "TRACK"].iter().any(is_special)
        || head.upgrades && method != Method::GET
    {
        return Err(refused("only plain requests and WebSockets pass, and not tunnels or TRACE"));
    }
    // Each hop of a WebSocket makes its own handshake. It gets no extension, since a compressed key would go unseen.
    for name in [SEC_WEBSOCKET_EXTENSIONS, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_VERSION] {
        headers.remove(name);
    }
    headers.remove(HOST);
    // The length must be one plain number that the body can have, or the server could read the next request as this
    // one's body.
    if let Some(length) = headers.remove(CONTENT_LENGTH) {
        let length = length.to_str().ok().and_then(|it| it.parse::<u64>().ok());
        let length = length
            .filter(|length| *has_body && !head.upgrades || *length == 0)
            .ok_or_else(malformed)?;
        headers.insert(CONTENT_LENGTH, length.into());
    }
    let mut address = match destination {
        Some(destination) => {
            let mut address = destination.clone();
            address.set_path(&format!(
                "{}{}",
                destination.path().trim_end_matches('/'),
                url.path()
            ));
            address.set_query(url.query());
            address
        }
        None if url.host().is_some_and(|host| is_private(&host)) => {
            return Err(notices::private_address(host));
        }
        None => url.clone(),
    };
    address.set_fragment(None);
    address.set_username("").and(address.set_password(None)).map_err(|()| malformed())?;

    let refusal = |secret: &Secret| match () {
        () if !secret.host.pattern.covers(host, port) => Some(Withheld::OtherHost),
        () if destination.is_none() && url.scheme() != "https" => Some(Withheld::PlainHttp),
        () => None,
    };
    let withheld = credentials::add_keys(&mut headers, &url, settings, refusal);
    let notices = withheld
        .iter()
        .map(|(variable, why)| notices::secret_withheld(variable, host, why))
        .collect();
    if !settings.secret.is_empty() {
        // The response is searched for keys, so it must not be compressed.
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    }
    if head.upgrades {
        headers.insert(UPGRADE, HeaderValue::from_static("websocket"));
    }
    let reach = if destination.is_some() { Reach::Chosen } else { Reach::Public };
    let request = Request::builder().method(method).uri(address.as_str()).body(());
    let mut request = request.map_err(|_| malformed())?;
    *request.headers_mut() = headers;
    Ok(Permit { host: host.to_owned(), request, reach, notices })
}

/// Returns `response` with every key removed, and calls `on_found` if its body has one. Returns `None` if the body is
/// compressed in a way that cannot be searched.
pub(crate) fn redacted(
    redactor: &Rc<Redactor>,
    mut response: Response<Body>,
    on_found: impl Fn() + 'static,
) -> Option<(ResponseHead, Body)> {
    let headers = response.headers();
    let lists =
        [CONTENT_ENCODING, TRANSFER_ENCODING].into_iter().flat_map(|name| headers.get_all(name));
    let lists: Vec<_> =
        lists.map(|list| list.to_str().map(str::to_lowercase).ok()).collect::<Option<_>>()?;
    let codings = lists.iter().flat_map(|list| list.split(',')).map(str::trim);
    match codings.filter(|coding| !["", "identity", "chunked"].contains(coding)).collect::<Vec<_>>()
        [..]
    {
        [] => {}
        ["gzip" | "x-gzip"] => {
            response.headers_mut().remove(CONTENT_ENCODING);
            response.headers_mut().remove(CONTENT_LENGTH);
            response = response.map(Body::gunzipped);
        }
        _ => return None,
    }
    let mut head = ResponseHead::of(&response);
    for (name, value) in &mut head.headers.0 {
        *name = redactor.in_header(name);
        *value = redactor.in_header(value);
    }
    let redactor = Rc::clone(redactor);
    let body = match response.status() {
        StatusCode::SWITCHING_PROTOCOLS => redactor.in_messages(response.into_body(), on_found),
        _ => redactor.in_body(response.into_body(), on_found),
    };
    Some((head, body))
}

/// The response for a request that could not be made, and a notice if it was refused.
pub(crate) fn failed(host: &str, error: &io::Error) -> (Response<Body>, Option<Notice>) {
    if error.kind() == io::ErrorKind::PermissionDenied {
        let notice = notices::private_address(host);
        return (refusal(&notice), Some(notice));
    }
    (plain(StatusCode::BAD_GATEWAY, &format!("{host} cannot be reached: {error}")), None)
}

pub(crate) fn refusal(notice: &Notice) -> Response<Body> {
    let reason = format!("{}\n", notice.message);
    let head = ResponseHead::refusal(&reason);
    head.with(Body::Whole(reason.into())).unwrap_or_else(|| plain(StatusCode::FORBIDDEN, ""))
}

fn plain(status: StatusCode, text: &str) -> Response<Body> {
    reply::typed(status, "text/plain; charset=utf-8", Body::Whole(format!("{text}\n").into()))
}

fn blocked(message: &str) -> Notice {
    Notice::new(NoticeKind::Blocked, message)
}

#[cfg(test)]
mod tests {
    use sandbridge_protocol::guest::{Headers, RequestHead};

    use super::*;
    use crate::Settings;

    /// Where a hostile guest's request would be sent and with what key, or `None` if it is refused.
    fn judge(target: &str, headers: &[(&str, &str)]) -> Option<(String, String)> {
        let mut settings = Settings::read(|setting| match setting.field {
            "allow_host" => vec!["*.a.test".into(), "routed.test=http://127.0.0.1:1/base".into()],
            "secret" => vec!["KEY@api.a.test".into(), "KEY@routed.test".into()],
            _ => Vec::new(),
        })
        .unwrap();
        settings.load_secrets(|_| Some("real".into())).unwrap();
        let placeholder = settings.secret[0].placeholder();
        let all = headers.iter().copied().chain([("x-api-key", &*placeholder)]);
        let headers = Headers(all.map(|(name, value)| (name.into(), value.into())).collect());
        let head =
            RequestHead { method: "GET".into(), target: target.into(), headers, upgrades: false };
        let request = Outbound { head, has_body: false, may_download: false };
        let request = permit(&request, &Policy { settings: &settings, permissions: None }, false)
            .ok()?
            .request;
        Some((
            request.uri().to_string(),
            request.headers()["x-api-key"].to_str().ok()?.replace(&placeholder, "none"),
        ))
    }

    #[test]
    fn a_key_goes_only_to_its_own_name_and_never_in_the_clear() {
        for (target, address, key) in [
            ("https://api.a.test/v1?q", "https://api.a.test/v1?q", "real"),
            ("http://api.a.test/", "http://api.a.test/", "none"),
            ("https://other.a.test/", "https://other.a.test/", "none"),
            ("https://api.a.test@other.a.test/", "https://other.a.test/", "none"),
            ("http://routed.test/%2e%2e/../x", "http://127.0.0.1:1/base/x", "real"),
            ("http://routed.test//evil.test/", "http://127.0.0.1:1/base//evil.test/", "real"),
        ] {
            assert_eq!(judge(target, &[]), Some((address.into(), key.into())));
        }
    }

    #[test]
    fn what_is_not_listed_is_refused() {
        assert_eq!(judge("https://api.a.test/", &[("x", ""); 300]), None);
        assert!(judge("https://api.a.test/", &[("host", "API.a.test:443")]).is_some());
        for target in [
            "https://a.test/",
            "https://xa.test/",
            "https://api.a.test:444/",
            "https://api.a.test.evil/",
            "ftp://api.a.test:80/",
            "https://evil.test\\@api.a.test/",
        ] {
            assert_eq!(judge(target, &[]), None, "{target}");
        }
        for header in [
            ("host", "other.a.test"),
            ("content-length", "5"),
            ("content-length", "0, 5"),
            ("x", "a\r\nb: c"),
        ] {
            assert_eq!(judge("https://api.a.test/", &[header]), None, "{header:?}");
        }
    }
}
