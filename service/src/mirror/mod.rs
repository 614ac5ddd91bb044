//! The package mirror's far end: the only way from a sandbox to a network.
//!
//! It serves GET and HEAD of package paths under the configured registries, and of the download
//! links that it has itself put into index pages.

mod cached;
mod html;
mod json;
mod links;
mod pages;
mod paths;
mod search;
mod sources;
mod upstream;

use std::rc::Rc;

use futures::TryStreamExt;
use http::{StatusCode, header};
use sandbridge_protocol::guest::{PackageRequest, Registry, ResponseHead};
use sandbridge_protocol::{Notice, NoticeKind, Token};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::check::shortened;
use crate::platform::{DownloadCache, Fetch, Runtime, SandboxBackend};
use crate::settings::name;
use crate::{Body, Caller, Settings};
use cached::Downloads;
pub use cached::Receipt;
use links::Signer;
pub(crate) use pages::Fingerprint;
use pages::{Page, Relinker};
use paths::Wanted;
use search::Search;
pub use sources::{Credential, FOLDER, Route, Source, Sources};
use upstream::{Fetched, Kind, Upstream};

pub(crate) struct Mirror {
    downloads: Downloads,
    signer: Signer,
    settings: Rc<Settings>,
}

/// Whom a request is from.
#[derive(Clone, Copy)]
pub(crate) struct Asker<'a> {
    pub sandbox: &'a dyn SandboxBackend,
    pub caller: &'a Caller,
    /// Takes in the index pages of the answer.
    pub fingerprint: &'a Fingerprint,
    /// Whether it builds a layer for others, and so may run no package's code.
    pub is_builder: bool,
}

/// An index page that an installer read. While all of them are the same, so is what it would install.
#[derive(Clone, Serialize, Deserialize)]
pub struct Consulted {
    pub(crate) request: PackageRequest,
    pub(crate) fingerprint: String,
}

enum Refusal {
    Blocked(String),
    /// Package managers ask for things that do not exist as a matter of course.
    Absent(StatusCode, String),
    /// The request was allowed, but the registry failed it.
    Failed(StatusCode, String),
}

impl Refusal {
    const NOT_FOUND: Self = Self::Absent(StatusCode::NOT_FOUND, String::new());

    fn blocked(reason: &str) -> Self {
        Self::Blocked(reason.to_owned())
    }
}

enum Found {
    /// With the path that they are under.
    Pages(Registry, String, Vec<Page>),
    File(Box<Fetched>),
    Nothing,
}

impl Mirror {
    pub fn new(
        fetch: Rc<dyn Fetch>,
        cache: Option<Rc<dyn DownloadCache>>,
        runtime: Rc<dyn Runtime>,
        settings: Rc<Settings>,
        secret: Token,
    ) -> Self {
        let downloads = Downloads { upstream: Upstream(fetch), cache, runtime };
        Self { downloads, signer: Signer::new(secret), settings }
    }

    pub async fn respond(
        &self,
        request: &PackageRequest,
        asker: Asker<'_>,
    ) -> (ResponseHead, Body) {
        let (status, text) = match self.find(request, asker).await {
            Ok(found) => return self.serve(found, request, asker.fingerprint),
            Err(Refusal::Absent(status, explanation)) => (status, explanation),
            Err(Refusal::Failed(status, reason)) => {
                asker.caller.fail_download(Notice::new(NoticeKind::Hint, &reason));
                (status, reason)
            }
            Err(Refusal::Blocked(reason)) => {
                let message = format!(
                    "The package mirror refused {:?}: {reason}. The sandbox can download packages \
                     and has no other network.",
                    shortened(&format!("{} {}", request.method, request.path))
                );
                asker.caller.fail_download(Notice::new(NoticeKind::Blocked, &message));
                (StatusCode::FORBIDDEN, message)
            }
        };
        let headers = vec![(header::CONTENT_TYPE.to_string(), "text/plain".to_owned())];
        (ResponseHead::new(status.as_u16(), headers), Body::Whole(text.into()))
    }

    pub fn is_for_index(&self, request: &PackageRequest) -> bool {
        matches!(paths::parse(&request.path, &self.signer), Some((_, Wanted::Index(_))))
    }

