//! Reads and edits one file. Neither awaits anything, so edits that arrive together cannot undo each other.

use std::fs::Permissions;
use std::io::{self, Read, Write};
use std::path::Path;

use cap_std::fs::OpenOptions;
use sandbridge_protocol::guest::{Content, Reading, Refusal};
use sandbridge_protocol::{EditFile, Failure, Image};

use super::staging::Staging;
use super::text::Text;
use super::{Workspace, failure, open_file};

/// The largest file that can be read or edited.
/// The whole file is held in memory, which counts toward the sandbox's limit.
const LARGEST: u64 = 16 << 20;

pub fn read(ours: &Workspace, reading: &Reading) -> Result<Content, Failure> {
    let Reading { file, max_bytes } = reading;
    let (bytes, _) = ours.locate(&file.path).and_then(|path| load(ours, &path)).map_err(failure)?;
    match Image::of(&bytes) {
        Some(image) if image.data.len() <= Image::MAX_DATA => Ok(Content::Picture(image)),
        Some(_) => Err(Failure::refused(format!(
            "it is a picture too large to show, at {} bytes. Save a copy of under {}, or use export_file",
            bytes.len(),
            Image::MAX_DATA / 4 * 3
        ))),
        None => {
            Ok(Content::Text(Text::decode(bytes)?.excerpt(file.offset, file.limit, *max_bytes)))
        }
    }
}

pub fn edit(ours: &Workspace, edit: &EditFile) -> Result<String, Refusal> {
    let path = ours.locate(&edit.path).map_err(failure)?;
    let (bytes, permissions) = match load(ours, &path) {
        Ok((_, permissions)) if permissions.readonly() => {
            return Err(Failure::refused("it is read-only. Use chmod first").into());
        }
        Ok((bytes, permissions)) => (bytes, Some(permissions)),
        Err(error) if error.kind() == io::ErrorKind::NotFound && edit.old_text.is_none() => {
            (Vec::new(), None)
        }
        Err(error) => return Err(failure(error).into()),
    };
    let mut text = Text::decode(bytes)?;
    text.replace(edit.old_text.as_deref(), &edit.new_text)?;
    let bytes = text.encode();
    if bytes.len() as u64 > ours.max_file_size {
        return Err(failure(io::ErrorKind::FileTooLarge.into()).into());
    }
    let _room = ours.reserve(bytes.len() as u64, &path)?;
    store(ours, &path, &bytes, permissions).map_err(failure)?;
    Ok(ours.shown(&path))
}

fn load(ours: &Workspace, path: &Path) -> io::Result<(Vec<u8>, Permissions)> {
    let (file, size) = open_file(&ours.open()?, path)?;
    if size > LARGEST.min(ours.max_file_size) {
        let limit = LARGEST.min(ours.max_file_size);
        return Err(io::Error::other(format!(
            "it is too large, at {size} bytes: the limit is {limit}. Use a command such as head, grep or sed"
        )));
    }
    let mut bytes = Vec::new();
    (&file).take(size).read_to_end(&mut bytes)?;
    Ok((bytes, file.metadata()?.permissions()))
}

fn store(
    ours: &Workspace,
    path: &Path,
    bytes: &[u8],
    permissions: Option<Permissions>,
) -> io::Result<()> {
    let staging = Staging::new(ours)?;
    let file =
        staging.directory.open_with(Staging::NEW, OpenOptions::new().write(true).create_new(true));
    let mut file = file?.into_std();
    permissions.map_or(Ok(()), |permissions| file.set_permissions(permissions))?;
    file.write_all(bytes)?;
    staging.commit(path)
}
