//! Looks for one path in several registries, in the order that the user's own tool would.

use futures::future::join_all;
use sandbridge_protocol::guest::PackageRequest;
use sandbridge_protocol::{Notice, NoticeKind};
use url::Url;

use super::DownloadError;
use super::cached::Downloads;
use super::pages::Page;
use super::upstream::{Download, Kind};
use crate::Caller;
use crate::registries::{Source, Sources};

pub struct Search<'a> {
    pub downloads: &'a Downloads,
    pub sources: &'a Sources,
    pub request: &'a PackageRequest,
    pub caller: &'a Caller,
}

impl Search<'_> {
    pub fn download(&self, url: Url, kind: Kind) -> Download {
        let PackageRequest { method, accept, range, .. } = self.request;
        Download {
            url,
            kind,
            // An archive is cached for everyone, so no single sandbox may choose its form.
            accept: accept
                .as_deref()
                .filter(|_| kind == Kind::Listing)
                .and_then(usual_form)
                .map(str::to_owned),
            range: range.clone().filter(|range| kind != Kind::Listing && is_plain_range(range)),
            is_head: method == "HEAD",
        }
    }

    /// Returns the page at `path` from the first tier that has one. With `merges`, it returns that page from every
    /// member of the tier that has it. The list is never empty.
    ///
    /// A tier that fails is not skipped, since the next might have a stranger's package of the same name.
    pub async fn under(
        &self,
        path: &str,
        kind: Kind,
        merges: bool,
    ) -> Result<Vec<Page>, DownloadError> {
        let mut absence = DownloadError::NOT_FOUND;
        for tier in self.sources.tiers_for(path) {
            let mut pages = Vec::new();
            let mut failures = Vec::new();
            let is_merged = merges && tier.len() > 1;
            for batch in tier.chunks(if is_merged { tier.len() } else { 1 }) {
                for result in
                    join_all(batch.iter().map(|source| self.at(source, path, kind, is_merged)))
                        .await
                {
                    match result {
                        Ok(page) => pages.push(page),
                        Err(absent @ DownloadError::Absent(..)) => absence = absent,
                        Err(failure) => failures.push(failure),
                    }
                }
                if !pages.is_empty() {
                    for failure in &failures {
                        self.mention(failure);
                    }
                    return Ok(pages);
                }
            }
            if let Some(failure) = failures.into_iter().next() {
                return Err(failure);
            }
        }
        Err(absence)
    }

    pub async fn at(
        &self,
        source: &Source,
        path: &str,
        kind: Kind,
        is_merged: bool,
    ) -> Result<Page, DownloadError> {
        let url = if source.is_flat {
            Ok(source.root.clone())
        } else {
            source.root.join(&format!("./{path}"))
        };
        let mut download =
            self.download(url.map_err(|_| DownloadError::blocked("bad path"))?, kind);
        if is_merged || source.is_flat {
            download.accept = Some("text/html".to_owned());
        }
        let page = Page {
            source: source.clone(),
            fetched: self.downloads.get(&download, self.sources, self.caller).await?,
        };
        if source.is_flat { page.require(path.trim_end_matches('/')).await } else { Ok(page) }
    }

    fn mention(&self, failure: &DownloadError) {
        if let DownloadError::Failed(_, reason) = failure {
            self.caller.notice(Notice::new(
                NoticeKind::Hint,
                format!("{reason} The user's other registries were used."),
            ));
        }
    }
}

/// A fixed `Accept` value that asks for the same form of page as `accept`, so the code's text never reaches a registry.
fn usual_form(accept: &str) -> Option<&'static str> {
    const FORMS: [&str; 4] = [
        "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.2, text/html;q=0.01",
        "application/vnd.npm.install-v1+json; q=1.0, application/json; q=0.8, */*",
        "application/json",
        "text/html",
    ];
    FORMS
        .into_iter()
        .find(|form| form.split([',', ';']).next().is_some_and(|best| accept.contains(best)))
}

fn is_plain_range(range: &str) -> bool {
    let ends = range.strip_prefix("bytes=").and_then(|span| span.split_once('-'));
    let is_offset = |end: &str| end.len() <= 11 && end.bytes().all(|byte| byte.is_ascii_digit());
    ends.is_some_and(|(first, last)| is_offset(first) && is_offset(last))
}
