//! An incoming request, whether or not its sender has been authenticated.

use std::io;
use std::rc::Rc;
use std::time::Duration;

use futures::TryStreamExt;
use http::header::HOST;
use http::request::Parts;
use percent_encoding::percent_decode_str;
use sandbridge_protocol::{Failure, Uuid};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::platform::Runtime;
use crate::text::shortened;
use crate::{Body, Settings, json, settings};

pub struct Inbound {
    pub head: Parts,
    pub id: Uuid,
    pub settings: Rc<Settings>,
    pub runtime: Rc<dyn Runtime>,
    pub audits: bool,
}

impl Inbound {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.headers.get(name)?.to_str().ok()
    }

    /// The value of `name` in the address's query.
    pub fn query(&self, name: &str) -> Option<String> {
        let mut pairs = url::form_urlencoded::parse(self.head.uri.query()?.as_bytes());
        pairs.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    }

    pub fn declared_length(&self) -> u64 {
        self.header("content-length").and_then(|length| length.parse().ok()).unwrap_or(0)
    }

    /// Where the caller reaches this bridge, without a final slash.
    pub fn origin(&self) -> String {
        if let Some(public) = &self.settings.public_url {
            return public.as_str().trim_end_matches('/').to_owned();
        }
        let uri = &self.head.uri;
        let host = uri
            .authority()
            .map(http::uri::Authority::as_str)
            .or_else(|| self.header(HOST.as_str()));
        let address =
            format!("{}://{}", uri.scheme_str().unwrap_or("http"), host.unwrap_or("localhost"));
        // The host name comes from the caller and ends up in a shell command, so unsafe characters are dropped.
        address
            .chars()
            .filter(|&character| character.is_ascii_alphanumeric() || ":/.-_[]".contains(character))
            .collect()
    }

    /// The address of `/mcp`, which is the resource that OAuth tokens are bound to.
    pub fn resource(&self) -> String {
        format!("{}/mcp", self.origin())
    }

    /// Briefly reads and drops `body`. A caller that is still sending would otherwise see a broken connection instead
    /// of our refusal.
    pub async fn discard(&self, body: Body) {
        const DISCARD_TIMEOUT: Duration = Duration::from_secs(2);
        self.runtime.timeout(DISCARD_TIMEOUT, body.try_for_each(async |_| Ok(()))).await;
    }

    /// Reads a JSON body, without its byte order mark.
    pub async fn read(&self, body: Body) -> Result<Vec<u8>, Failure> {
        let limit = self.settings.max_request();
        let read = if self.declared_length() > limit.0 {
            self.discard(body).await;
            Err(io::ErrorKind::FileTooLarge.into())
        } else {
            body.read(limit.0).await
        };
        let mut bytes = read.map_err(|error| match error.kind() {
            io::ErrorKind::FileTooLarge => Failure::too_large(format!(
                "the request is larger than {limit}. Code is limited by {}, and large files go to POST /files",
                settings::name("max_code_size"),
            )),
            _ => Failure::invalid(format!("the request could not be read: {error}")),
        })?;
        if bytes.starts_with("\u{feff}".as_bytes()) {
            bytes.drain(..3);
        }
        Ok(bytes)
    }

    pub async fn parse<T: DeserializeOwned>(&self, body: Body) -> Result<T, Failure> {
        json::parse(&self.read(body).await?).and_then(serde_json::from_value).map_err(invalid)
    }

    /// Logs an audit line with `fields`, for something that began at `time`.
    pub fn audit(&self, time: u64, mut fields: Value) {
        if let (true, Some(fields)) = (self.audits, fields.as_object_mut()) {
            let time = jiff::Timestamp::from_millisecond(time.cast_signed()).unwrap_or_default();
            fields.shift_insert(0, "time".to_owned(), time.to_string().into());
            fields.shift_insert(1, "requestId".to_owned(), json!(self.id));
            self.runtime.log(&json!(fields).to_string());
        }
    }
}

#[expect(clippy::needless_pass_by_value, reason = "made for `map_err`")]
pub fn invalid(error: serde_json::Error) -> Failure {
    Failure::invalid(format!("Invalid request: {}", shortened(&error.to_string())))
}

/// Percent-decodes one segment of a path.
pub fn decoded(segment: &str) -> String {
    percent_decode_str(segment).decode_utf8_lossy().into_owned()
}
