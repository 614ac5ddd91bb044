//! The mirror under the registries' real names, where pages pass unchanged and lockfiles come out as they do outside.
//!
//! It serves the paths of packages under the user's registries, and the very addresses that their pages link to.
//! A whole host is never opened because of a link, since a host of downloads may also hold a stranger's files.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::rc::Rc;

use futures::TryStreamExt;
use futures::future::join_all;
use http::header::LOCATION;
use percent_encoding::percent_decode_str;
use sandbridge_protocol::guest::{PackageRequest, Registry, RequestHead, ResponseHead};
use url::Url;

use super::pages::rewriter_for;
use super::paths::{self, Wanted};
use super::search::Search;
use super::upstream::{Fetched, Kind};
use super::{Asker, DownloadError, Mirror, crates, head_of_file};
use crate::Body;
use crate::egress::Redactor;
use crate::registries::{Source, Sources, is_web};

/// The registries that each installer uses, by the start of its `User-Agent`. Finding a tool's registries can mean
/// running it, so a request is held only against those of the tool that made it.
const INSTALLERS: [(&[&str], &[Registry]); 4] = [
    (&["uv/", "poetry/", "pip/", "pdm/"], &[Registry::Uv, Registry::Pip, Registry::Poetry]),
    (&["npm/", "pnpm/", "bun/"], &[Registry::Npm]),
    (&["yarn/", "got "], &[Registry::Npm, Registry::Yarn]),
    (&["cargo"], &[Registry::Cargo]),
];
const MAX_LINKS: usize = 500_000;
const MAX_CONFIG: u64 = 64 << 10;
/// What pip and uv append to a wheel's link to get only its dependencies.
const METADATA: &str = ".metadata";

type Answer = Result<(ResponseHead, Body), DownloadError>;

/// The addresses that registries have led to. Only a keyed hash of each is kept, since one page can have thousands.
#[derive(Default)]
pub struct Links {
    known: RefCell<HashMap<u64, Link>>,
    hasher: RandomState,
    /// The pattern of the archives' addresses for each of cargo's registries, by its root.
    patterns: RefCell<HashMap<Url, String>>,
}

#[derive(Clone, Copy)]
enum Link {
    File(Registry),
    /// An index page that another redirects to.
    Page(Registry),
}

impl Links {
    fn add(&self, url: &Url, link: Link) {
        let mut known = self.known.borrow_mut();
        // A link that is forgotten is found again from its file's name.
        if known.len() >= MAX_LINKS {
            known.clear();
        }
        known.extend(is_web(url).then(|| (self.key(url), link)));
    }

    fn get(&self, url: &Url) -> Option<Link> {
        self.known.borrow().get(&self.key(url)).copied()
    }

    fn key(&self, url: &Url) -> u64 {
        let address = &url[url::Position::BeforeHost..url::Position::AfterQuery];
        self.hasher.hash_one((url.scheme(), address.strip_suffix(METADATA).unwrap_or(address)))
    }
}

/// The registries of the installer that has made a request, if one has.
pub fn installers_registries(head: &RequestHead) -> Option<&'static [Registry]> {
    let agent = head.headers.get("user-agent")?.to_ascii_lowercase();
    let known =
        INSTALLERS.iter().find(|(names, _)| names.iter().any(|name| agent.starts_with(name)));
    known.map(|(_, registries)| *registries)
}

/// One request under a real name.
struct Lookup<'a> {
    mirror: &'a Mirror,
    url: Url,
    request: PackageRequest,
    asker: Asker<'a>,
}

impl Mirror {
    /// Answers `head`, or gives `None` if it is not for a package. `is_allowed` is whether its host is an allowed one.
    pub async fn respond_by_name(
        &self,
        head: &RequestHead,
        is_allowed: bool,
        asker: Asker<'_>,
    ) -> Option<(ResponseHead, Body)> {
        let url = Url::parse(&head.target).ok().filter(is_web)?;
        let is_read = matches!(head.method.as_str(), "GET" | "HEAD") && !head.upgrades;
        let is_plain = url.username().is_empty() && url.password().is_none();
        (is_read && is_plain).then_some(())?;
        let header = |name| head.headers.get(name).map(str::to_owned);
        let request = PackageRequest {
            method: head.method.clone(),
            base: String::new(),
            path: url.path().to_owned(),
            accept: header("accept"),
            range: header("range"),
        };
        let lookup = Lookup { mirror: self, url, request, asker };
        let answer = lookup.answer(installers_registries(head), is_allowed).await?;
        Some(answer.unwrap_or_else(|error| Self::refuse(error, &lookup.request, asker)))
    }
}