    pub async fn is_unchanged(
        &self,
        page: &Consulted,
        sandbox: &dyn SandboxBackend,
        caller: &Caller,
    ) -> bool {
        let fingerprint = &Fingerprint::default();
        let asker = Asker { sandbox, caller, fingerprint, is_builder: false };
        let pages = match self.find(&page.request, asker).await {
            Ok(Found::Pages(.., pages)) => pages,
            Err(Refusal::Absent(..)) => Vec::new(),
            _ => return false,
        };
        for page in pages {
            if page.into_bytes(fingerprint).try_for_each(async |_| Ok(())).await.is_err() {
                return false;
            }
        }
        fingerprint.so_far() == page.fingerprint
    }

    async fn find(&self, request: &PackageRequest, asker: Asker<'_>) -> Result<Found, Refusal> {
        if !matches!(request.method.as_str(), "GET" | "HEAD") {
            return Err(Refusal::blocked("only GET and HEAD are allowed"));
        }
        let (registry, wanted) = paths::parse(&request.path, &self.signer)
            .filter(|_| request.base.len() < 200)
            .ok_or_else(|| Refusal::blocked("that is not the path of a package"))?;
        let sources =
            asker.sandbox.sources(registry, self.settings.registries().get(registry)).await;
        sources.remarks.iter().for_each(|remark| asker.caller.notice(remark.clone()));
        let search =
            Search { downloads: &self.downloads, sources: &sources, request, caller: asker.caller };
        let file = |mut pages: Vec<Page>| Found::File(pages.swap_remove(0).fetched.into());
        match wanted {
            // Told to take only wheels, its installer would settle for an old version that has one.
            Wanted::Link(url)
                if asker.is_builder && registry != Registry::Npm && !is_wheel(&url) =>
            {
                Err(Refusal::Absent(StatusCode::FORBIDDEN, String::new()))
            }
            Wanted::Link(url) => {
                let download = search.download(url, Kind::Archive);
                Ok(Found::File(self.downloads.get(&download, &sources, asker.caller).await?.into()))
            }
            // Told no, Go would dial the checksum database itself.
            Wanted::SumdbSupport => Ok(Found::Nothing),
            _ if sources.all().next().is_none() => Err(Refusal::Blocked(format!(
                "no http or https address is known for its registry; set {}",
                name(setting(registry))
            ))),
            Wanted::Listing(path) | Wanted::Archive(path) if sources.is_unproxied(&path) => {
                Err(Refusal::Blocked(format!(
                    "the user's GOPRIVATE or GONOPROXY keeps that module from proxies, so it needs {}, or a \
                     proxy that has it in {}",
                    name("allow_network"),
                    name(setting(registry))
                )))
            }
            Wanted::Index(path) => {
                let pages = search.under(&path, Kind::Listing, registry != Registry::Npm).await?;
                Ok(Found::Pages(registry, path, pages))
            }
            Wanted::Listing(path) => search.under(&path, Kind::Listing, false).await.map(file),
            Wanted::Archive(path) => search.under(&path, Kind::Archive, false).await.map(file),
        }
    }

    fn serve(
        &self,
        found: Found,
        request: &PackageRequest,
        fingerprint: &Fingerprint,
    ) -> (ResponseHead, Body) {
        let head = |fetched: &Fetched, kept: &[header::HeaderName]| {
            ResponseHead::new(
                fetched.response.status().as_u16(),
                kept.iter()
                    .filter_map(|name| Some((name.to_string(), fetched.header(name)?)))
                    .collect(),
            )
        };
        match found {
            Found::Nothing => (ResponseHead::new(200, Vec::new()), Body::empty()),
            Found::File(fetched) => {
                use header::{ACCEPT_RANGES, CONTENT_LENGTH, CONTENT_RANGE, CONTENT_TYPE};
                let kept = [CONTENT_TYPE, CONTENT_LENGTH, CONTENT_RANGE, ACCEPT_RANGES];
                (head(&fetched, &kept), fetched.response.into_body())
            }
            Found::Pages(registry, path, pages) => {
                let (project, base) = (path.trim_end_matches('/').to_owned(), request.base.clone());
                let relinker = Relinker { registry, project, base, signer: self.signer.clone() };
                (
                    head(&pages[0].fetched, &[header::CONTENT_TYPE]),
                    relinker.join(pages, fingerprint),
                )
            }
        }
    }
}

fn is_wheel(file: &Url) -> bool {
    file.path().trim_end_matches(".metadata").rsplit('.').next() == Some("whl")
}

fn setting(registry: Registry) -> &'static str {
    match registry {
        Registry::Pip | Registry::Uv => "pip_index",
        Registry::Npm => "npm_registry",
        Registry::Go => "go_proxy",
        Registry::Sumdb => "go_sumdb",
    }
}
