//! Makes a [`Client`].

use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::Arc;
use std::time::Duration;

use reqwest::redirect::Policy;
use sandbridge_protocol::describe_error;
use secrecy::SecretString;
use url::Url;

use crate::ids::IdsInUse;
use crate::{Client, Error};

/// The settings of a [`Client`], from [`Client::builder`].
#[derive(Debug)]
#[must_use]
pub struct Builder {
    /// The bridge's address, which is hidden from `Debug` until it is known to hold no password.
    url: SecretString,
    token: SecretString,
    account_id: Option<String>,
    allow_http: bool,
    grace: Duration,
    max_reply: usize,
}

impl Builder {
    pub(crate) fn new(url: &str, token: SecretString) -> Self {
        let grace = Duration::from_secs(90);
        let max_reply = 32 << 20;
        Self { url: url.into(), token, account_id: None, allow_http: false, grace, max_reply }
    }

    /// Allows plain HTTP to another machine, although the token then travels unencrypted.
    pub fn allow_http(self, allow_http: bool) -> Self {
        Self { allow_http, ..self }
    }

    /// Sends `CF-Account-ID`, as ClawQL's client does.
    pub fn account_id(self, id: impl Into<String>) -> Self {
        Self { account_id: Some(id.into()), ..self }
    }

    /// How long to wait beyond a call's own timeout, for a sandbox to start. The default is 90 s.
    pub fn grace(self, grace: Duration) -> Self {
        Self { grace, ..self }
    }

    /// The most bytes to accept for one reply or one event. The default is 32 MiB.
    pub fn max_reply(self, bytes: usize) -> Self {
        Self { max_reply: bytes, ..self }
    }

    pub fn build(self) -> Result<Client, Error> {
        let setup = |message: &str| Error::Setup(message.to_owned());
        let base = Url::parse(secrecy::ExposeSecret::expose_secret(&self.url).trim());
        let mut base = base.map_err(|error| {
            setup(&format!("Invalid URL for the bridge ({error}): write it as https://HOST"))
        })?;
        let is_loopback = base.host_str().is_some_and(sandbridge_protocol::is_loopback);
        match base.scheme() {
            "https" => {}
            "http" if is_loopback || self.allow_http => {}
            "http" => return Err(Error::PlainHttp),
            _ => return Err(setup("Invalid URL for the bridge: it must start with https://")),
        }
        if !base.username().is_empty() || base.password().is_some() {
            return Err(setup("Invalid URL for the bridge: it must hold no user or password"));
        }
        base.set_path(&format!("{}/", base.path().trim_end_matches('/')));

        let mut http = http_client();
        if is_loopback {
            http = http.no_proxy();
            // The name is pinned to loopback. Some resolvers would ask the network about a name under `localhost`, and
            // the token would go wherever the answer pointed.
            let addresses = [(Ipv4Addr::LOCALHOST, 0).into(), (Ipv6Addr::LOCALHOST, 0).into()];
            if let Some(name) = base.domain() {
                http = http.resolve_to_addrs(name, &addresses);
            }
        }
        // Reading the system's certificates is slow, and plain HTTP has no use for them.
        if base.scheme() == "http" {
            http = http.tls_certs_only([]);
        }
        let account_id = self.account_id.map(TryInto::try_into).transpose();
        Ok(Client {
            http: http.build().map_err(|error| Error::Setup(describe_error(&error)))?,
            base,
            token: self.token,
            account_id: account_id.map_err(|_| setup("the account id is not a valid header"))?,
            grace: self.grace,
            max_reply: self.max_reply,
            protocol_checked: Arc::default(),
            ids_in_use: IdsInUse::default(),
        })
    }
}

/// An HTTP client that trusts the system's authorities, follows no redirect and repeats no request.
#[doc(hidden)]
pub fn http_client() -> reqwest::ClientBuilder {
    // This fails only if the program has already installed a provider, which works just as well.
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds without CMake")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder()
        .redirect(Policy::none())
        .retry(reqwest::retry::never())
        .connect_timeout(Duration::from_secs(10))
        // Idle connections are dropped early: a request on one that the server is closing has an unknown outcome.
        .pool_idle_timeout(Duration::from_secs(4))
}