impl Lookup<'_> {
    async fn answer(&self, installers: Option<&[Registry]>, is_allowed: bool) -> Option<Answer> {
        if let Some(link) = self.mirror.links.get(&self.url) {
            return Some(self.follow(link).await);
        }
        if installers.is_none() {
            join_all(Registry::ALL.map(|registry| self.sources(registry))).await;
        }
        for &registry in installers.unwrap_or(&Registry::ALL) {
            let sources = self.sources(registry).await;
            let mut served = sources.all().filter(|source| self.serves(registry, source, &sources));
            if let Some(wanted) = served.find_map(|source| self.wanted_of(registry, source)) {
                return Some(self.fetch(registry, &sources, wanted).await);
            }
        }
        // An installer that has a lockfile asks for a file without reading the page that links to it.
        for &registry in installers? {
            let sources = self.sources(registry).await;
            let is_at_registry = sources.all().any(|it| it.root.origin() == self.url.origin());
            if is_allowed && !is_at_registry {
                continue;
            }
            if registry == Registry::Cargo {
                let path = self.crate_of(&sources).await?;
                return Some(self.fetch(registry, &sources, Wanted::Archive(path)).await);
            }
            let learnt = self.learn_links(registry, &sources).await;
            match (self.mirror.links.get(&self.url), learnt) {
                (Some(link), _) => return Some(self.follow(link).await),
                (None, Err(refusal @ DownloadError::Blocked(_))) => return Some(Err(refusal)),
                (None, _) => {}
            }
        }
        None
    }

    /// Whether `source` is served under its real name. Outside a project a private one is not, since its pages can
    /// give away addresses that are as good as a credential. cargo has no other way to it.
    fn serves(&self, registry: Registry, source: &Source, sources: &Sources) -> bool {
        registry == Registry::Cargo
            || self.asker.sandbox.has_users_workspace()
            || sources.credential_for(&source.root).is_none()
    }

    async fn sources(&self, registry: Registry) -> Rc<Sources> {
        self.mirror.sources(registry, self.asker.sandbox).await
    }

    fn search<'a>(&'a self, sources: &'a Sources) -> Search<'a> {
        Search {
            downloads: &self.mirror.downloads,
            sources,
            request: &self.request,
            caller: self.asker.caller,
        }
    }

    /// What the request asks of `source`, if it is for one of its packages.
    fn wanted_of(&self, registry: Registry, source: &Source) -> Option<Wanted> {
        if source.is_flat {
            return (source.root == self.url).then(|| Wanted::Index(String::new()));
        }
        if let Some(path) = self.url.as_str().strip_prefix(source.root.as_str()) {
            return paths::under(registry, path);
        }
        // Poetry reads a project's details from beside the public index.
        let details = source
            .root
            .join("../pypi/")
            .ok()
            .filter(|_| matches!(registry, Registry::Pip | Registry::Uv | Registry::Poetry))?;
        let path = self.url.as_str().strip_prefix(details.as_str())?;
        let is_details =
            |names: &str| names.splitn(2, '/').all(|it| paths::is_plain(it) && paths::is_name(it));
        path.strip_suffix("/json")
            .filter(|it| it.len() < 200 && is_details(it))
            .map(|_| Wanted::Listing(path.to_owned()))
    }

    async fn follow(&self, link: Link) -> Answer {
        let (Link::File(registry) | Link::Page(registry)) = link;
        let sources = self.sources(registry).await;
        let kind = if matches!(link, Link::Page(_)) { Kind::Listing } else { Kind::Archive };
        let download = self.search(&sources).download(self.url.clone(), kind);
        let fetched = self.mirror.downloads.get(&download, &sources, self.asker.caller).await?;
        Ok(if kind == Kind::Listing {
            self.page(registry, "", fetched, &sources)
        } else {
            file(fetched)
        })
    }

    async fn fetch(&self, registry: Registry, sources: &Sources, wanted: Wanted) -> Answer {
        let (path, kind, is_index) =
            wanted.under_registry(registry).ok_or(DownloadError::NOT_FOUND)?;
        sources.remarks.iter().for_each(|remark| self.asker.caller.notice(remark.clone()));
        let search = self.search(sources);
        let download = search.download(spelt_plainly(&self.url), kind);
        let fetching = async {
            match self.mirror.downloads.get(&download, sources, self.asker.caller).await {
                // An installer tries each index in turn, and a name that one of them has is no miss.
                Err(absent @ DownloadError::Absent(..))
                    if is_index && is_one_of_several(&self.url, sources) =>
                {
                    search.under(&path, kind, false).await.map(|_| Err(absent))
                }
                fetched => fetched.map(Ok),
            }
        };
        let fetched =
            self.mirror.budgeted(registry, &path, sources, self.asker, fetching).await??;
        if registry == Registry::Cargo && path == "config.json" {
            let config = fetched.response.into_body().read(MAX_CONFIG).await.ok();
            let config = config
                .and_then(|it| crates::config_for_sandbox(&it))
                .ok_or(DownloadError::NOT_FOUND)?;
            return Ok((ResponseHead::new(200, Vec::new()), Body::Whole(config.into())));
        }
        Ok(if is_index { self.page(registry, &path, fetched, sources) } else { file(fetched) })
    }

    /// Passes an index page on without the user's tokens, and learns its links meanwhile.
    fn page(
        &self,
        registry: Registry,
        path: &str,
        fetched: Fetched,
        sources: &Sources,
    ) -> (ResponseHead, Body) {
        let is_npms = matches!(registry, Registry::Npm | Registry::Yarn);
        let redactor = Rc::new(Redactor::of(sources.tokens().map(|it| (it, String::new()))));
        // A Python page's links may be relative, so the client must know where the page really is.
        if fetched.url != spelt_plainly(&self.url) && !is_npms {
            self.mirror.links.add(&fetched.url, Link::Page(registry));
            let place = redactor.in_header(fetched.url.as_str());
            return (ResponseHead::new(302, vec![(LOCATION.to_string(), place)]), Body::empty());
        }
        let links = Rc::clone(&self.mirror.links);
        let mut reader = rewriter_for(registry, path, &fetched, "", move |link| {
            // A page of `--find-links` can link to anything.
            if is_npms || project_of(&link).is_some() {
                links.add(&link, Link::File(registry));
            }
            None
        });
        let (head, body) = file(fetched);
        let body = Body::streamed(body.inspect_ok(move |chunk| drop(reader.rewrite(chunk))));
        (head, if sources.tokens().next().is_some() { redactor.in_body(body, || ()) } else { body })
    }

    /// The crate and version whose archive is asked for, if one of `sources` keeps it at that address.
    async fn crate_of(&self, sources: &Sources) -> Option<String> {
        let request = whole_page();
        let search = Search { request: &request, ..self.search(sources) };
        let patterns = &self.mirror.links.patterns;
        let at = async |source: &Source| {
            if !patterns.borrow().contains_key(&source.root) {
                let config = search.at(source, "config.json", Kind::Listing, false).await.ok()?;
                let config = config.fetched.response.into_body().read(MAX_CONFIG).await.ok()?;
                patterns.borrow_mut().insert(source.root.clone(), crates::pattern_in(&config)?);
            }
            crates::archive_at(patterns.borrow().get(&source.root)?, &self.url)
        };
        for source in sources.all() {
            if let Some(path) = at(source).await {
                return Some(path);
            }
        }
        None
    }

    /// Reads the pages of the project whose file is asked for, until one links to that file.
    async fn learn_links(
        &self,
        registry: Registry,
        sources: &Sources,
    ) -> Result<(), DownloadError> {
        let wanted = project_of(&self.url).and_then(|name| paths::under(registry, &name));
        let Some(Wanted::Index(path)) = wanted else { return Ok(()) };
        let request = whole_page();
        let search = Search { request: &request, ..self.search(sources) };
        let reading = async {
            let mut found = Err(DownloadError::NOT_FOUND);
            let candidates: Vec<_> =
                sources.tiers_for(&path).into_iter().flatten().chain(&sources.named_only).collect();
            for source in candidates
                .into_iter()
                .filter(|it| is_web(&it.root) && self.serves(registry, it, sources))
            {
                let Ok(page) = search.at(source, &path, Kind::Listing, false).await else {
                    continue;
                };
                let lookup =
                    Lookup { url: page.fetched.url.clone(), request: whole_page(), ..*self };
                let (_, body) = lookup.page(registry, &path, page.fetched, sources);
                found = Ok(body.try_for_each(async |_| Ok(())).await);
                if self.mirror.links.get(&self.url).is_some() {
                    break;
                }
            }
            found
        };
        self.mirror.budgeted(registry, &path, sources, self.asker, reading).await.map(drop)
    }
}

