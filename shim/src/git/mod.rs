//! What we need to know of Git. Code may have written any file of a checkout, so those are read with care.

mod checkout;
mod index;

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::path::Path;

use rustix::fs::{Mode, OFlags, openat};

pub use checkout::{Checkout, Shape};
pub use index::Tracked;

/// Opens `name` without following it if it is a link, or waiting on it if it is a pipe.
pub fn open_planted(directory: impl AsFd, name: &Path) -> io::Result<File> {
    let flags =
        OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC | OFlags::NOCTTY;
    Ok(openat(directory, name, flags, Mode::empty())?.into())
}

/// The first `limit` bytes of a regular file.
pub fn read_planted(directory: impl AsFd, name: &Path, limit: u64) -> Option<Vec<u8>> {
    let file = open_planted(directory, name).ok()?;
    let mut bytes = Vec::new();
    file.metadata().ok().filter(std::fs::Metadata::is_file)?;
    file.take(limit).read_to_end(&mut bytes).ok().map(|_| bytes)
}
