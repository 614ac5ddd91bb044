//! Rewrites index pages so that their links lead to the mirror.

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

/// Replaces the links in an index page as it streams by, one byte at a time.
pub trait Rewrite {
    fn push(&mut self, byte: u8, output: &mut Vec<u8>);

    fn rewrite(&mut self, chunk: &[u8]) -> Vec<u8> {
        let mut output = Vec::with_capacity(chunk.len());
        for &byte in chunk {
            self.push(byte, &mut output);
        }
        output
    }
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
        let is_there = Cell::new(false);
        let look = |link: Url| {
            is_there.set(is_there.get() || is_file_of(project, &link));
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
        let is_json =
            page.fetched.header(&header::CONTENT_TYPE).is_some_and(|kind| kind.contains("json"));
        let place = match self.registry {
            Registry::Npm if self.project.contains('/') => Some(json::NPM_TARBALL),
            Registry::Npm => Some(json::NPM_TARBALLS),
            _ => is_json.then_some(json::PIP_FILES),
        };
        let relinker = self.clone();
        let source = page.source.clone();
        let url = page.fetched.url.clone();
        let relink = move |link| relinker.relink(link, &source);
        let body = fingerprint.of(page.fetched.response.into_body());
        match place {
            Some(place) => rewritten(
                body,
                json::Rewriter::new(place, move |link: &str| relink(url.join(link).ok()?)),
            ),
            None => rewritten(body, html::Rewriter::new(url, &self.base, relink)),
        }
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

fn rewritten(body: Body, mut rewriter: impl Rewrite + 'static) -> Body {
    Body::streamed(body.map_ok(move |chunk| rewriter.rewrite(&chunk).into()))
}

/// Whether `link` is a file of `project`: its name is the project's, in any spelling, followed by a version.
fn is_file_of(project: &str, link: &Url) -> bool {
    let usual = |name: &str| name.to_lowercase().replace(['_', '.'], "-");
    let name = usual(link.path().rsplit('/').next().unwrap_or_default());
    let version = name.strip_prefix(&usual(project)).and_then(|rest| rest.strip_prefix('-'));
    version.is_some_and(|version| version.starts_with(|first: char| first.is_ascii_digit()))
}
