//! HTTP that passes between a sandbox and the world: the code's requests, and visits to its servers.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::CONNECTION;
use http::{HeaderMap, HeaderName, HeaderValue, Response};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use crate::Uuid;

/// The header that holds a [`ResponseHead`], on a message whose body is the body of that response.
pub const RESPONSE_HEAD: &str = "x-response-head";

const MAX_HEADERS: usize = 256;
/// Headers that describe a single connection, and so are never passed on.
const HOP_BY_HOP: [&str; 10] = [
    "connection",
    "expect",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// How the guest's proxy treats each destination.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proxy {
    /// The allowed hosts. The guest passes requests for them to its host, which checks them again.
    pub hosts: Vec<HostPattern>,
    /// The user's own registries. Requests for these go to the host too, which has their credentials.
    pub registries: Vec<HostPattern>,
    /// Whether the sandbox can reach all other destinations by itself.
    pub has_network: bool,
    /// Whether the user can allow more hosts while the sandbox runs.
    pub may_gain_hosts: bool,
}

impl Proxy {
    /// Whether the host may let through anything but packages.
    pub fn may_have_hosts(&self) -> bool {
        !self.hosts.is_empty()
            || self.may_gain_hosts
            || self.has_network && !self.registries.is_empty()
    }
}

/// A request of the code's, as the guest passes it to the host.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outbound {
    pub head: RequestHead,
    /// Whether it has a body. That of a WebSocket is the [`Message`](super::Message)s that the code sends.
    pub has_body: bool,
    /// Whether the package mirror is open to it.
    pub may_download: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostPattern {
    /// The host name, in lower case. `*.example.com` stands for every name that ends in `.example.com`.
    pub name: String,
    /// The port. `None` stands for both 80 and 443.
    pub port: Option<u16>,
}

impl HostPattern {
    pub fn covers(&self, host: &str, port: u16) -> bool {
        let host = host.strip_suffix('.').unwrap_or(host).to_ascii_lowercase();
        let has_name = self.name.strip_prefix('*').map_or(host == self.name, |suffix| {
            host.strip_suffix(suffix).is_some_and(|label| !label.is_empty())
        });
        has_name && self.port.map_or(matches!(port, 80 | 443), |own| own == port)
    }
}

impl std::fmt::Display for HostPattern {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.name)?;
        self.port.map_or(Ok(()), |port| write!(formatter, ":{port}"))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Headers(pub Vec<(String, String)>);

impl Headers {
    /// Copies the headers in `map`, except those that apply only to one connection.
    pub fn of(map: &HeaderMap) -> Self {
        let listed = map.get_all(CONNECTION).iter().filter_map(|names| names.to_str().ok());
        let own: Vec<_> =
            listed.flat_map(|names| names.split(',').map(str::trim)).chain(HOP_BY_HOP).collect();
        let passed = map
            .iter()
            .filter(|(name, _)| !own.iter().any(|it| it.eq_ignore_ascii_case(name.as_str())));
        let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
        Self(passed.map(|(name, value)| (name.to_string(), text(value))).collect())
    }

