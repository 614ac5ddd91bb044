//! What callers can do with a workspace's files.

use serde::{Deserialize, Serialize};

/// Files to put in `/workspace/files`. If none are given, the result is an upload link.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Upload {
    /// Ids of files stored on the bridge.
    pub file_ids: Vec<String>,
    /// Ids of stored tar archives. Each is unpacked into a directory with the name that it was stored under.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub directory_ids: Vec<String>,
    pub files: Vec<InlineFile>,
}

impl Upload {
    pub fn of_ids(file_ids: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { file_ids: file_ids.into_iter().map(Into::into).collect(), ..Self::default() }
    }
}

/// A file to upload whose content is in the request itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InlineFile {
    pub name: String,
    pub content: String,
    /// Whether `content` is base64 rather than the text itself.
    #[serde(default)]
    pub base64: bool,
}

/// Makes a download link for a file of the workspace, or for a directory as ZIP.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "WrittenExport")]
pub struct Export {
    pub path: String,
    /// Globs to leave out of a directory. They are read as the lines of a `.gitignore`.
    pub exclude: Vec<String>,
}

impl Export {
    pub fn new(path: impl Into<String>) -> Self {
        Self { path: path.into(), exclude: Vec::new() }
    }

    #[must_use]
    pub fn exclude(self, globs: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { exclude: globs.into_iter().map(Into::into).collect(), ..self }
    }
}

impl From<&str> for Export {
    fn from(path: &str) -> Self {
        Self::new(path)
    }
}

/// The JSON forms of an `Export`. A path alone is short for an export that excludes nothing.
#[derive(Deserialize)]
#[serde(untagged)]
enum WrittenExport {
    Path(String),
    Whole { path: String, exclude: Vec<String> },
}

impl From<WrittenExport> for Export {
    fn from(written: WrittenExport) -> Self {
        match written {
            WrittenExport::Path(path) => Self::new(path),
            WrittenExport::Whole { path, exclude } => Self { path, exclude },
        }
    }
}

/// Gives a text file as [`Outcome::content`](crate::Outcome::content), or a picture as an
/// [`Event::Image`](crate::Event::Image).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReadFile {
    pub path: String,
    /// The number of the first line to give, counting from 1.
    pub offset: Option<u64>,
    /// The most lines to give.
    pub limit: Option<u64>,
    /// The number of the first character to give of the first line, counting from 1.
    #[serde(default)]
    pub column: Option<u64>,
}

impl ReadFile {
    pub fn new(path: impl Into<String>) -> Self {
        Self { path: path.into(), offset: None, limit: None, column: None }
    }
}

/// Writes a text file, or replaces some text in it. The file keeps its encoding, its mode and its links.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EditFile {
    pub path: String,
    /// The text to replace, which must occur exactly once. If `None`, the whole file is replaced or created.
    pub old_text: Option<String>,
    pub new_text: String,
}

impl EditFile {
    pub fn write(path: impl Into<String>, content: impl Into<String>) -> Self {
        Self { path: path.into(), old_text: None, new_text: content.into() }
    }

    pub fn replace(
        path: impl Into<String>,
        old_text: impl Into<String>,
        new_text: impl Into<String>,
    ) -> Self {
        Self { old_text: Some(old_text.into()), ..Self::write(path, new_text) }
    }
}

/// Gives any file that code could read, as [`Event::Bytes`](crate::Event::Bytes). A relative path starts from the workspace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReadBytes {
    pub path: String,
    /// A file of more bytes than this is refused, with `EFBIG`.
    pub max_size: Option<u64>,
}

/// Writes any file that code could write, and makes the directories on the way to it.
/// The content is the call's [input](crate::Event::WantsInput).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WriteBytes {
    pub path: String,
    pub size: u64,
}
