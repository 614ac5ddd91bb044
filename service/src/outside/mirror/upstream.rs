//! Fetches one address from a registry, following redirects and adding the registry's credentials.

use std::ops::Range;
use std::rc::Rc;

use http::header::{self, HeaderName};
use http::{Method, Request, Response, StatusCode};
use url::Url;

use super::DownloadError;
use crate::Body;
use crate::registries::{RegistryClient, Sources, strip_credentials};

pub const IMMUTABLE: &str = "immutable";
const MAX_REDIRECTS: usize = 5;
const MAX_EXPLANATION: u64 = 2000;

/// How a download can change over time, which decides how it is cached.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A page that changes as versions are published.
    Listing,
    /// A file of one version. Some registries let that be replaced.
    Archive,
    /// An archive whose address holds its hash, or which Go checks against a checksum that never changes.
    Checksummed,
}

#[derive(Clone)]
pub struct Download {
    /// The address. Any fragment holds the file's hash.
    pub url: Url,
    pub kind: Kind,
    pub accept: Option<String>,
    pub range: Option<String>,
    pub is_head: bool,
}

pub struct Fetched {
    /// The final address, after redirects.
    pub url: Url,
    pub response: Response<Body>,
}

impl Fetched {
    pub fn header(&self, name: &HeaderName) -> Option<String> {
        Some(self.response.headers().get(name)?.to_str().ok()?.to_owned())
    }

    /// Whether its address will always give these bytes.
    pub fn never_changes(&self, kind: Kind) -> bool {
        let is_immutable =
            || self.header(&header::CACHE_CONTROL).is_some_and(|it| it.contains(IMMUTABLE));
        kind == Kind::Checksummed || kind == Kind::Archive && is_immutable()
    }
}

impl Download {
    pub fn of_archive(url: Url) -> Self {
        Self { url, kind: Kind::Archive, accept: None, range: None, is_head: false }
    }

    pub fn is_whole(&self) -> bool {
        !self.is_head && self.range.is_none()
    }

    /// The bytes that are wanted from a file of `size`. `None` if the range is malformed or outside the file.
    pub fn span(&self, size: u64) -> Option<Range<u64>> {
        let Some(range) = &self.range else { return Some(0..size) };
        let span = match range.strip_prefix("bytes=")?.split_once('-')? {
            ("", last) => size.saturating_sub(last.parse().ok()?)..size,
            (first, "") => first.parse().ok()?..size,
            (first, last) => {
                first.parse().ok()?..size.min(last.parse::<u64>().ok()?.checked_add(1)?)
            }
        };
        (!span.is_empty()).then_some(span)
    }
}

pub struct Upstream(pub Rc<dyn RegistryClient>);

impl Upstream {
    /// Fetches `download`. `condition` is a header that makes the request conditional, so the answer may be 304.
    pub async fn get(
        &self,
        download: &Download,
        condition: Option<&(HeaderName, String)>,
        sources: &Sources,
    ) -> Result<Fetched, DownloadError> {
        let mut url = download.url.clone();
        for _ in 0..=MAX_REDIRECTS {
            strip_credentials(&mut url);
            url.set_fragment(None);
            let host = url.host_str().unwrap_or_default().to_owned();
            let failed = |status, what| {
                DownloadError::Failed(status, format!("The registry at {host} {what}."))
            };
            let response = self
                .0
                .download(request(&url, download, condition, sources)?, &sources.access)
                .await;
            let response = response.map_err(|error| {
                failed(StatusCode::BAD_GATEWAY, format!("cannot be reached: {error}"))
            })?;
            let location = response.headers().get(header::LOCATION);
            let next = location.and_then(|to| url.join(to.to_str().ok()?).ok());
            let status = response.status();
            match (status.as_u16(), next) {
                (200..=299 | 304, _) => return Ok(Fetched { url, response }),
                (300..=399, Some(next)) if [url.scheme(), "https"].contains(&next.scheme()) => {
                    url = next;
                }
                (300..=399, Some(_)) => {
                    return Err(DownloadError::Blocked(format!(
                        "{host} redirected it to an insecure address"
                    )));
                }
                (404 | 410, _) => {
                    return Err(DownloadError::Absent(
                        status,
                        explanation(&url, response, sources).await,
                    ));
                }
                (416, _) => return Err(DownloadError::Absent(status, String::new())),
                (401 | 403, _) => {
                    let sent = if sources.credential_for(&url).is_some() {
                        "refused the user's"
                    } else {
                        "was sent no"
                    };
                    return Err(failed(
                        status,
                        format!("answered {status}: it {sent} credentials"),
                    ));
                }
                // The registry's own message is not passed on, in case it repeats our credentials.
                _ => return Err(failed(status, format!("answered {status}"))),
            }
        }
        Err(DownloadError::Failed(
            StatusCode::LOOP_DETECTED,
            "The registry redirects without end.".to_owned(),
        ))
    }
}

