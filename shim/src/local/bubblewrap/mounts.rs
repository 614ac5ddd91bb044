//! The files of a sandbox, as a list of mounts and links.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::local::Arguments;

/// One thing that is put at `path`, over whatever the earlier ones have put there.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mount {
    pub kind: Kind,
    pub source: PathBuf,
    pub path: PathBuf,
    /// Whether `source` is a directory of this sandbox alone.
    pub is_own: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    ReadOnly,
    Writable,
    /// A symbolic link, whose target is `source`.
    Link,
}

impl Mount {
    pub fn new(kind: Kind, source: impl Into<PathBuf>, path: impl Into<PathBuf>) -> Self {
        Self { kind, source: source.into(), path: path.into(), is_own: false }
    }

    pub fn own(kind: Kind, source: impl Into<PathBuf>, path: impl Into<PathBuf>) -> Self {
        Self { is_own: true, ..Self::new(kind, source, path) }
    }
}

/// Adds bubblewrap's arguments for `mounts`, and then makes all else read-only.
pub fn add_to(arguments: &mut Arguments, mounts: &[Mount]) {
    let mut parents = HashSet::from([Path::new("/")]);
    for Mount { kind, source, path, .. } in mounts {
        // We make each parent ourselves. One that bubblewrap made would be closed to all but whoever started it.
        if let Some(parent) = path.parent().filter(|parent| parents.insert(parent)) {
            arguments.set("--dir", parent);
        }
        let flag = match kind {
            Kind::ReadOnly => "--ro-bind",
            Kind::Writable => "--bind",
            Kind::Link => "--symlink",
        };
        arguments.set(flag, source).extend([path]);
    }
    arguments.set("--remount-ro", "/dev").set("--remount-ro", "/");
}
