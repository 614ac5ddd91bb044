//! The host's side of the package mirror, through which a sandbox with no network downloads packages.
//!
//! It serves GET and HEAD of package paths under the configured registries, and of the downloads that their pages link
//! to. A tool asks either under those registries' real names, or at the mirror's own address, where they
//! all appear as one.

mod cached;
mod crates;
mod html;
mod json;
mod links;
mod pages;
mod paths;
mod real_names;
mod search;
mod upstream;

use std::cell::RefCell;
use std::rc::Rc;

use futures::{StreamExt, TryStreamExt, stream};
use http::{StatusCode, header};
use sandbridge_protocol::guest::{PackageRequest, Registry, ResponseHead};
use sandbridge_protocol::{Notice, NoticeKind, Uuid};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::backend::SandboxBackend;
use crate::egress::Policy;
use crate::platform::Runtime;
use crate::registries::{NameBudget, RegistryClient, Sources, is_well_known_module_host};
use crate::settings::name;
use crate::text::shortened;
use crate::{Body, Caller, Settings};
use cached::Downloads;
pub use cached::{CacheMetadata, CachedDownload, DownloadCache};
use links::Signer;
use pages::{Fingerprint, Page, Relinker};
use paths::Wanted;
use real_names::Links;
pub(crate) use real_names::installers_registries;
use search::Search;
use upstream::{Download, Fetched, Kind, Upstream};

pub(crate) struct Mirror {
    downloads: Downloads,
    signer: Signer,
    links: Rc<Links>,
    settings: Rc<Settings>,
}

/// The sandbox and the call that a request to the mirror comes from.
#[derive(Clone, Copy)]
pub(crate) struct Asker<'a> {
    pub sandbox: &'a dyn SandboxBackend,
    pub caller: &'a Caller,
    pub budget: &'a NameBudget,
    /// Records what is read, if the sandbox is building a layer for others. Such a sandbox may run no package's code.
    pub consultations: Option<&'a Rc<Consultations>>,
}

/// An index page or a file that an installer read. While all of those are unchanged, so is what it would install.
#[derive(Clone, Serialize, Deserialize)]
pub struct Consulted {
    subject: Subject,
    fingerprint: String,
}

/// What an installer read, with enough detail to fetch it again.
#[derive(Clone, Serialize, Deserialize)]
enum Subject {
    Index(PackageRequest),
    /// A file that may be replaced while its index stays the same.
    File(Registry, Url),
}

/// What the builder of a layer has read so far.
#[derive(Default)]
pub(crate) struct Consultations(RefCell<Vec<(Subject, Fingerprint)>>);

impl Consultations {
    pub fn take(&self) -> Vec<Consulted> {
        let all = self.0.take().into_iter();
        all.map(|(subject, read)| Consulted { subject, fingerprint: read.so_far() }).collect()
    }

    /// Records the file once all of `body` has been read, since an installer may read only the start of one.
    fn note_file(self: Rc<Self>, subject: Subject, body: Body) -> Body {
        let fingerprint = Fingerprint::default();
        let body = fingerprint.of(body);
        let noting = stream::once(async move { self.0.borrow_mut().push((subject, fingerprint)) });
        Body::streamed(body.chain(noting.filter_map(async |()| None)))
    }
}

enum DownloadError {
    Blocked(String),
    /// The registry does not have it. This gives no notice, since package managers routinely ask for such things.
    Absent(StatusCode, String),
    /// The request was allowed, but the registry failed it.
    Failed(StatusCode, String),
}

impl DownloadError {
    const NOT_FOUND: Self = Self::Absent(StatusCode::NOT_FOUND, String::new());

    fn blocked(reason: &str) -> Self {
        Self::Blocked(reason.to_owned())
    }
}

/// What the mirror found for a request.
enum Found {
    /// Index pages, with their registry and the path that they are under.
    Pages(Registry, String, Vec<Page>),
    File(Box<Fetched>),
    Nothing,
}

/// Counts a name as missed when it is dropped, so that hanging up before the answer does not make a name free.
struct Miss<'a> {
    budget: &'a NameBudget,
    path: &'a str,
    now: u64,
}

impl Drop for Miss<'_> {
    fn drop(&mut self) {
        self.budget.record_miss(self.path, self.now);
    }
}

impl Mirror {
    pub fn new(
        fetch: Rc<dyn RegistryClient>,
        cache: Option<Rc<dyn DownloadCache>>,
        runtime: Rc<dyn Runtime>,
        settings: Rc<Settings>,
        secret: Uuid,
    ) -> Self {
        let downloads = Downloads { upstream: Upstream(fetch), cache, runtime };
        Self { downloads, signer: Signer::new(secret), links: Rc::default(), settings }
    }