fn request(
    url: &Url,
    download: &Download,
    condition: Option<&(HeaderName, String)>,
    sources: &Sources,
) -> Result<Request<()>, DownloadError> {
    // An archive is fetched uncompressed, since its hash and its ranges refer to its own bytes.
    let encoding = if download.kind == Kind::Listing { "gzip" } else { "identity" };
    let headers = [
        (header::ACCEPT, download.accept.as_deref()),
        (header::RANGE, download.range.as_deref()),
        (header::ACCEPT_ENCODING, Some(encoding)),
        (header::USER_AGENT, Some(concat!("sandbridge/", env!("CARGO_PKG_VERSION")))),
        (header::AUTHORIZATION, sources.credential_for(url).map(|credential| &*credential.header)),
    ];
    let request = (headers.into_iter().filter_map(|(name, value)| Some((name, value?))))
        .chain(condition.map(|(name, value)| (name.clone(), &**value)))
        .fold(Request::builder(), |request, (name, value)| request.header(name, value));
    request
        .method(if download.is_head { Method::HEAD } else { Method::GET })
        .uri(url.as_str())
        .body(())
        .map_err(|error| DownloadError::Blocked(error.to_string()))
}

/// The text of a "not found" response, if it is safe to pass on. A Go proxy says there why it lacks a module.
async fn explanation(url: &Url, response: Response<Body>, sources: &Sources) -> String {
    let kind = response.headers().get(header::CONTENT_TYPE);
    if !kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/plain")) || url.query().is_some()
    {
        return String::new();
    }
    let text = response.into_body().read(MAX_EXPLANATION).await.unwrap_or_default();
    let text = String::from_utf8_lossy(&text);
    // Some registries keep a credential in the path of their root.
    let mut roots = sources.all().map(|source| source.root.path()).filter(|path| *path != "/");
    let is_telling = roots.any(|path| text.contains(path))
        || sources.credential_for(url).is_some_and(|credential| credential.is_quoted_in(&text));
    if is_telling { String::new() } else { text.into_owned() }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn span(range: &str, size: u64) -> Option<Range<u64>> {
        let url = "https://a.test".parse().unwrap();
        let range = Some(range.to_owned());
        Download { url, kind: Kind::Archive, accept: None, range, is_head: false }.span(size)
    }

    #[test]
    fn ranges_are_read_as_http_has_them() {
        let spans =
            ["bytes=2-4", "bytes=7-", "bytes=-3", "bytes=8-99", "bytes=10-", "bytes=0-1,4-5"];
        assert_eq!(
            spans.map(|range| span(range, 10)),
            [Some(2..5), Some(7..10), Some(7..10), Some(8..10), None, None]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_range_reaches_past_its_file(range in "bytes=([0-9]{0,2}|18446744073709551615)-([0-9]{0,2}|18446744073709551615)", size in 0..50_u64) {
            prop_assert!(span(&range, size).is_none_or(|span| span.start < span.end && span.end <= size));
        }
    }
}
