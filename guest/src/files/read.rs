//! Reads one file, as text or as a picture.

use std::fs::File;
use std::io::{self, Read};

use sandbridge_protocol::guest::{Content, Reading};
use sandbridge_protocol::{Failure, Image};

use super::text::Text;
use super::{Workspace, failure, open_file};
use crate::pictures;

/// The largest file that can be read or edited. The whole of it is held in the sandbox's memory.
const LARGEST: u64 = 16 << 20;

pub async fn read(ours: &Workspace, reading: &Reading) -> Result<Content, Failure> {
    let loading = || {
        let ours = ours.holding(&reading.file.path)?;
        let (file, _) = open_file(&ours.open()?, &ours.locate(&reading.file.path)?)?;
        load(&ours, &file)
    };
    let bytes = loading().map_err(failure)?;
    if Image::is_picture(&bytes) {
        let room = reading.budget.pictures.unwrap_or(Image::MAX_DATA);
        return pictures::fit(bytes, room).await.map(Content::Picture).map_err(failure);
    }
    Ok(Content::Text(Text::decode(bytes)?.excerpt(reading)))
}

/// All the bytes of `file`, unless it is too large.
pub(super) fn load(ours: &Workspace, file: &File) -> io::Result<Vec<u8>> {
    let size = file.metadata()?.len();
    let limit = LARGEST.min(ours.max_file_size);
    if size > limit {
        return Err(io::Error::other(format!(
            "it is too large, at {size} bytes: the limit is {limit}. Use a command such as head, grep or sed"
        )));
    }
    let mut bytes = Vec::new();
    file.take(size).read_to_end(&mut bytes)?;
    Ok(bytes)
}
