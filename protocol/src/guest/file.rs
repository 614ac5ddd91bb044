//! Reading a file of the workspace.

use serde::{Deserialize, Serialize};

use crate::{Image, ReadFile};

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

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Excerpt {
    pub text: String,
    /// How many the whole file has.
    pub lines: u64,
    /// The first line that was wanted and did not fit. If it was the very first, `text` is its start.
    pub cut_at: Option<u64>,
    /// Whether the file has bytes that are not text in its encoding.
    pub is_lossy: bool,
}
