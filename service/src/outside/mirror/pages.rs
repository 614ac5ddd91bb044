//! Rewrites index pages so that their links lead to the mirror's own address.
//!
//! A page that is asked for under its real name is not changed. Through the mirror's address, the sandbox must not
//! learn where a file is: that may be a directory of the user's, or an address with a token in it.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use futures::{StreamExt, TryStreamExt, stream};
use http::{StatusCode, header};
use sandbridge_protocol::guest::Registry;
use sha2::{Digest, Sha256};
use url::Url;

use super::links::Signer;
use super::upstream::Fetched;
use super::{DownloadError, html, json, paths};
use crate::Body;
use crate::registries::{FOLDER, Source, is_web};

/// A link in an index page that is longer than this is dropped.
pub const MAX_LINK: usize = 8 << 10;
const MAX_FLAT_PAGE: u64 = 32 << 20;

/// Replaces the links in an index page as it streams by.
pub trait Rewrite {
    fn rewrite(&mut self, chunk: &[u8]) -> Vec<u8>;
}

/// The rewriter for `page`, which is at `path` under a registry. `shown_base` replaces any base address that it has.
pub fn rewriter_for(
    registry: Registry,
    path: &str,
    page: &Fetched,
    shown_base: &str,
    relink: impl Fn(Url) -> Option<String> + 'static,
) -> Box<dyn Rewrite> {
    let url = page.url.clone();
    let place = match registry {
        Registry::Npm | Registry::Yarn if path.contains('/') => json::NPM_TARBALL,
        Registry::Npm | Registry::Yarn => json::NPM_TARBALLS,
        _ if page.header(&header::CONTENT_TYPE).is_some_and(|kind| kind.contains("json")) => {
            json::PIP_FILES
        }
        _ => return Box::new(html::Rewriter::new(url, shown_base, relink)),
    };
    Box::new(json::Rewriter::new(place, move |link: &str| relink(url.join(link).ok()?)))
}

/// A running hash of pages as they are read, to tell later whether they have changed.
#[derive(Clone, Default)]
pub struct Fingerprint(Rc<RefCell<Sha256>>);

impl Fingerprint {
    /// Passes `body` on, and adds its bytes to the hash.
    pub fn of(&self, body: Body) -> Body {
        let hash = Rc::clone(&self.0);
        Body::streamed(body.inspect_ok(move |chunk| hash.borrow_mut().update(chunk)))
    }

    pub fn so_far(&self) -> String {
        format!("{:x}", self.0.borrow().clone().finalize())
    }
}

/// What one source has under one path.
pub struct Page {
    pub source: Source,
    pub fetched: Fetched,
}

impl Page {
    /// Fails unless this flat page links to a file of `project`. A flat page always exists, so only its links can tell.
    pub async fn require(self, project: &str) -> Result<Self, DownloadError> {
        let Self { source, fetched: Fetched { url, response } } = self;
        let (head, body) = response.into_parts();
        let text = body.read(MAX_FLAT_PAGE).await.map_err(|error| {
            DownloadError::Failed(
                StatusCode::BAD_GATEWAY,
                format!("A page of links cannot be read: {error}."),
            )
        })?;
        let is_there = Rc::new(Cell::new(false));
        let (found, project) = (Rc::clone(&is_there), project.to_owned());
        let look = move |link: Url| {
            found.set(found.get() || is_file_of(&project, &link));
            None
        };
        html::Rewriter::new(url.clone(), "", look).rewrite(&text);
        let fetched =
            Fetched { url, response: http::Response::from_parts(head, Body::Whole(text.into())) };
        is_there.get().then_some(Self { source, fetched }).ok_or(DownloadError::NOT_FOUND)
    }
}

/// How the links of one answer are rewritten.
#[derive(Clone)]
pub struct Relinker {
    pub registry: Registry,
    pub project: String,
    /// The mirror's address in the sandbox.
    pub base: String,
    pub signer: Signer,
}

impl Relinker {
    /// Rewrites `pages` and joins them into one body. Only HTML pages come several at a time, and they concatenate.
    pub fn join(&self, pages: Vec<Page>, fingerprint: &Fingerprint) -> Body {
        let bodies: Vec<_> =
            pages.into_iter().map(|page| self.rewrite(page, fingerprint)).collect();
        Body::streamed(stream::iter(bodies).flatten())
    }

    fn rewrite(&self, page: Page, fingerprint: &Fingerprint) -> Body {
        let Page { source, fetched } = page;
        let relinker = self.clone();
        let relink = move |link| relinker.relink(link, &source);
        let mut rewriter = rewriter_for(self.registry, &self.project, &fetched, &self.base, relink);
        let body = fingerprint.of(fetched.response.into_body());
        Body::streamed(body.map_ok(move |chunk| rewriter.rewrite(&chunk).into()))
    }

    fn relink(&self, link: Url, source: &Source) -> Option<String> {
        let is_allowed = is_web(&link) || [link.scheme(), source.root.scheme()] == [FOLDER; 2];
        if !is_allowed || source.is_flat && !is_file_of(&self.project, &link) {
            return None;
        }
        let usual = (self.registry == Registry::Npm)
            .then(|| paths::of_usual_tarball(&link, &source.root, &self.signer));
        let path = usual.flatten().or_else(|| self.signer.sign(self.registry, link))?;
        Some(format!("{}{path}", self.base))
    }
}

/// Whether `link` is a file of `project`: its name is the project's, in any spelling, followed by a version.
fn is_file_of(project: &str, link: &Url) -> bool {
    let usual = |name: &str| name.to_lowercase().replace(['_', '.'], "-");
    let name = usual(link.path().rsplit('/').next().unwrap_or_default());
    let version = name.strip_prefix(&usual(project)).and_then(|rest| rest.strip_prefix('-'));
    version.is_some_and(|version| version.starts_with(|first: char| first.is_ascii_digit()))
}
