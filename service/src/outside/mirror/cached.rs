//! Decides when a download is cached, and when a cached one can be served again.

use std::ops::Range;
use std::rc::Rc;

use async_trait::async_trait;
use http::header::{self, HeaderName};
use http::{Response, StatusCode};
use sandbridge_protocol::{Notice, NoticeKind};
use serde::{Deserialize, Serialize};
use url::Url;

use super::DownloadError;
use super::upstream::{Download, Fetched, IMMUTABLE, Kind, Upstream};
use crate::platform::Runtime;
use crate::registries::{Sources, is_web};
use crate::{Body, Caller};

/// Stores the mirror's downloads for reuse. It may drop any of them, and never returns a damaged one.
#[async_trait(?Send)]
pub trait DownloadCache {
    async fn open(&self, key: &str) -> Option<CachedDownload>;

    /// Passes `body` on, and keeps it if all of it is read.
    fn keep(&self, key: &str, metadata: &CacheMetadata, body: Body) -> Body;
}

/// A download that the cache holds.
pub struct CachedDownload {
    pub metadata: CacheMetadata,
    pub size: u64,
    pub read: Box<dyn FnOnce(Range<u64>) -> Body>,
}

/// What is kept with a download.
#[derive(Clone, Serialize, Deserialize)]
pub struct CacheMetadata {
    /// The download's final address, after redirects.
    url: Url,
    content_type: Option<String>,
    etag: Option<String>,
    last_modified: Option<String>,
    /// The time until which the download is served without asking its registry again.
    fresh_until: u64,
}

impl CacheMetadata {
    fn condition(&self) -> Option<(HeaderName, String)> {
        let since = || Some((header::IF_MODIFIED_SINCE, self.last_modified.clone()?));
        self.etag.clone().map(|etag| (header::IF_NONE_MATCH, etag)).or_else(since)
    }
}

/// Fetches downloads through the cache, if there is one.
pub struct Downloads {
    pub upstream: Upstream,
    pub cache: Option<Rc<dyn DownloadCache>>,
    pub runtime: Rc<dyn Runtime>,
}

impl Downloads {
    pub async fn get(
        &self,
        download: &Download,
        sources: &Sources,
        caller: &Caller,
    ) -> Result<Fetched, DownloadError> {
        let Some(cache) = self.cache.as_ref().filter(|_| is_web(&download.url)) else {
            return self.upstream.get(download, None, sources).await;
        };
        // The key includes the credentials, so that what they fetched is not served to a shim that lacks them.
        let accept = download.accept.as_deref().unwrap_or_default();
        let key = format!("{} {} {accept}", sources.identity(), download.url);
        let kept = match cache.open(&key).await {
            Some(kept) if self.runtime.now() < kept.metadata.fresh_until => {
                return serve(kept, download);
            }
            kept => kept,
        };
        let condition = kept.as_ref().and_then(|kept| kept.metadata.condition());
        match (self.upstream.get(download, condition.as_ref(), sources).await, kept) {
            (Ok(fetched), Some(mut kept))
                if fetched.response.status() == StatusCode::NOT_MODIFIED =>
            {
                kept.metadata.fresh_until = self.fresh_until(&fetched, download.kind);
                let metadata = kept.metadata.clone();
                let served = serve(kept, download)?;
                let is_worth_writing =
                    self.runtime.now() < metadata.fresh_until && is_whole(download, &served);
                Ok(if is_worth_writing {
                    keeping(&**cache, &key, &metadata, served)
                } else {
                    served
                })
            }
            (Ok(fetched), _) if is_whole(download, &fetched) && may_be_kept(download, &fetched) => {
                let metadata = CacheMetadata {
                    url: fetched.url.clone(),
                    content_type: fetched.header(&header::CONTENT_TYPE),
                    etag: fetched.header(&header::ETAG),
                    last_modified: settled_change(&fetched),
                    fresh_until: self.fresh_until(&fetched, download.kind),
                };
                Ok(keeping(&**cache, &key, &metadata, fetched))
            }
            (Err(DownloadError::Failed(status, reason)), Some(kept))
                if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS =>
            {
                let message = format!(
                    "{reason} What it gave earlier was used, so newer versions may be missed."
                );
                caller.notice(Notice::new(NoticeKind::Hint, message));
                serve(kept, download)
            }
            (result, _) => result,
        }
    }

    fn fresh_until(&self, fetched: &Fetched, kind: Kind) -> u64 {
        let rules = fetched.header(&header::CACHE_CONTROL).unwrap_or_default();
        if fetched.never_changes(kind) {
            return u64::MAX;
        }
        // An archive is always revalidated. npm asks again for a file that does not match its hash, whatever its age,
        // and we are not told that hash.
        if kind == Kind::Archive || rules.contains("no-cache") {
            return 0;
        }
        let given =
            rules.split(',').find_map(|rule| rule.trim().strip_prefix("max-age=")?.parse().ok());
        let seconds: u64 = given.unwrap_or(0);
        let age = fetched.header(&header::AGE).and_then(|age| age.parse().ok()).unwrap_or(0);
        self.runtime.now().saturating_add(seconds.saturating_sub(age).saturating_mul(1000))
    }
}

/// The `Last-Modified` header, unless it equals `Date`. Both count whole seconds, so a further change within that
/// second would go unnoticed.
fn settled_change(fetched: &Fetched) -> Option<String> {
    let sent = fetched.header(&header::DATE);
    fetched.header(&header::LAST_MODIFIED).filter(|changed| Some(changed) != sent.as_ref())
}

fn is_whole(download: &Download, fetched: &Fetched) -> bool {
    !download.is_head && fetched.response.status() == StatusCode::OK
}

fn may_be_kept(download: &Download, fetched: &Fetched) -> bool {
    let has = |name, word| fetched.header(&name).is_some_and(|value| value.contains(word));
    // HTML in place of a package file is a proxy's sign-in page, which would be served for ever if cached.
    let is_impostor = download.kind != Kind::Listing && has(header::CONTENT_TYPE, "text/html");
    !is_impostor && !has(header::CACHE_CONTROL, "no-store")
}

fn keeping(
    cache: &dyn DownloadCache,
    key: &str,
    metadata: &CacheMetadata,
    fetched: Fetched,
) -> Fetched {
    Fetched { response: fetched.response.map(|body| cache.keep(key, metadata, body)), ..fetched }
}

fn serve(
    CachedDownload { metadata, size, read }: CachedDownload,
    download: &Download,
) -> Result<Fetched, DownloadError> {
    let span = download
        .span(size)
        .ok_or(DownloadError::Absent(StatusCode::RANGE_NOT_SATISFIABLE, String::new()))?;
    let mut response = Response::builder()
        .header(header::ACCEPT_RANGES, "bytes")
        .header(header::CONTENT_LENGTH, span.end - span.start);
    if let Some(kind) = metadata.content_type {
        response = response.header(header::CONTENT_TYPE, kind);
    }
    if metadata.fresh_until == u64::MAX {
        response = response.header(header::CACHE_CONTROL, IMMUTABLE);
    }
    if download.range.is_some() {
        let part = format!("bytes {}-{}/{size}", span.start, span.end - 1);
        response = response.status(StatusCode::PARTIAL_CONTENT).header(header::CONTENT_RANGE, part);
    }
    let response = response.body(if download.is_head { Body::empty() } else { read(span) });
    Ok(Fetched {
        url: metadata.url,
        response: response.map_err(|error| DownloadError::Blocked(error.to_string()))?,
    })
}
