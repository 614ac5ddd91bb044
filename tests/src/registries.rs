//! A company's private pip, npm and Go registries in small, with a second host for files.
//!
//! Nearly every name is a package at version 1.0.0 whose `NAME` is that name, so that each test
//! can have its own. The start of a name chooses how it is served:
//!
//! | Start | Behaviour |
//! |---|---|
//! | `absent`, `forbidden`, `broken` | 404, 403, 500 |
//! | `beside` | The wheel is on the registry itself, behind a relative link |
//! | `moved` | The registry redirects to the file host |
//! | `slow`, `stalled` | The file takes 6 seconds, or 5 minutes |

use std::sync::LazyLock;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use sha2::{Digest, Sha256};
use wiremock::{MockServer, Request, ResponseTemplate};

use crate::package::zip;
use crate::{Package, Shelf, mock, requests};

/// The password and token of the registries, which no sandbox may learn.
pub const REGISTRY_SECRET: &str = "registry-secret-7c41";

/// The two servers.
pub struct Registries {
    /// Indexes and metadata. It wants credentials.
    pub index: MockServer,
    /// Wheels and tarballs. It must be sent none.
    pub files: MockServer,
    /// Packages that tests have made themselves, which the index serves too.
    pub shelf: Shelf,
    urls: [(&'static str, String); 4],
}

impl Registries {
    /// The pair that all tests share.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Registries> = LazyLock::new(|| {
            let files = mock(file);
            let file_host = files.uri();
            let shelf = Shelf::default();
            let served = shelf.clone();
            let index = mock(move |request: &Request| index(request, &file_host, &served));
            let url = |user: &str, path: &str| {
                format!("http://{user}:{REGISTRY_SECRET}@{}/{path}", index.address())
            };
            let urls = [
                ("pip-index", url("team", "pip/simple/")),
                ("npm-registry", url("", "npm/")),
                ("go-proxy", url("team", "go")),
                ("go-sumdb", url("team", "sumdb")),
            ];
            Registries { index, files, shelf, urls }
        });
        &SHARED
    }

    /// One server that wants no credentials, keeps npm's tarballs at their usual paths, and has crates too.
    pub fn public() -> &'static MockServer {
        static PUBLIC: LazyLock<MockServer> = LazyLock::new(|| {
            mock(|request: &Request| {
                let host = request.headers["host"].to_str().expect("a host");
                match request.url.path().split('/').collect::<Vec<_>>()[..] {
                    ["", "npm", _, "-", _] | ["", "files", _] => file(request),
                    ["", "cargo", .., item] => crate_index(item, host),
                    ["", "crates", name, "1.0.0", "download"] => ResponseTemplate::new(200)
                        .set_body_bytes(Package::new(name, "1.0.0").for_cargo()),
                    ["", "npm", name] => page(request, &format!("http://{host}/npm/{name}/-")),
                    _ => page(request, &format!("http://{host}/files")),
                }
            })
        });
        &PUBLIC
    }

    /// The settings that select them.
    pub fn settings(&self) -> Vec<(&str, &str)> {
        self.urls.iter().map(|(name, url)| (*name, url.as_str())).collect()
    }

    /// The requests to either server with `word` in their path.
    pub fn requests_for(&self, word: &str) -> Vec<Request> {
        let all = [&self.index, &self.files].into_iter().flat_map(requests);
        all.filter(|request| request.url.path().contains(word)).collect()
    }
}

fn index(request: &Request, file_host: &str, shelf: &Shelf) -> ResponseTemplate {
    let wanted = if request.url.path().starts_with("/npm/") {
        format!("Bearer {REGISTRY_SECRET}")
    } else {
        format!("Basic {}", BASE64_STANDARD.encode(format!("team:{REGISTRY_SECRET}")))
    };
    if request.headers.get("authorization").is_none_or(|given| *given != wanted) {
        return ResponseTemplate::new(401);
    }
    shelf.answer(request).unwrap_or_else(|| page(request, file_host))
}

