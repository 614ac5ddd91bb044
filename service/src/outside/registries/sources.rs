//! Where one kind of package comes from, with what credentials, and by which route.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::{Request, Response};
use percent_encoding::percent_decode_str;
use sandbridge_protocol::Notice;
use sha2::{Digest, Sha256};
use url::Url;

use crate::Body;

/// The URL scheme for a directory on the host's machine. Only the host's own settings can name one.
pub const FOLDER: &str = "folder";

/// The registries for one kind of package, with their credentials. It has no `Debug`, since it holds passwords.
#[derive(Clone, Default)]
pub struct Sources {
    /// Groups of registries, in order of priority. A package comes from the first tier that has it, and from every
    /// member of that tier that does.
    pub tiers: Vec<Vec<Source>>,
    /// The registry for each npm scope, which is used instead of the tiers.
    pub scopes: BTreeMap<String, Source>,
    /// Registries that are used only by a project that names them.
    pub named_only: Vec<Source>,
    /// Patterns of the Go modules whose names must not be sent to any proxy.
    pub unproxied: Vec<String>,
    /// Patterns of the Go modules that the user has marked as private.
    pub private: Vec<String>,
    pub access: Arc<RegistryAccess>,
    /// Whether the tool's built-in registry should come last, but is missing because the tool is not there to name it.
    pub lacks_built_in: bool,
    /// Notices about problems in the user's settings.
    pub remarks: Vec<Notice>,
    /// The credentials, each with the address that it is for.
    credentials: Vec<(Url, Credential)>,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Source {
    pub root: Url,
    /// Whether the source is a single page of links to files, as with `--find-links`.
    pub is_flat: bool,
}

/// Downloads from the registries that the user has set, which may be at private addresses. It follows no redirect.
#[async_trait(?Send)]
pub trait RegistryClient {
    async fn download(
        &self,
        request: Request<()>,
        access: &Arc<RegistryAccess>,
    ) -> io::Result<Response<Body>>;
}

/// How a registry is reached.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct RegistryAccess {
    /// Certificate authorities to trust beside the system's, as PEM.
    pub authorities: Vec<String>,
    /// The user's client certificate and its key for each host, as PEM.
    pub identities: BTreeMap<String, String>,
    /// A proxy to use instead of the one in the environment.
    pub proxy: Option<String>,
    pub no_proxy: Option<String>,
    /// Hosts whose certificates the user has said not to check.
    pub unverified: Vec<String>,
}

impl RegistryAccess {
    /// Stands for every host in `identities` and `unverified`. Other entries are `HOST` or `HOST:PORT`.
    pub const ANY_HOST: &str = "*";
}

#[derive(Clone)]
pub struct Credential {
    pub(crate) header: String,
    secret: String,
}

impl Credential {
    pub fn basic(user: &str, password: &str) -> Self {
        let header = format!("Basic {}", STANDARD.encode(format!("{user}:{password}")));
        Self { header, secret: if password.is_empty() { user } else { password }.to_owned() }
    }

    pub fn bearer(token: &str) -> Self {
        Self { header: format!("Bearer {token}"), secret: token.to_owned() }
    }

    /// A token that is the whole of its header, as cargo's is.
    pub fn bare(token: &str) -> Self {
        Self { header: token.to_owned(), secret: token.to_owned() }
    }

    /// The credential in `address`, if any: `user:password@` is sent as Basic, and `:token@` as Bearer.
    fn in_address(address: &Url) -> Option<Self> {
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy();
        match (decoded(address.username()), address.password().map(decoded)) {
            (user, token) if user.is_empty() => Some(Self::bearer(&token?)),
            (user, password) => Some(Self::basic(&user, &password.unwrap_or_default())),
        }
    }

    pub(crate) fn is_quoted_in(&self, text: &str) -> bool {
        self.header.split(' ').skip(1).chain([&*self.secret]).any(|secret| text.contains(secret))
    }
}

impl Sources {
    pub fn only(address: Option<String>) -> Self {
        let mut sources = Self::default();
        let source = address.and_then(|address| sources.admit(&address, false));
        sources.tiers.extend(source.map(|source| vec![source]));
        sources
    }

    /// Makes a source of an http or https address, and takes the credentials out of it.
    pub fn admit(&mut self, address: &str, is_flat: bool) -> Option<Source> {
        // An address with a comment after it is refused, since the comment would become part of the path.
        let has_stray_words = address.contains(" #") || address.contains(" ;");
        let mut root = Url::parse(address).ok().filter(|url| is_web(url) && !has_stray_words)?;
        if !is_flat {
            root.set_path(&format!("{}/", root.path().trim_end_matches('/')));
        }
        let credential = Credential::in_address(&root);
        strip_credentials(&mut root);
        self.credentials.extend(credential.map(|credential| (root.clone(), credential)));
        Some(Source { root, is_flat })
    }

