//! What is kept outside sandboxes: uploads, exports, links and snapshots.

mod user_store;

use std::io;
use std::rc::Rc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sandbridge_protocol::{Failure, Notice, NoticeKind, Outcome, User, Uuid};

use crate::platform::{Blob, Blobs, Label, Runtime};
use crate::team::Identity;
use crate::{Body, Settings, notices};
pub use user_store::UserStore;

/// The format versions that labels record. Raise one, with a migration, whenever its stored data changes meaning.
const FILE_FORMAT: u32 = 1;
const SNAPSHOT_FORMAT: u32 = 2;

pub(crate) const DOWNLOADS: &str = "downloads";
pub(crate) const UPLOADS: &str = "uploads";
pub(crate) const PREVIEWS: &str = "previews";
const FILES: &str = "files";

const UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

/// Percent-encodes `text` for use as one segment of a path, or in a header's value.
pub(crate) fn encoded(text: &str) -> String {
    utf8_percent_encode(text, UNRESERVED).to_string()
}

#[derive(Clone)]
pub struct Store {
    pub blobs: Rc<dyn Blobs>,
    pub runtime: Rc<dyn Runtime>,
    pub settings: Rc<Settings>,
}

impl Store {
    pub fn user_store(&self, owner: Identity) -> UserStore {
        UserStore { store: self.clone(), owner }
    }

    /// Where the operator's stored file `id` is.
    pub fn file_key(id: impl std::fmt::Display) -> String {
        format!("{FILES}/{id}")
    }

    pub(crate) async fn download(&self, token: &str) -> Result<Blob, Failure> {
        self.get_unexpired(DOWNLOADS, token).await?.ok_or_else(no_such_link)
    }

    /// Looks up an upload or preview link, as `kind` says. The label's name is the key of the sandbox that it leads to.
    pub(crate) async fn link(&self, kind: &str, token: &str) -> Result<Label, Failure> {
        Ok(self.get_unexpired(kind, token).await?.ok_or_else(no_such_link)?.label)
    }

    pub(crate) async fn put_snapshot(
        &self,
        key: &str,
        expires_at: Option<u64>,
        body: Body,
    ) -> Result<(), Failure> {
        let label = Label {
            format: SNAPSHOT_FORMAT,
            name: key.to_owned(),
            expires_at,
            owner: User::default(),
            rotation: 0,
        };
        let stored = self.blobs.put(key, &label, body).await;
        stored.map_err(|error| Failure::unknown(format!("it could not be stored: {error}")))
    }

    /// Opens the snapshot at `key`. A missing or damaged one gives a failure of the kind `Invalid`.
    pub(crate) async fn snapshot(&self, key: &str) -> Result<Blob, Failure> {
        self.get(key, SNAPSHOT_FORMAT).await?.ok_or_else(|| Failure::invalid("it is missing"))
    }

    /// Turns the link in `outcome`, which a session leaves as only a path, into a full address under `origin`.
    pub fn publish(outcome: &mut Outcome, origin: &str) {
        let Some(path) = outcome.url.take_if(|url| url.starts_with('/')) else { return };
        let url = format!("{}{path}", origin.trim_end_matches('/'));
        if let Some(name) = Self::download_of(&path).map(|(_, name)| name) {
            let escape = |character: char| match character {
                '\\' | '[' | ']' | '<' | '>' | '`' | '*' | '&' => format!("\\{character}"),
                _ if character.is_control() => " ".to_owned(),
                _ => character.to_string(),
            };
            outcome.link =
                Some(format!("[{}]({url})", name.chars().map(escape).collect::<String>()));
        } else if path.starts_with(&format!("/{PREVIEWS}/")) {
            let limits = "Give the user this link. It expires, and is below a path, so the app must use relative \
                addresses. Cookies, storage and WebSockets do not work there.";
            outcome.notices.push(Notice::new(NoticeKind::Hint, limits));
        } else {
            outcome.stdout = format!("curl --fail-with-body -T FILE '{url}'\n");
        }
        outcome.url = Some(url);
    }

    /// The blob's key and the file's name in a download link.
    pub fn download_of(url: &str) -> Option<(String, String)> {
        let mut segments = url.rsplit('/');
        let name = segments.next()?;
        let token = segments.next()?.parse::<Uuid>().ok()?;
        let name = percent_encoding::percent_decode_str(name).decode_utf8_lossy().into_owned();
        (segments.next()? == DOWNLOADS).then(|| (format!("{DOWNLOADS}/{token}"), name))
    }

    pub(crate) async fn put(
        &self,
        owner: &Identity,
        key: &str,
        name: &str,
        expires_at: Option<u64>,
        body: Body,
    ) -> Result<(), Failure> {
        let Identity { user: owner, rotation } = owner.clone();
        let label =
            Label { format: FILE_FORMAT, name: name.to_owned(), expires_at, owner, rotation };
        let name = &label.name;
        let stored = self.blobs.put(key, &label, body.at_most(self.settings.max_file_size.0)).await;
        stored.map_err(|error| match error.kind() {
            io::ErrorKind::FileTooLarge => {
                notices::file_too_large(&self.settings).about(format!("{name:?}"))
            }
            _ => Failure::unknown(format!("{name:?} could not be stored: {error}")),
        })
    }

    async fn get_unexpired(&self, kind: &str, token: &str) -> Result<Option<Blob>, Failure> {
        let Ok(token) = token.trim().parse::<Uuid>() else { return Ok(None) };
        let blob = self.get(&format!("{kind}/{token}"), FILE_FORMAT).await?;
        Ok(blob.filter(|blob| blob.label.expires_at.is_none_or(|end| self.runtime.now() < end)))
    }

    pub(crate) async fn file_at(&self, key: &str) -> Result<Option<Blob>, Failure> {
        self.get(key, FILE_FORMAT).await
    }

    async fn get(&self, key: &str, newest: u32) -> Result<Option<Blob>, Failure> {
        match self.blobs.get(key).await.map_err(unreadable)? {
            Some(blob) if blob.label.format > newest => Err(Failure::refused(format!(
                "{:?} was stored in format {}, by a newer Sandbridge. Upgrade to open it",
                blob.label.name, blob.label.format
            ))),
            blob => Ok(blob),
        }
    }
}

#[expect(clippy::needless_pass_by_value, reason = "made for `map_err`")]
pub(crate) fn unreadable(error: io::Error) -> Failure {
    let message = format!("storage could not be read: {error}");
    match error.kind() {
        io::ErrorKind::InvalidData => Failure::invalid(message),
        _ => Failure::unknown(message),
    }
}

pub(crate) fn no_such_link() -> Failure {
    Failure::not_found("This link has expired or never existed. Ask for a new one.")
}

#[test]
fn a_file_name_stays_text_in_its_link() {
    let name = "a](x) <b>\n.csv";
    let token = Uuid::random();
    let mut outcome = Outcome::succeeded();
    outcome.url = Some(format!("/{DOWNLOADS}/{token}/{}", encoded(name)));
    Store::publish(&mut outcome, "https://bridge.test/");
    let url = format!("https://bridge.test/downloads/{token}/a%5D%28x%29%20%3Cb%3E%0A.csv");
    assert_eq!(outcome.link, Some(format!("[a\\](x) \\<b\\> .csv]({url})")));
    assert_eq!(Store::download_of(&url), Some((format!("downloads/{token}"), name.to_owned())));
}