fn whole_page() -> PackageRequest {
    PackageRequest { method: "GET".to_owned(), ..PackageRequest::default() }
}

/// Whether `url` is under one of several registries that are searched in turn.
fn is_one_of_several(url: &Url, sources: &Sources) -> bool {
    let searched = || sources.tiers.iter().flatten();
    searched().count() > 1 && searched().any(|it| url.as_str().starts_with(it.root.as_str()))
}

/// `url` with no escape that it does not need, since the choice of which letters to escape could carry data.
fn spelt_plainly(url: &Url) -> Url {
    let decoded =
        |part| percent_decode_str(part).decode_utf8_lossy().replace('%', "%25").replace('/', "%2f");
    let mut plain = url.clone();
    plain.set_path(&url.path().split('/').map(decoded).collect::<Vec<_>>().join("/"));
    plain
}

fn file(fetched: Fetched) -> (ResponseHead, Body) {
    (head_of_file(&fetched), fetched.response.into_body())
}

/// The name of the project that the file at `url` is of, if it is named as a package's file is.
fn project_of(url: &Url) -> Option<String> {
    let segments: Vec<_> = url.path_segments()?.collect();
    let file = segments.last()?;
    let ending = [".whl", METADATA, ".tar.gz", ".zip", ".tar.bz2", ".tgz"]
        .iter()
        .find(|ending| file.ends_with(*ending))?;
    let is_before_version =
        |(at, _): &(usize, _)| file[at + 1..].starts_with(|it: char| it.is_ascii_digit());
    let name = &file[..file.match_indices('-').find(is_before_version)?.0];
    if *ending == ".tgz" {
        let scope = segments.iter().find(|segment| segment.starts_with('@'));
        return Some(scope.map_or_else(|| name.to_owned(), |scope| format!("{scope}/{name}")));
    }
    Some(name.to_ascii_lowercase().replace(['_', '.'], "-"))
}
