//! Reading a file of the workspace.

use serde::{Deserialize, Serialize};

use crate::{Image, ReadFile};

/// A request to read a file, with the most bytes of text that the reply may hold.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reading {
    pub file: ReadFile,
    pub max_bytes: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Content {
    Text(Excerpt),
    Picture(Image),
}

/// The lines that were read from a text file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Excerpt {
    pub text: String,
    /// The number of lines in the whole file.
    pub lines: u64,
    /// The number of the first requested line that did not fit. If even the first did not fit, `text` is its start.
    pub cut_at: Option<u64>,
    /// Whether the file has bytes that are not text in its encoding.
    pub is_lossy: bool,
}
