//! The user's proxies and certificate authorities, for code that has the network.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use reqwest::Url;
use sandbridge_protocol::guest::{GivenFile, Setup};
use sandbridge_protocol::{Notice, NoticeKind};
use sandbridge_service::settings::name;

use super::{Machine, passed};
use crate::settings::variable;

const PROXIES: &[&str] =
    &["http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"];
const EXCEPTIONS: [&str; 2] = ["no_proxy", "NO_PROXY"];
#[rustfmt::skip]
const AUTHORITIES: &[&str] = &[
    "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS",
];

#[derive(Default)]
pub struct Network {
    proxies: Vec<(String, Address)>,
    authorities: Vec<GivenFile>,
}

/// The address of one of the user's proxies.
struct Address {
    /// The address without any user, password or query.
    pub public: String,
    pub has_secret: bool,
    pub is_loopback: bool,
}

impl Address {
    /// Parses a URL or a bare `HOST:PORT`. Returns `None` if it is malformed, since a secret in it could not be found.
    pub fn parse(text: &str) -> Option<Self> {
        let mut url = Url::parse(text)
            .ok()
            .filter(Url::has_host)
            .or_else(|| Url::parse(&format!("http://{text}")).ok())?;
        let has_secret =
            !url.username().is_empty() || url.password().is_some() || url.query().is_some();
        url.set_username("").and(url.set_password(None)).ok()?;
        url.set_query(None);
        // Refuse a leftover `@`: a password with a slash or a hash in it is parsed as a path or a fragment.
        (!url.as_str().contains('@') || url.path().contains("/@")).then_some(())?;
        let is_loopback = sandbridge_protocol::is_loopback(url.host_str()?);
        Some(Self {
            public: if has_secret { url.into() } else { text.to_owned() },
            has_secret,
            is_loopback,
        })
    }
}

impl Network {
    pub fn read(machine: &Machine) -> Self {
        let proxies = passed(PROXIES).filter(|(name, _)| !machine.grants.env.contains_key(name));
        let proxies =
            proxies.filter_map(|(name, value)| Some((name, Address::parse(&value)?))).collect();
        let mut files = BTreeMap::<PathBuf, Vec<String>>::new();
        for (name, path) in passed(AUTHORITIES) {
            files.entry(path.into()).or_default().push(name);
        }
        let given = |(index, (path, variables)): (usize, (PathBuf, _))| {
            Some(GivenFile {
                path: format!("certificates/{index}.pem"),
                text: certificates_in(machine, &path)?,
                variables,
            })
        };
        Self { proxies, authorities: files.into_iter().enumerate().filter_map(given).collect() }
    }

    /// Adds the proxies and certificates to `setup`. Returns a notice if a proxy may not work for the code.
    pub fn apply_to(&self, setup: &mut Setup, is_native: bool) -> Option<Notice> {
        setup.files.extend(self.authorities.iter().cloned());
        let mut obstacle = None;
        for (variable, address) in &self.proxies {
            if address.is_loopback && !is_native {
                obstacle = Some(format!(
                    "The user's proxy, in ${variable}, is on their machine's loopback, which a container cannot \
                     reach. Another {} can.",
                    name("backend")
                ));
                continue;
            }
            setup.env.insert(variable.clone(), address.public.clone());
            if address.has_secret {
                obstacle = Some(format!(
                    "The password of the user's proxy stays outside the sandbox. If the proxy answers 407, the \
                     user can pass it with --env {variable}."
                ));
            }
        }
        if setup.env.keys().any(|name| PROXIES.contains(&name.as_str())) {
            // 127.0.0.1 must bypass the proxy, since the package mirror is there.
            let users = EXCEPTIONS
                .into_iter()
                .find_map(variable)
                .map(|list| list + ",")
                .unwrap_or_default();
            let list = if users == "*," { "*".to_owned() } else { users + "127.0.0.1" };
            setup.env.extend(EXCEPTIONS.map(|name| (name.to_owned(), list.clone())));
        }
        obstacle.map(|message| Notice::new(NoticeKind::Hint, message))
    }
}

/// The certificates in a PEM file, and nothing else: such a file may hold a private key as well.
fn certificates_in(machine: &Machine, path: &Path) -> Option<String> {
    const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
    const END: &str = "-----END CERTIFICATE-----";
    let text = machine.read_own(path)?;
    let bodies = text.split(BEGIN).skip(1).filter_map(|rest| Some(rest.split_once(END)?.0));
    let certificates: Vec<_> = bodies
        .filter(|body| !body.contains("-----"))
        .map(|body| [BEGIN, body, END, "\n"].concat())
        .collect();
    (!certificates.is_empty()).then(|| certificates.concat())
}

#[test]
fn an_address_loses_its_secret_however_that_is_written() {
    for (text, public) in [
        ("http://proxy.test:3128", Some("http://proxy.test:3128")),
        ("proxy.test:3128", Some("proxy.test:3128")),
        ("me:secret@proxy.test:3128", Some("http://proxy.test:3128/")),
        ("socks5://me:se@cret@proxy.test:1080", Some("socks5://proxy.test:1080")),
        ("https://secret@index.test/simple?key=secret", Some("https://index.test/simple")),
        ("https://index.test/@team/", Some("https://index.test/@team/")),
        ("http://me:12/secret@proxy.test", None),
        ("http://me:12#secret@proxy.test", None),
        ("http://me:se/cret@proxy.test", None),
    ] {
        assert_eq!(Address::parse(text).map(|address| address.public).as_deref(), public, "{text}");
    }
}