    pub async fn respond(
        &self,
        request: &PackageRequest,
        asker: Asker<'_>,
    ) -> (ResponseHead, Body) {
        let fingerprint = Fingerprint::default();
        if let Some(consultations) = asker.consultations
            && matches!(paths::parse(&request.path, &self.signer), Some((_, Wanted::Index(_))))
        {
            let request = PackageRequest { base: String::new(), ..request.clone() };
            consultations.0.borrow_mut().push((Subject::Index(request), fingerprint.clone()));
        }
        match self.find(request, asker).await {
            Ok(found) => self.serve(found, request, &fingerprint),
            Err(error) => Self::refuse(error, request, asker),
        }
    }

    fn refuse(
        error: DownloadError,
        request: &PackageRequest,
        asker: Asker<'_>,
    ) -> (ResponseHead, Body) {
        let (status, text) = match error {
            DownloadError::Absent(status, explanation) => (status, explanation),
            DownloadError::Failed(status, reason) => {
                asker.caller.fail_download(Notice::new(NoticeKind::Hint, &reason));
                (status, reason)
            }
            DownloadError::Blocked(reason) => {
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

    pub async fn is_unchanged(
        &self,
        consulted: &Consulted,
        sandbox: &dyn SandboxBackend,
        caller: &Caller,
    ) -> bool {
        let bodies = match &consulted.subject {
            Subject::Index(request) => {
                let asker =
                    Asker { sandbox, caller, budget: &NameBudget::default(), consultations: None };
                match self.find(request, asker).await {
                    Ok(Found::Pages(.., pages)) => {
                        pages.into_iter().map(|page| page.fetched).collect()
                    }
                    Err(DownloadError::Absent(..)) => Vec::new(),
                    _ => return false,
                }
            }
            Subject::File(registry, url) => {
                let sources = self.sources(*registry, sandbox).await;
                match self.downloads.get(&Download::of_archive(url.clone()), &sources, caller).await
                {
                    Ok(file) => vec![file],
                    Err(_) => return false,
                }
            }
        };
        let fingerprint = Fingerprint::default();
        for fetched in bodies {
            if fingerprint
                .of(fetched.response.into_body())
                .try_for_each(async |_| Ok(()))
                .await
                .is_err()
            {
                return false;
            }
        }
        fingerprint.so_far() == consulted.fingerprint
    }

    async fn sources(&self, registry: Registry, sandbox: &dyn SandboxBackend) -> Rc<Sources> {
        sandbox.sources(registry, self.settings.registries().get(registry)).await
    }

    async fn find(
        &self,
        request: &PackageRequest,
        asker: Asker<'_>,
    ) -> Result<Found, DownloadError> {
        if !matches!(request.method.as_str(), "GET" | "HEAD") {
            return Err(DownloadError::blocked("only GET and HEAD are allowed"));
        }
        let (registry, wanted) = paths::parse(&request.path, &self.signer)
            .filter(|_| request.base.len() < 200)
            .ok_or_else(|| DownloadError::blocked("that is not the path of a package"))?;
        let sources = self.sources(registry, asker.sandbox).await;
        sources.remarks.iter().for_each(|remark| asker.caller.notice(remark.clone()));
        let search =
            Search { downloads: &self.downloads, sources: &sources, request, caller: asker.caller };
        if let Wanted::Link(url) = wanted {
            return self.follow_link(registry, url, &search, asker).await;
        }
        // If Go were told that the mirror lacks the checksum database, it would try to connect to that itself.
        let Some((path, kind, is_index)) = wanted.under_registry(registry) else {
            return Ok(Found::Nothing);
        };
        let searching = search.under(&path, kind, is_index && registry != Registry::Npm);
        let mut pages = self.budgeted(registry, &path, &sources, asker, searching).await?;
        Ok(if is_index {
            Found::Pages(registry, path, pages)
        } else {
            Found::File(pages.swap_remove(0).fetched.into())
        })
    }

    async fn follow_link(
        &self,
        registry: Registry,
        url: Url,
        search: &Search<'_>,
        asker: Asker<'_>,
    ) -> Result<Found, DownloadError> {
        let builder = asker.consultations.filter(|_| registry != Registry::Npm);
        // A layer's builder gets only wheels. They are enforced here because an installer that is told to take only
        // wheels would settle for an old version that has one.
        if builder.is_some() && !is_wheel(&url) {
            return Err(DownloadError::Absent(StatusCode::FORBIDDEN, String::new()));
        }
        let kind = if url.fragment().is_some_and(|hash| hash.contains('=')) {
            Kind::Checksummed
        } else {
            Kind::Archive
        };
        let download = search.download(url.clone(), kind);
        let mut fetched = self.downloads.get(&download, search.sources, asker.caller).await?;
        // A file that may change is recorded. npm's need not be, since its index has the hash of each.
        if let Some(consultations) =
            builder.filter(|_| download.is_whole() && !fetched.never_changes(kind))
        {
            let noted =
                |body| Rc::clone(consultations).note_file(Subject::File(registry, url), body);
            fetched.response = fetched.response.map(noted);
        }
        Ok(Found::File(fetched.into()))
    }

    /// Does `fetching`, which sends `path` to a registry, unless the session may not. A failure counts against it.
    async fn budgeted<T>(
        &self,
        registry: Registry,
        path: &str,
        sources: &Sources,
        asker: Asker<'_>,
        fetching: impl Future<Output = Result<T, DownloadError>>,
    ) -> Result<T, DownloadError> {
        self.check_name(registry, path, sources, asker)?;
        let miss = Miss { budget: asker.budget, path, now: self.downloads.runtime.now() };
        let found = fetching.await?;
        std::mem::forget(miss);
        if registry == Registry::Go {
            asker.budget.record_module(path);
        }
        Ok(found)
    }

    /// Fails unless `path` may be sent to the registry.
    fn check_name(
        &self,
        registry: Registry,
        path: &str,
        sources: &Sources,
        asker: Asker<'_>,
    ) -> Result<(), DownloadError> {
        let settings = &self.settings;
        let registrys_setting = name(setting(registry));
        let module = match registry {
            Registry::Go => Some(path),
            Registry::Sumdb => path.strip_prefix("lookup/"),
            _ => None,
        };
        let host = module.and_then(|module| module.split(['/', '@']).next());
        let is_allowed = |host: &&str| {
            is_well_known_module_host(host)
                || Policy::of(settings, asker.sandbox).rule_for(host, 443).is_some()
                || sources.is_private(module.unwrap_or_default())
        };
        let has_network = settings.allow_network || !asker.sandbox.backend().abilities().confined;
        let reason = if sources.all().next().is_none() {
            format!("no http or https address is known for its registry; set {registrys_setting}")
        } else if sources.is_unproxied(path) {
            format!(
                "the user's GOPRIVATE or GONOPROXY keeps that module from proxies, so it needs {}, or a proxy \
                 that has it in {registrys_setting}",
                name("allow_network"),
            )
        } else if has_network {
            return Ok(());
        } else if let Some(host) = host.filter(|host| !is_allowed(host)) {
            format!(
                "a Go proxy would pass that path on to {host}, which is not a well-known host of modules. The \
                 user can allow it with {}",
                Policy::of(settings, asker.sandbox).way_to_allow(host),
            )
        } else if !asker.budget.allows(path, self.downloads.runtime.now()) {
            format!(
                "this session has asked for {} names that no registry has, and a name can carry data out. One \
                 more is allowed each minute, or any number with {}",
                NameBudget::SIZE,
                name("allow_network")
            )
        } else {
            return Ok(());
        };
        Err(DownloadError::Blocked(reason))
    }

    fn serve(
        &self,
        found: Found,
        request: &PackageRequest,
        fingerprint: &Fingerprint,
    ) -> (ResponseHead, Body) {
        match found {
            Found::Nothing => (ResponseHead::new(200, Vec::new()), Body::empty()),
            Found::File(fetched) => (head_of_file(&fetched), fetched.response.into_body()),
            Found::Pages(registry, path, pages) => {
                let project = path.trim_end_matches('/').to_owned();
                let base = request.base.clone();
                let relinker = Relinker { registry, project, base, signer: self.signer.clone() };
                (
                    head_with(&pages[0].fetched, &[header::CONTENT_TYPE]),
                    relinker.join(pages, fingerprint),
                )
            }
        }
    }
}

fn head_of_file(fetched: &Fetched) -> ResponseHead {
    use header::{ACCEPT_RANGES, CONTENT_LENGTH, CONTENT_RANGE, CONTENT_TYPE};
    head_with(fetched, &[CONTENT_TYPE, CONTENT_LENGTH, CONTENT_RANGE, ACCEPT_RANGES])
}

/// The head of `fetched`, with only the headers in `kept`.
fn head_with(fetched: &Fetched, kept: &[header::HeaderName]) -> ResponseHead {
    let headers = kept.iter().filter_map(|name| Some((name.to_string(), fetched.header(name)?)));
    ResponseHead::new(fetched.response.status().as_u16(), headers.collect())
}

fn is_wheel(file: &Url) -> bool {
    file.path().trim_end_matches(".metadata").rsplit('.').next() == Some("whl")
}

fn setting(registry: Registry) -> &'static str {
    match registry {
        Registry::Pip | Registry::Uv | Registry::Poetry => "pip_index",
        Registry::Npm | Registry::Yarn => "npm_registry",
        Registry::Cargo => "cargo_registry",
        Registry::Go => "go_proxy",
        Registry::Sumdb => "go_sumdb",
    }
}
