//! Where a Mac keeps the files of a session that runs in place, as under Seatbelt.
//!
//! The data directory will not do there. Its path has a space, at which `#!` lines, node-gyp and many scripts break.
//! It also lies in the user's home, whose stray project files tools would find as they search upward.

use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use sandbridge_protocol::Backend;
use sandbridge_service::settings::name;

use crate::mac;
use crate::settings::{Config, Grants};

/// The directory for the files of new sessions on `backend`, if that is not the data directory.
pub fn place(config: &Config, grants: &Grants, backend: Backend) -> Option<PathBuf> {
    let is_wanted = mac::is_this_machine()
        && !backend.abilities().own_filesystem
        && config.shim.data_dir.is_none();
    let shared = is_wanted.then(|| mac::path("/Users/Shared").canonicalize().ok())??;
    let place = shared.join(format!("sandbridge-{}", rustix::process::geteuid().as_raw()));
    (!grants.is_in_writable(&place) && claim(&place).is_ok()).then_some(place)
}

/// Makes `place` if need be. Fails unless it is this user's alone, since any user could have made it first.
pub fn claim(place: &Path) -> io::Result<()> {
    let made = DirBuilder::new().mode(0o700).create(place);
    let found = place.symlink_metadata().or_else(|error| made.and(Err(error)))?;
    let is_open_to_others = found.mode() & 0o077 != 0;
    if found.is_dir() && found.uid() == rustix::process::geteuid().as_raw() && !is_open_to_others {
        return Ok(());
    }
    Err(io::Error::other(format!(
        "{} is not this user's alone. Remove it, or keep sessions elsewhere with {}",
        place.display(),
        name("data_dir")
    )))
}