    /// The first value of the header `name`, which must be in lower case.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, value)| &**value)
    }

    /// Converts these to a `HeaderMap`, or gives `None` if they are invalid or too many.
    /// Hop-by-hop headers are dropped again, since the sender is not trusted to have used [`Self::of`].
    pub fn to_map(&self) -> Option<HeaderMap> {
        // A `HeaderMap` panics when it grows too large. This limit is far below that size.
        (self.0.len() <= MAX_HEADERS).then_some(())?;
        let mut map = HeaderMap::new();
        for (name, value) in &self.0 {
            let name = HeaderName::try_from(name).ok()?;
            if !HOP_BY_HOP.contains(&name.as_str()) {
                map.try_append(name, value.try_into().ok()?).ok()?;
            }
        }
        Some(map)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RequestHead {
    pub method: String,
    /// A whole URL in an ask, and only a path in a visit.
    pub target: String,
    pub headers: Headers,
    /// Whether the request asks to upgrade its connection to a WebSocket.
    pub upgrades: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ResponseHead {
    pub status: u16,
    pub headers: Headers,
    /// The id of the upgraded connection, if there is one. The response's body is then that connection's output.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub connection: Option<Uuid>,
}

impl ResponseHead {
    pub fn new(status: u16, headers: Vec<(String, String)>) -> Self {
        Self { status, headers: Headers(headers), connection: None }
    }

    /// The head of a refusal whose body is `reason`. It promises one byte more than that, so the client reports an error.
    /// Many would otherwise take the reason for what they had asked for, as `curl -o` does.
    pub fn refusal(reason: &str) -> Self {
        let length = (reason.len() + 1).to_string();
        let headers = [("content-type", "text/plain; charset=utf-8"), ("content-length", &length)];
        Self::new(403, headers.map(|(name, value)| (name.to_owned(), value.to_owned())).into())
    }

    pub fn of<B>(response: &Response<B>) -> Self {
        Self::new(response.status().as_u16(), Headers::of(response.headers()).0)
    }

    /// Decodes the [`RESPONSE_HEAD`] header in `headers`.
    pub fn carried_by(headers: &HeaderMap) -> Option<Self> {
        serde_json::from_slice(
            &percent_decode(headers.get(RESPONSE_HEAD)?.as_bytes()).collect::<Vec<_>>(),
        )
        .ok()
    }

    /// Encodes this as the value of a [`RESPONSE_HEAD`] header.
    pub fn encoded(&self) -> String {
        utf8_percent_encode(&serde_json::to_string(self).unwrap_or_default(), NON_ALPHANUMERIC)
            .to_string()
    }

    pub fn with<B>(&self, body: B) -> Option<Response<B>> {
        let mut response = Response::new(body);
        *response.status_mut() = self.status.try_into().ok()?;
        *response.headers_mut() = self.headers.to_map()?;
        Some(response)
    }
}

/// A browser's request to a server in the sandbox, or more input for a WebSocket that it has opened.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Visit {
    pub preview: Uuid,
    pub step: Step,
    /// The start of the request's body, if earlier visits have brought that.
    #[serde(default)]
    pub upload: Option<Uuid>,
    /// The request's body or the WebSocket's input, in base64.
    body: String,
}

/// What a `Visit` does.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Step {
    /// An HTTP request. The reply has [`RESPONSE_HEAD`] and the response's body.
    Request(RequestHead),
    /// A piece of a body that is too large for one visit. The guest keeps it for the request that names its `upload`.
    Upload,
    /// More input for an upgraded connection. It is sent separately because not every hop can stream both ways at once.
    Send { connection: Uuid },
}

impl Visit {
    /// How much of a body is sent in one visit.
    pub const PIECE: usize = 4 << 20;

    pub fn new(preview: Uuid, step: Step, body: &[u8]) -> Self {
        Self { preview, step, upload: None, body: BASE64_STANDARD.encode(body) }
    }

    pub fn body(&self) -> Vec<u8> {
        BASE64_STANDARD.decode(&self.body).unwrap_or_default()
    }
}

#[test]
fn a_pattern_covers_its_names_and_no_look_alike() {
    let covered = |name: &str, port| {
        let pattern = HostPattern { name: name.to_owned(), port };
        let hosts =
            ["a.test", "A.TEST.", "b.a.test", "c.b.a.test", ".a.test", "xa.test", "a.test.evil"];
        let all = hosts.into_iter().flat_map(|host| [(host, 443), (host, 8443)]);
        all.filter(|(host, port)| pattern.covers(host, *port)).collect::<Vec<_>>()
    };
    assert_eq!(covered("a.test", None), [("a.test", 443), ("A.TEST.", 443)]);
    assert_eq!(covered("*.a.test", Some(8443)), [("b.a.test", 8443), ("c.b.a.test", 8443)]);
}
