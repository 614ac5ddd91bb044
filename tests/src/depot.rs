//! A registry for pip and npm to which a test publishes its own packages.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::json;
use sha2::{Digest, Sha256};
use wiremock::{MockServer, Request, ResponseTemplate};

use crate::{Package, mock, requests};

/// What has been published. Clones share it.
#[derive(Clone, Default)]
pub struct Shelf(Arc<Mutex<Vec<Package>>>);

impl Shelf {
    /// The last version published is the latest. It takes the place of one of the same number.
    pub fn publish(&self, package: Package) {
        let mut all = self.0.lock().expect("no panic");
        all.retain(|other| (&other.name, &other.version) != (&package.name, &package.version));
        all.push(package);
    }

    /// `None` if the request is for nothing here. All has an entity tag, and pages are compressed on request.
    pub(crate) fn answer(&self, request: &Request) -> Option<ResponseTemplate> {
        let path = request.url.path().replace("%2f", "/");
        let header = |name| request.headers.get(name).and_then(|value| value.to_str().ok());
        let scheme = header("x-forwarded-proto").unwrap_or("http");
        let tagged = |content: &[u8]| {
            let tag = format!("\"{:x}\"", Sha256::digest(content));
            (header("if-none-match") != Some(&tag))
                .then(|| ResponseTemplate::new(200).insert_header("etag", tag))
        };
        let (page, kind) = match path.trim_end_matches('/').split_once("/-/") {
            Some((_, file)) => {
                let bytes = self.file(file)?;
                return Some(
                    tagged(&bytes)
                        .map_or(ResponseTemplate::new(304), |it| it.set_body_bytes(bytes)),
                );
            }
            None => match path.strip_prefix("/pip/simple/") {
                Some(name) => (self.pip_page(name.trim_end_matches('/'))?, "text/html"),
                None => (
                    self.npm_page(
                        path.strip_prefix("/npm/")?,
                        &format!("{scheme}://{}", header("host")?),
                    )?,
                    "application/json",
                ),
            },
        };
        let Some(found) = tagged(page.as_bytes()) else { return Some(ResponseTemplate::new(304)) };
        if !header("accept-encoding").is_some_and(|encodings| encodings.contains("gzip")) {
            return Some(found.set_body_raw(page, kind));
        }
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(page.as_bytes()).ok()?;
        Some(
            found.insert_header("content-encoding", "gzip").set_body_raw(gzip.finish().ok()?, kind),
        )
    }

    fn versions(&self, name: &str) -> Option<Vec<Package>> {
        let all = self.0.lock().expect("no panic");
        let versions: Vec<_> = all.iter().filter(|package| package.name == name).cloned().collect();
        (!versions.is_empty()).then_some(versions)
    }

    fn pip_page(&self, name: &str) -> Option<String> {
        let link = |package: &Package| {
            let file = package.for_python().0;
            let time = published(package);
            format!("<a href=\"{file}\" data-upload-time=\"{time}\">{file}</a>")
        };
        let links: Vec<_> = self.versions(name)?.iter().map(link).collect();
        Some(format!("<!DOCTYPE html><head><base href=\"/pip/-/\"></head>{}", links.concat()))
    }

    fn npm_page(&self, path: &str, origin: &str) -> Option<String> {
        let entry = |it: &Package| {
            it.npm_entry(&format!("{origin}/npm/{}/-/{}", it.name, tarball_name(it)))
        };
        let Some(versions) = self.versions(path) else {
            let (name, version) = path.rsplit_once('/')?;
            return Some(
                entry(self.versions(name)?.iter().find(|it| it.version == version)?).to_string(),
            );
        };
        let mut page = json!({"name": path, "dist-tags": {"latest": versions.last()?.version}});
        for package in &versions {
            page["versions"][&package.version] = entry(package);
            page["time"][&package.version] = published(package).into();
        }
        Some(page.to_string())
    }

    fn file(&self, name: &str) -> Option<Vec<u8>> {
        let mut all = self.0.lock().expect("no panic").clone().into_iter();
        all.find_map(|package| match package.for_python() {
            _ if name == tarball_name(&package) => Some(package.for_npm()),
            (file, bytes) => (file == name).then_some(bytes),
        })
    }
}

/// Version 1 is from 2011, version 2 from 2012, and so on.
fn published(package: &Package) -> String {
    format!("201{}-01-01T00:00:00Z", &package.version[..1])
}

fn tarball_name(package: &Package) -> String {
    format!("{}-{}.tgz", package.name.rsplit('/').next().unwrap_or_default(), package.version)
}

/// A server with a shelf of its own.
pub struct Depot {
    /// What it serves.
    pub shelf: Shelf,
    /// The server.
    pub server: MockServer,
    is_down: Arc<AtomicBool>,
}

impl Depot {
    /// With an `authorization`, it answers 401 to any other.
    pub fn start(authorization: Option<&str>, packages: impl IntoIterator<Item = Package>) -> Self {
        let shelf = Shelf(Arc::new(Mutex::new(Vec::from_iter(packages))));
        let is_down = Arc::<AtomicBool>::default();
        let stock = shelf.clone();
        let down = Arc::clone(&is_down);
        let wanted = authorization.map(str::to_owned);
        let server = mock(move |request: &Request| {
            let given = request.headers.get("authorization");
            match &wanted {
                _ if down.load(Ordering::Relaxed) => ResponseTemplate::new(503),
                Some(wanted) if given.is_none_or(|given| given != wanted) => {
                    ResponseTemplate::new(401)
                }
                _ => stock.answer(request).unwrap_or(ResponseTemplate::new(404)),
            }
        });
        Self { shelf, server, is_down }
    }

    /// From now on it answers 503.
    pub fn go_down(&self) {
        self.is_down.store(true, Ordering::Relaxed);
    }

    /// Its address for pip.
    pub fn pip(&self) -> String {
        format!("{}/pip/simple/", self.server.uri())
    }

    /// Its address for npm.
    pub fn npm(&self) -> String {
        format!("{}/npm/", self.server.uri())
    }

    /// How many requests have had `word` in their path, less those that only asked whether it had changed.
    pub fn asked_for(&self, word: &str) -> usize {
        requests(&self.server)
            .iter()
            .filter(|it| it.method == "GET" && it.url.path().contains(word))
            .filter(|it| {
                !it.headers.contains_key("if-none-match") || !it.url.path().contains("/-/")
            })
            .count()
    }
}
