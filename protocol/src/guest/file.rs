//! Reading a file of the workspace.

use serde::{Deserialize, Serialize};

use crate::{Budget, Image, ReadFile};

/// A request to read a file, with the most bytes of text that the reply may hold.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reading {
    pub file: ReadFile,
    pub max_bytes: usize,
    pub budget: Budget,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Content {
    Text(Excerpt),
    Picture(Picture),
}

/// The lines that were read from a text file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Excerpt {
    pub text: String,
    /// The number of lines in the whole file.
    pub lines: u64,
    /// The line and the column of the first character that was wanted and did not fit.
    pub cut_at: Option<(u64, u64)>,
    /// Whether the file has bytes that are not text in its encoding.
    pub is_lossy: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Picture {
    pub image: Image,
    /// Its width and height in the file, and as it is shown.
    pub real_size: [u32; 2],
    pub shown_size: [u32; 2],
}