fn page(request: &Request, file_host: &str) -> ResponseTemplate {
    let path: Vec<_> = request.url.path().trim_matches('/').split('/').collect();
    let found = ResponseTemplate::new(200);
    match path[..] {
        ["go", .., "absent", "@v", _] => ResponseTemplate::new(404).set_body_string("not found: withdrawn"),
        _ if request.url.path().contains("/absent") => ResponseTemplate::new(404),
        _ if request.url.path().contains("/forbidden") => ResponseTemplate::new(403),
        _ if request.url.path().contains("/broken") => ResponseTemplate::new(500),
        ["pip", "simple", name] => {
            let wheel = format!("{name}-1.0.0-py3-none-any.whl");
            let is_here = name.starts_with("beside") || name.starts_with("moved");
            let place = if is_here { "../../files" } else { file_host };
            found.set_body_raw(
                format!(r#"<!DOCTYPE html><a href="{place}/{wheel}">{wheel}</a>"#),
                "text/html",
            )
        }
        ["pip", "files", name] if name.starts_with("moved") => {
            ResponseTemplate::new(302).insert_header("location", format!("{file_host}/{name}"))
        }
        ["pip", "files", _] => file(request),
        ["npm", name] => found.set_body_json(json!({
            "name": name,
            "dist-tags": {"latest": "1.0.0"},
            "versions": {"1.0.0": Package::new(name, "1.0.0").npm_entry(&format!("{file_host}/{name}-1.0.0.tgz"))},
        })),
        ["go", "example.test", name, "@v", item] => {
            go_module(&format!("example.test/{name}"), name, item)
        }
        _ => ResponseTemplate::new(404),
    }
}

fn file(request: &Request) -> ResponseTemplate {
    let file = request.url.path().rsplit('/').next().unwrap_or_default();
    let bytes = match file.split_once("-1.0.0") {
        Some((name, "-py3-none-any.whl")) => Package::new(name, "1.0.0").for_python().1,
        Some((name, ".tgz")) => Package::new(name, "1.0.0").for_npm(),
        _ => return ResponseTemplate::new(404),
    };
    let delay =
        [("slow", 6), ("stalled", 300)].into_iter().find(|(start, _)| file.starts_with(start));
    let response = match range(request, bytes.len()) {
        Some((first, last)) => ResponseTemplate::new(206)
            .insert_header("content-range", format!("bytes {first}-{last}/{}", bytes.len()))
            .set_body_bytes(&bytes[first..=last]),
        None => ResponseTemplate::new(200).set_body_bytes(bytes),
    };
    let delay = Duration::from_secs(delay.map_or(0, |(_, seconds)| seconds));
    response.insert_header("accept-ranges", "bytes").set_delay(delay)
}

fn range(request: &Request, length: usize) -> Option<(usize, usize)> {
    let header = request.headers.get("range")?.to_str().ok()?;
    let (first, last) = header.strip_prefix("bytes=")?.split_once('-')?;
    Some((first.parse().ok()?, last.parse().unwrap_or(length).min(length - 1)))
}

fn crate_index(item: &str, host: &str) -> ResponseTemplate {
    ResponseTemplate::new(200).set_body_json(if item == "config.json" {
        json!({"dl": format!("http://{host}/crates")})
    } else {
        let checksum = format!("{:x}", Sha256::digest(Package::new(item, "1.0.0").for_cargo()));
        json!({"name": item, "vers": "1.0.0", "deps": [], "features": {}, "cksum": checksum})
    })
}

fn go_module(module: &str, name: &str, item: &str) -> ResponseTemplate {
    let found = ResponseTemplate::new(200);
    let go_mod = format!("module {module}\n\ngo 1.21\n");
    match item {
        "list" => found.set_body_string("v1.0.0\n"),
        "v1.0.0.info" => found.set_body_json(json!({"Version": "v1.0.0"})),
        "v1.0.0.mod" => found.set_body_string(go_mod),
        "v1.0.0.zip" => found.set_body_bytes(zip(&[
            (format!("{module}@v1.0.0/go.mod"), go_mod),
            (
                format!("{module}@v1.0.0/name.go"),
                format!("package {name}\n\nconst NAME = {name:?}\n"),
            ),
        ])),
        _ => ResponseTemplate::new(404),
    }
}
