//! Gives a caller the operating system's own error.

use std::io;

use sandbridge_protocol::{Errno, Failure, SystemError};

/// The failure for an `error` with the file or the program at `path`.
pub fn system_error(error: &io::Error, path: &str) -> Failure {
    let errno = match error.raw_os_error() {
        Some(libc::E2BIG) => Errno::E2BIG,
        Some(libc::EACCES) => Errno::EACCES,
        Some(libc::EEXIST) => Errno::EEXIST,
        Some(libc::EFBIG) => Errno::EFBIG,
        Some(libc::EINVAL) => Errno::EINVAL,
        Some(libc::EISDIR) => Errno::EISDIR,
        Some(libc::ELOOP) => Errno::ELOOP,
        Some(libc::ENAMETOOLONG) => Errno::ENAMETOOLONG,
        Some(libc::ENOENT) => Errno::ENOENT,
        Some(libc::ENOEXEC) => Errno::ENOEXEC,
        Some(libc::ENOSPC | libc::EDQUOT) => Errno::ENOSPC,
        Some(libc::ENOTDIR) => Errno::ENOTDIR,
        Some(libc::EPERM) => Errno::EPERM,
        Some(libc::EROFS) => Errno::EROFS,
        Some(libc::ETXTBSY) => Errno::ETXTBSY,
        _ => Errno::EIO,
    };
    let make = if errno == Errno::ENOENT { Failure::not_found } else { Failure::refused };
    let system_error = Some(Box::new(SystemError { errno, path: path.to_owned() }));
    Failure { system_error, ..make(error.to_string()) }
}
