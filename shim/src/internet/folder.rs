//! A directory of packages on this machine, served as a registry would serve it.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

use http::{Response, StatusCode, header};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use reqwest::Url;
use sandbridge_service::Body;
use sandbridge_service::registries::FOLDER;

use crate::body::streamed_file;

/// The address under which [`serve`] finds `path`.
pub fn address_of(path: &Path) -> Option<Url> {
    let url =
        if path.is_dir() { Url::from_directory_path(path) } else { Url::from_file_path(path) };
    Url::parse(&format!("{FOLDER}://this-machine{}", url.ok()?.path())).ok()
}

pub fn serve(path: &str) -> io::Result<Response<Body>> {
    let mut path = PathBuf::from(&*percent_decode_str(path).decode_utf8_lossy());
    if path.join("index.html").is_file() {
        path.push("index.html");
    }
    let is_page = path.is_dir() || path.extension().is_some_and(|kind| kind == "html");
    let kind = if is_page { "text/html" } else { "application/octet-stream" };
    let response = Response::builder().header(header::CONTENT_TYPE, kind);
    let response = match path {
        _ if path.is_dir() => response.body(Body::Whole(listing(&path)?.into())),
        _ if path.is_file() => {
            response.body(streamed_file(tokio::fs::File::from_std(fs::File::open(path)?)))
        }
        _ => response.status(StatusCode::NOT_FOUND).body(Body::empty()),
    };
    response.map_err(io::Error::other)
}

/// An HTML page of links to a directory's files. It includes their times, so it changes when a package is rebuilt.
fn listing(directory: &Path) -> io::Result<String> {
    const KEPT: &percent_encoding::AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    let mut entries = fs::read_dir(directory)?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    let mut page = "<!DOCTYPE html>\n".to_owned();
    for entry in entries {
        let name = utf8_percent_encode(&entry.file_name().to_string_lossy(), KEPT).to_string();
        let time =
            entry.metadata()?.modified()?.duration_since(std::time::UNIX_EPOCH).unwrap_or_default();
        let _ = writeln!(page, "<a href=\"{name}\">{name}</a> {}", time.as_nanos());
    }
    Ok(page)
}
