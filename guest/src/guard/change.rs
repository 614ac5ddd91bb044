//! What a system call would do to a file, and the ways in which the call can fail.

use rustix::fs::FileType;
use rustix::io::Errno;
use sandbridge_protocol::guest::RefusedWrite;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Change {
    /// A file's contents or mode are changed.
    Edit,
    /// A name of this type is created. If it is a directory, it is empty.
    Add(FileType),
    Remove,
    /// A directory is moved to or from this name, with everything in it.
    MoveDirectory,
    /// A directory gets a mode with which its owner cannot look inside.
    CloseDirectory,
}

/// Why a system call was not made, or did not succeed.
pub enum Failed {
    System(Errno),
    Refused(RefusedWrite),
    /// The call cannot be completed yet, and must be tried again.
    WouldBlock,
}

impl From<Errno> for Failed {
    fn from(errno: Errno) -> Self {
        Self::System(errno)
    }
}

impl From<RefusedWrite> for Failed {
    fn from(refused: RefusedWrite) -> Self {
        Self::Refused(refused)
    }
}
