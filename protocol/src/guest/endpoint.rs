//! What a guest can be asked to do. To add a request, add a variant: the compiler then points at the guest's `api`.

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use super::JobId;
#[cfg(doc)]
use super::*;
use crate::Uuid;

/// A request's path. Each variant says what the request's body is, and what the reply's is. Bodies are JSON, unless
/// they are files, snapshots or [`GuestEvent`]s, which are server-sent events.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Endpoint {
    /// Takes a [`RunRequest`]. Gives events, up to `Exit`, `Failed` or `Page`.
    Run(Uuid),
    CancelRun(Uuid),

    /// Gives a [`Survey`].
    Survey,
    /// Takes a [`Steering`]. Gives events, up to `Ready`.
    SteerJob(JobId),
    /// Takes a [`Position`], or null for the first unread one. Gives events, up to `Page`.
    ReadPage(JobId),
    /// Makes the job's last page unread again.
    UnreadPage(JobId),
    /// Gives [`Endings`].
    TakeEndings,

    /// Gives the asks that no call carries, as events, up to `Ready` once no process may ask.
    Asks,
    /// Takes the answer to the [`Ask`] with this id.
    Answer(u64),
    /// Gives the body of the request in the [`Ask::Http`] with this id.
    AskBody(u64),

    /// Takes a port, and lets visits reach it if something listens there.
    OpenPreview(Uuid),
    /// Takes a [`Visit`].
    Visit,

    /// Takes the bytes of a file of this name. Gives the path that was written.
    UploadFile(String),
    /// Takes a tar archive for a directory of this name. Gives the path that was written.
    UploadDirectory(String),
    /// Takes an [`Export`](crate::Export). Gives the file, or a directory as ZIP, named by [`FILE_NAME`].
    Export,
    /// Takes a [`Reading`]. Gives [`Content`].
    ReadFile,
    /// Takes an [`EditFile`](crate::EditFile). Gives the path that was written.
    EditFile,

    /// Takes a [`Capture`]. Gives a snapshot, with [`CHANGES`] and perhaps [`PARENT`].
    TakeSnapshot,
    /// Takes the snapshot with this id, after its parent. A damaged one is refused as invalid, and undoes them all.
    RestoreSnapshot(u64),
    /// Takes the tar archive of version 1 of the persistent workspace, or nothing.
    RestoreArchive,
    /// Takes whether saved variables are current, and ends any restoring. Gives [`Woken`].
    Wake,
    /// Saves Python's variables, and ends every process.
    Sleep,
    /// Gives a snapshot of the whole session, with Python's variables.
    Fork,
    /// Ends the interpreters, and discards saved variables.
    EndInterpreters,
}

impl Endpoint {
    /// The path is the variant as JSON, so no name in it can be taken for a part of an address.
    pub fn path(&self) -> String {
        let json = serde_json::to_string(self).unwrap_or_default();
        format!("/{}", utf8_percent_encode(&json, NON_ALPHANUMERIC))
    }

    pub fn at(path: &str) -> Option<Self> {
        let json: Vec<u8> = percent_decode_str(path.strip_prefix('/')?).collect();
        serde_json::from_slice(&json).ok()
    }
}
