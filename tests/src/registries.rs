//! A company's private pip, npm and Go registries in small, with a second host for files.
//!
//! Nearly every name is a package at version 1.0.0 whose `NAME` is that name, so that each test
//! can have its own. The start of a name chooses how it is served:
//!
//! | Start | Behaviour |
//! |---|---|
//! | `absent`, `broken` | 404, 500 |
//! | `beside` | The wheel is on the registry itself, behind a relative link |
//! | `moved` | The registry redirects to the file host |
//! | `slow`, `stalled` | The file takes 6 seconds, or 5 minutes |

use std::io::{Cursor, Write};
use std::sync::LazyLock;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use sha2::{Digest, Sha512};
use wiremock::{MockServer, Request, ResponseTemplate};

use crate::{mock, requests};

/// The password and token of the registries, which no sandbox may learn.
pub const REGISTRY_SECRET: &str = "registry-secret-7c41";

/// The two servers.
pub struct Registries {
    /// Indexes and metadata. It wants credentials.
    pub index: MockServer,
    /// Wheels and tarballs. It must be sent none.
    pub files: MockServer,
    urls: [(&'static str, String); 4],
}

impl Registries {
    /// The pair that all tests share.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Registries> = LazyLock::new(|| {
            let files = mock(file);
            let file_host = files.uri();
            let index = mock(move |request: &Request| index(request, &file_host));
            let url = |user: &str, path: &str| {
                format!("http://{user}:{REGISTRY_SECRET}@{}/{path}", index.address())
            };
            let urls = [
                ("pip-index", url("team", "pip/simple/")),
                ("npm-registry", url("", "npm/")),
                ("go-proxy", url("team", "go")),
                ("go-sumdb", url("team", "sumdb")),
            ];
            Registries { index, files, urls }
        });
        &SHARED
    }

    /// One server that wants no credentials, and keeps npm's tarballs at their usual paths.
    pub fn public() -> &'static MockServer {
        static PUBLIC: LazyLock<MockServer> = LazyLock::new(|| {
            mock(|request: &Request| {
                let host = request.headers["host"].to_str().expect("a host");
                match request.url.path().split('/').collect::<Vec<_>>()[..] {
                    ["", "npm", _, "-", _] | ["", "files", _] => file(request),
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

fn index(request: &Request, file_host: &str) -> ResponseTemplate {
    let wanted = if request.url.path().starts_with("/npm/") {
        format!("Bearer {REGISTRY_SECRET}")
    } else {
        format!("Basic {}", BASE64_STANDARD.encode(format!("team:{REGISTRY_SECRET}")))
    };
    if request.headers.get("authorization").is_none_or(|given| *given != wanted) {
        return ResponseTemplate::new(401);
    }
    page(request, file_host)
}

fn page(request: &Request, file_host: &str) -> ResponseTemplate {
    let path: Vec<_> = request.url.path().trim_matches('/').split('/').collect();
    let found = ResponseTemplate::new(200);
    match path[..] {
        _ if request.url.path().contains("/absent") => ResponseTemplate::new(404),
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
            "versions": {"1.0.0": {
                "name": name,
                "version": "1.0.0",
                "dist": {
                    "tarball": format!("{file_host}/{name}-1.0.0.tgz"),
                    "integrity": format!("sha512-{}", BASE64_STANDARD.encode(Sha512::digest(tarball(name)))),
                },
            }},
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
        Some((name, "-py3-none-any.whl")) => wheel(name),
        Some((name, ".tgz")) => tarball(name),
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

fn wheel(name: &str) -> Vec<u8> {
    let info = format!("{name}-1.0.0.dist-info");
    zip(&[
        (format!("{name}.py"), format!("NAME = {name:?}\n")),
        (
            format!("{info}/METADATA"),
            format!("Metadata-Version: 2.1\nName: {name}\nVersion: 1.0.0\n"),
        ),
        (
            format!("{info}/WHEEL"),
            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n".into(),
        ),
        (
            format!("{info}/RECORD"),
            format!("{name}.py,,\n{info}/METADATA,,\n{info}/WHEEL,,\n{info}/RECORD,,\n"),
        ),
    ])
}

fn tarball(name: &str) -> Vec<u8> {
    let gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    let mut archive = tar::Builder::new(gzip);
    for (path, text) in [
        ("package/package.json", json!({"name": name, "version": "1.0.0"}).to_string()),
        ("package/index.js", format!("exports.NAME = {name:?};\n")),
    ] {
        let mut header = tar::Header::new_ustar();
        header.set_size(text.len() as u64);
        header.set_mode(0o644);
        archive.append_data(&mut header, path, text.as_bytes()).expect("room in memory");
    }
    archive.into_inner().and_then(flate2::write::GzEncoder::finish).expect("room in memory")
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

fn zip(files: &[(String, String)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let options =
        zip::write::SimpleFileOptions::DEFAULT.compression_method(zip::CompressionMethod::Stored);
    for (path, text) in files {
        archive.start_file(path, options).expect("room in memory");
        archive.write_all(text.as_bytes()).expect("room in memory");
    }
    archive.finish().expect("room in memory").into_inner()
}