    /// Adds a credential for `address`. If there are two for the same address, the earlier is used.
    pub fn authorize(&mut self, address: Url, credential: Credential) {
        self.credentials.push((address, credential));
    }

    pub fn all(&self) -> impl Iterator<Item = &Source> {
        self.tiers.iter().flatten().chain(self.scopes.values()).chain(&self.named_only)
    }

    /// The credential whose address is the longest prefix of `url`, or else any for the same server.
    pub(crate) fn credential_for(&self, url: &Url) -> Option<&Credential> {
        let is_at_server = |(address, _): &&(Url, _)| address.origin() == url.origin();
        let nearness = |(address, _): &&(Url, _)| {
            url.path().starts_with(address.path()).then(|| address.path().len())
        };
        Some(&self.credentials.iter().rev().filter(is_at_server).max_by_key(nearness)?.1)
    }

    /// The secrets that are too long to appear in a page by chance.
    pub(crate) fn tokens(&self) -> impl Iterator<Item = &str> {
        self.credentials.iter().map(|(_, it)| &*it.secret).filter(|secret| secret.len() >= 16)
    }

    /// The tiers to search for `path`, which is relative to a registry's root and begins with a package's name.
    pub(crate) fn tiers_for(&self, path: &str) -> Vec<&[Source]> {
        match path.split(['/', '%']).next().and_then(|scope| self.scopes.get(scope)) {
            Some(source) => vec![std::slice::from_ref(source)],
            None => self.tiers.iter().map(Vec::as_slice).collect(),
        }
    }

    pub(crate) fn is_unproxied(&self, path: &str) -> bool {
        is_among(path, &self.unproxied)
    }

    pub(crate) fn is_private(&self, path: &str) -> bool {
        is_among(path, &self.private)
    }

    /// A digest of all the credentials and client certificates. It is the same for every user who has none.
    pub fn identity(&self) -> String {
        let credentials: Vec<_> =
            self.credentials.iter().map(|(url, it)| (url.as_str(), &it.header)).collect();
        format!("{:x}", Sha256::digest(format!("{credentials:?} {:?}", self.access.identities)))
    }
}

/// Whether `module` matches one of `patterns`. As in `GONOPROXY`, a pattern also covers everything below it, and `*`
/// matches any text within one segment.
fn is_among(module: &str, patterns: &[String]) -> bool {
    // In a proxy's paths, a capital letter is written as `!` and the lower-case letter.
    let module = module.replace('!', "");
    patterns.iter().any(|pattern| {
        let mut names = module.split('/');
        let pattern = pattern.trim_end_matches('/').to_lowercase();
        pattern.split('/').all(|wanted| names.next().is_some_and(|name| fits(name, wanted)))
    })
}

fn fits(name: &str, pattern: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return name == pattern };
    name.strip_prefix(start).is_some_and(|name| {
        (0..=name.len()).any(|skipped| name.get(skipped..).is_some_and(|end| fits(end, rest)))
    })
}

pub(crate) fn is_web(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

pub(crate) fn strip_credentials(url: &mut Url) {
    // These fail only for an address that cannot hold any.
    let _ = (url.set_username(""), url.set_password(None));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_goes_only_to_its_own_server_and_the_nearest_wins() {
        let mut sources = Sources::default();
        for address in ["https://:one@a.test/one", "https://:two@a.test/one/two", "https://b.test"]
        {
            sources.admit(address, false).unwrap();
        }
        for (url, secret) in [
            ("https://a.test/one/x", Some("one")),
            ("https://a.test/one/two/x", Some("two")),
            ("https://a.test/files/x", Some("one")),
            ("http://a.test/one/x", None),
            ("https://a.test:8443/one/x", None),
            ("https://b.test/one/x", None),
        ] {
            let credential = sources.credential_for(&url.parse().unwrap());
            assert_eq!(credential.map(|it| &*it.secret), secret, "{url}");
        }
    }

    #[test]
    fn private_modules_are_known_as_go_knows_them() {
        let unproxied = ["*.corp.test", "forge.test/Team/"].map(String::from).into();
        let sources = Sources { unproxied, ..Sources::default() };
        for (path, is_private) in [
            ("git.corp.test/a/@v/list", true),
            ("corp.test/a/@v/list", false),
            ("forge.test/!team/a/@latest", true),
            ("forge.test/teams/a/@latest", false),
        ] {
            assert_eq!(sources.is_unproxied(path), is_private, "{path}");
        }
    }
}
