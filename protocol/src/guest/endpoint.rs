//! What a guest can be asked to do. To add a request, add a variant: the compiler then points at the guest's `api`.

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use super::JobId;
#[cfg(doc)]
use super::*;
use crate::Uuid;

/// The requests that a guest serves, each with its own path.
/// A variant's comment says what the request's body holds ("takes") and what the reply's body holds ("gives"). Bodies
/// are JSON, unless they are files, snapshots or [`GuestEvent`]s, which are server-sent events.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Endpoint {
    /// Takes a [`RunRequest`]. Gives events, up to `Exit`, `Failed` or `Page`.
    Run(Uuid),
    CancelRun(Uuid),
    /// Takes the next bytes for a run's [`Input::Pipe`], and answers once the pipe has taken them. An empty body closes it.
    Input(Uuid),

    /// Gives a [`Survey`].
    Survey,
    /// Takes a [`Steering`]. Gives events, up to `Ready`.
    SteerJob(JobId),
    /// Takes a [`PageRequest`]. Gives events, up to `Page`.
    ReadPage(JobId),
    /// Marks the page that was last read from the job as unread again.
    UnreadPage(JobId),
    /// Gives [`Endings`].
    TakeEndings,

    /// Gives, as events, the asks that no open call can deliver. Ends with `Ready` once no process can make an ask.
    Asks,
    /// Takes the answer to the [`Ask`] with this id.
    Answer(u64),
    /// Gives the body of the request in the [`Ask::Http`] with this id.
    AskBody(u64),

    /// Takes a port. If a server listens there, visits to the preview with this id are passed to it.
    OpenPreview(Uuid),
    /// Takes a [`Visit`], and passes it to the preview's server.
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
    /// Takes a [`ReadBytes`](crate::ReadBytes), and gives the file.
    ReadBytes,
    /// Takes the bytes for the file at this path, which may be anywhere that code could write.
    WriteBytes(String),

    /// Takes a boolean: whether to end every process first, so that nothing is written afterwards. Gives [`Writes`].
    TakeWrites,

    /// Takes a [`Capture`]. Gives a snapshot, with [`CHANGES`] and perhaps [`PARENT`].
    TakeSnapshot,
    /// Takes and applies the snapshot with this id, whose parent must have been sent first.
    /// A damaged snapshot is refused as invalid, and all that has been restored is then removed.
    RestoreSnapshot(u64),
    /// Takes a persistent workspace that was stored in format 1, which is a tar archive, or an empty body.
    RestoreArchive,
    /// Takes a boolean: whether Python's saved variables are still current. Finishes any restore, and gives [`Woken`].
    Wake,
    /// Saves Python's variables, and ends every process.
    Sleep,
    /// Gives a snapshot of the whole session, with Python's variables.
    Fork,
    /// Keeps such a snapshot in the sandbox, in place of any earlier one.
    Checkpoint,
    /// Ends every process, and goes back to that snapshot. Gives [`Woken`].
    RestoreCheckpoint,
    /// Ends the interpreters, and discards saved variables.
    EndInterpreters,
}

impl Endpoint {
    /// The URL path of this endpoint.
    /// It is the variant as percent-encoded JSON, so that a file name in it cannot be mistaken for URL syntax.
    pub fn path(&self) -> String {
        let json = serde_json::to_string(self).unwrap_or_default();
        format!("/{}", utf8_percent_encode(&json, NON_ALPHANUMERIC))
    }

    pub fn at(path: &str) -> Option<Self> {
        let json: Vec<u8> = percent_decode_str(path.strip_prefix('/')?).collect();
        serde_json::from_slice(&json).ok()
    }
}
