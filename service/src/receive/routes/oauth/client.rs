//! OAuth clients. Nothing is stored about one: its id either encodes its metadata or is their address.

use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::header::{ACCEPT, USER_AGENT};
use http::{Request, StatusCode};
use sandbridge_protocol::Uuid;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{Denial, MAX_BODY};
use crate::Body;
use crate::addresses::is_private;
use crate::egress::{Reach, WebClient};
use crate::platform::Runtime;
use crate::routes::origins::is_local_program;

/// The longest client id. Ids appear in addresses, which must stay short.
const MAX_ID: usize = 3000;
const MAX_NAME: usize = 60;
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Client {
    pub id: String,
    pub metadata: Metadata,
    /// The host that served the client's metadata, if any. Unlike the client's name, it cannot be made up.
    pub publisher: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Metadata {
    /// In a fetched document, the document's own address. In an encoded id, a random value that makes it unique.
    client_id: Option<String>,
    client_name: Option<String>,
    pub redirect_uris: Vec<String>,
}

impl Client {
    pub fn register(request: &[u8]) -> Result<Self, Denial> {
        let bad = |why: String| Denial::new("invalid_client_metadata", why);
        let metadata = serde_json::from_slice(request).map_err(|error| bad(error.to_string()))?;
        let mut client = Self { id: String::new(), metadata, publisher: None };
        if client.metadata.redirect_uris.is_empty() {
            return Err(Denial::new("invalid_redirect_uri", "redirect_uris is empty"));
        }
        client.metadata.redirect_uris.iter().try_for_each(|uri| safe_redirect(uri).map(drop))?;
        client.metadata.client_name = Some(client.name());
        client.metadata.client_id = Some(Uuid::random().to_string());
        client.id =
            BASE64_URL_SAFE_NO_PAD.encode(serde_json::to_vec(&client.metadata).unwrap_or_default());
        if client.id.len() > MAX_ID {
            return Err(bad("its redirect_uris are too long".to_owned()));
        }
        Ok(client)
    }

    pub async fn find(
        id: &str,
        web: &dyn WebClient,
        runtime: &(dyn Runtime + 'static),
    ) -> Result<Self, Denial> {
        let unknown =
            |why: &str| Denial::new("invalid_client", format!("the client is unknown: {why}"));
        let Ok(address) = Url::parse(id) else {
            let text = BASE64_URL_SAFE_NO_PAD.decode(id).ok().filter(|_| id.len() <= MAX_ID);
            let metadata = text.and_then(|text| serde_json::from_slice(&text).ok());
            let metadata =
                metadata.ok_or_else(|| unknown("its client_id did not come from this bridge"))?;
            return Ok(Self { id: id.to_owned(), metadata, publisher: None });
        };
        let is_plain = address.username().is_empty()
            && address.password().is_none()
            && address.fragment().is_none();
        if address.scheme() != "https"
            || !is_plain
            || address.host().is_none_or(|host| is_private(&host))
        {
            return Err(unknown("its client_id must be a public https address"));
        }
        let metadata = runtime.timeout(FETCH_TIMEOUT, fetch(&address, web)).await.flatten();
        let Some(metadata) = metadata.filter(|metadata| metadata.client_id.as_deref() == Some(id))
        else {
            // Some sites refuse requests from data centres. Such a client is trusted no more than one that registers itself.
            let client_name = address.host_str().map(str::to_owned);
            let metadata = Metadata { client_id: None, client_name, redirect_uris: Vec::new() };
            return Ok(Self { id: id.to_owned(), metadata, publisher: None });
        };
        if metadata.redirect_uris.is_empty() {
            return Err(unknown("its metadata has no redirect_uris"));
        }
        Ok(Self { id: id.to_owned(), metadata, publisher: address.host_str().map(str::to_owned) })
    }

    /// The client's name for display, without characters that could hide or reorder the text around it.
    pub fn name(&self) -> String {
        let is_shown = |character: &char| {
            character.is_ascii_graphic() || *character == ' ' || character.escape_debug().len() == 1
        };
        let name = self.metadata.client_name.iter().flat_map(|name| name.chars());
        let name: String = name.filter(is_shown).take(MAX_NAME).collect();
        Some(name.trim()).filter(|name| !name.is_empty()).unwrap_or("An unnamed client").to_owned()
    }

    /// Checks that `uri` is exactly one of the client's redirect addresses, except that a loopback address may have any
    /// port. A client whose metadata could not be fetched may return to its own site, or to the user's machine.
    pub fn redirect(&self, uri: &str) -> Result<Url, Denial> {
        let url = safe_redirect(uri)?;
        let is_allowed = match &self.metadata.redirect_uris[..] {
            [] => {
                is_local_program(&url)
                    || Url::parse(&self.id).is_ok_and(|id| id.origin() == url.origin())
            }
            own => own.iter().any(|own| {
                own == uri || is_local_program(&url) && without_port(own) == without_port(uri)
            }),
        };
        let refusal =
            || Denial::invalid("the redirect_uri is not one that the client has registered");
        is_allowed.then_some(url).ok_or_else(refusal)
    }
}

fn without_port(uri: &str) -> Option<Url> {
    let mut url = Url::parse(uri).ok()?;
    url.set_port(None).ok().and(Some(url))
}

async fn fetch(address: &Url, web: &dyn WebClient) -> Option<Metadata> {
    let request = Request::get(address.as_str()).header(ACCEPT, "application/json");
    let request = request.header(USER_AGENT, "sandbridge").body(Body::empty());
    let response = web
        .send(request.ok()?, Reach::Public)
        .await
        .ok()
        .filter(|it| it.status() == StatusCode::OK)?;
    response.into_body().read_json(MAX_BODY).await.ok()
}

/// Parses a redirect address, allowing only HTTPS, HTTP on the user's own machine, or an app's own scheme.
fn safe_redirect(uri: &str) -> Result<Url, Denial> {
    const OF_BROWSERS: [&str; 10] = [
        "about",
        "blob",
        "data",
        "file",
        "filesystem",
        "ftp",
        "javascript",
        "vbscript",
        "view-source",
        "ws",
    ];
    let is_safe = |url: &Url| {
        let has_safe_scheme = match url.scheme() {
            "http" => is_local_program(url),
            scheme => !OF_BROWSERS.contains(&scheme),
        };
        has_safe_scheme
            && url.fragment().is_none()
            && url.username().is_empty()
            && url.password().is_none()
    };
    let why = "a redirect_uri must be https, http on loopback, or an app's own scheme, with no user or fragment";
    Url::parse(uri).ok().filter(is_safe).ok_or_else(|| Denial::new("invalid_redirect_uri", why))
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::io;

    use http::Response;
    use serde_json::{Value, json};

    use super::*;
    use crate::fake::{Fake, saying, simulate};

    struct Site(StatusCode, Value, RefCell<Vec<bool>>);

    #[async_trait::async_trait(?Send)]
    impl WebClient for Site {
        async fn send(&self, _: Request<Body>, reach: Reach) -> io::Result<Response<Body>> {
            self.2.borrow_mut().push(reach == Reach::Public);
            Ok(crate::reply::json(self.0, &self.1))
        }
    }

    /// Looks up a client. Also returns, for each request made, whether it was limited to public addresses.
    fn find(id: &str, status: StatusCode, document: Value) -> (Option<Client>, Vec<bool>) {
        let site = Site(status, document, RefCell::default());
        let found =
            simulate(async { Client::find(id, &site, &*Fake::new(saying(Vec::new()))).await.ok() });
        (found, site.2.take())
    }

    fn document(id: &str) -> Value {
        json!({"client_id": id, "client_name": "Chat", "redirect_uris": ["https://chat.test/back"], "jwks_uri": "x"})
    }

    #[test]
    fn metadata_is_believed_only_from_its_own_public_address() {
        let id = "https://chat.test/client.json";
        let (client, requests) = find(id, StatusCode::OK, document(id));
        assert_eq!(
            (client.unwrap().publisher.as_deref(), &requests[..]),
            (Some("chat.test"), &[true][..])
        );
        let huge = json!({"client_id": id, "redirect_uris": vec!["https://chat.test/"; 1000]});
        let foreign = document("https://other.test/client.json");
        for (status, document) in [
            (StatusCode::FORBIDDEN, document(id)),
            (StatusCode::FOUND, document(id)),
            (StatusCode::OK, foreign),
            (StatusCode::OK, huge),
        ] {
            let client = find(id, status, document).0.unwrap();
            assert_eq!((client.name().as_str(), &client.publisher), ("chat.test", &None));
            let returns =
                ["https://chat.test/any", "http://localhost:7/back", "https://other.test/back"];
            assert_eq!(returns.map(|uri| client.redirect(uri).is_ok()), [true, true, false]);
        }
        for id in [
            "http://chat.test/c",
            "https://127.1/c",
            "https://[::1]/c",
            "https://a.localhost/c",
            "https://a@chat.test/c",
        ] {
            let (client, requests) = find(id, StatusCode::OK, document(id));
            assert!(client.is_none() && requests.is_empty(), "{id}");
        }
    }

    #[test]
    fn only_a_loopback_address_may_have_another_port() {
        let own = [
            "https://chat.test/back",
            "http://127.0.0.1/back",
            "http://localhost:5/back",
            "app://back",
        ];
        let name = "Ch\u{202e}at \"é\"\n";
        let registering = json!({"client_name": name, "redirect_uris": own}).to_string();
        let client = Client::register(registering.as_bytes()).ok().unwrap();
        assert_eq!(client.name(), "Chat \"é\"");
        for uri in own.into_iter().chain(["http://127.0.0.1:4000/back", "http://localhost:6/back"])
        {
            assert!(client.redirect(uri).is_ok(), "{uri}");
        }
        for uri in [
            "https://chat.test:8/back",
            "https://chat.test/back/",
            "https://chat.test/back?a",
            "http://localhost:6/other",
        ] {
            assert!(client.redirect(uri).is_err(), "{uri}");
        }
        for uri in [
            "javascript:alert(1)",
            " JavaScript:1",
            "http://chat.test/",
            "https://chat.test/#a",
            "back",
        ] {
            assert!(safe_redirect(uri).is_err(), "{uri}");
        }
    }
}
