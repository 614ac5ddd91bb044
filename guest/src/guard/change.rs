//! What a system call would do to a file, and why it may not be made.

use rustix::fs::FileType;
use rustix::io::Errno;
use sandbridge_protocol::guest::RefusedWrite;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Change {
    /// Of a file's contents or mode.
    Edit,
    /// A directory that is added is empty.
    Add(FileType),
    Remove,
    /// A directory comes or goes with all that is in it.
    MoveDirectory,
    /// A directory gets a mode with which its owner cannot look inside.
    CloseDirectory,
}

pub enum Failed {
    System(Errno),
    Refused(RefusedWrite),
    /// It is to be tried again.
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
