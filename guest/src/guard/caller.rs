//! The thread whose system call the guard is handling: its memory, its descriptors, and what its paths resolve to.
#![expect(unsafe_code, reason = "the guest's hidden memory cannot be read through /proc")]

use std::cell::OnceCell;
use std::ffi::{CStr, OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustix::fs::{
    AtFlags, CWD, FileType, Mode, OFlags, ResolveFlags, fstat, openat, readlinkat, statat,
};
use rustix::io::{Errno, Result};

const PATH_MAX: usize = libc::PATH_MAX as usize;
const MAX_LINKS: usize = 40;
/// The flags that open a path only to refer to it, without reading it or following a final link.
const LOCATE: OFlags = OFlags::PATH.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

/// A path among a call's arguments.
#[derive(Clone, Copy)]
pub struct PathArgument {
    /// The calling thread's descriptor that the path is relative to, or `AT_FDCWD`.
    pub directory: i32,
    pub address: u64,
}

/// A name in a directory. It need not exist.
pub struct Entry {
    pub directory: OwnedFd,
    /// The name, with any trailing slash, since to the kernel that means it must be a directory.
    pub name: OsString,
}

/// What a path leads to.
pub enum Target {
    Existing(OwnedFd, FileType),
    Missing(Entry),
}

pub struct CallingThread {
    thread: u32,
    /// Whether the thread is one of the guest's own.
    pub is_guest: bool,
    memory: OnceCell<io::Result<File>>,
}

impl CallingThread {
    pub fn new(thread: u32) -> Self {
        Self { thread, is_guest: is_guests_thread(thread), memory: OnceCell::new() }
    }

    /// Reads up to `length` bytes of the thread's memory: fewer if the rest is not mapped.
    pub fn bytes(&self, address: u64, length: usize) -> Result<Vec<u8>> {
        let memory = self.memory.get_or_init(|| File::open(self.proc("mem")));
        let mut bytes = vec![0; length];
        let read = memory.as_ref().map_err(|_| Errno::ACCESS)?.read_at(&mut bytes, address);
        bytes.truncate(read.map_err(|_| Errno::FAULT)?);
        Ok(bytes)
    }

    pub fn text(&self, address: u64) -> Result<OsString> {
        if self.is_guest && address != 0 {
            let pointer = std::ptr::with_exposed_provenance(
                usize::try_from(address).map_err(|_| Errno::FAULT)?,
            );
            // SAFETY: a thread of ours has passed it to the kernel as a C string, and is waiting for us.
            return Ok(OsStr::from_bytes(unsafe { CStr::from_ptr(pointer) }.to_bytes()).to_owned());
        }
        // Most paths are short, so a small read is tried first.
        for length in [256, PATH_MAX] {
            if let Ok(text) = CStr::from_bytes_until_nul(&self.bytes(address, length)?) {
                return Ok(OsStr::from_bytes(text.to_bytes()).to_owned());
            }
        }
        Err(Errno::NAMETOOLONG)
    }

    pub fn umask(&self) -> Result<Mode> {
        let mask = u32::from_str_radix(&self.status("Umask:")?, 8).map_err(|_| Errno::IO)?;
        Ok(Mode::from_raw_mode(mask))
    }

    /// The path of the thread's controlling terminal, which is what `/dev/tty` means to it.
    pub fn terminal(&self) -> Result<String> {
        let stat = std::fs::read(self.proc("stat")).map_err(|_| Errno::SRCH)?;
        let after_name =
            String::from_utf8_lossy(stat.rsplit(|byte| *byte == b')').next().unwrap_or_default());
        let device = after_name.split_whitespace().nth(4).and_then(|number| number.parse().ok());
        let device = device.filter(|device| *device != 0).ok_or(Errno::NXIO)?;
        Ok(format!("/dev/pts/{}", rustix::fs::minor(device)))
    }

    /// The arguments that the thread's program was started with.
    pub fn command_line(&self) -> Vec<String> {
        let line = std::fs::read(self.proc("cmdline")).unwrap_or_default();
        line.split(|byte| *byte == 0)
            .map(|word| String::from_utf8_lossy(word).into_owned())
            .collect()
    }

    /// Opens the file behind the thread's descriptor `number`. `AT_FDCWD` stands for its working directory.
    pub fn descriptor(&self, number: i32) -> Result<OwnedFd> {
        let name = if number == libc::AT_FDCWD { "cwd".to_owned() } else { format!("fd/{number}") };
        let opened = openat(CWD, self.proc(&name), OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
        opened.map_err(|errno| if errno == Errno::NOENT { Errno::BADF } else { errno })
    }

    /// Resolves a path argument to a directory and a final name. That name is not followed if it is a link.
    pub fn entry(&self, path: PathArgument) -> Result<Entry> {
        self.entry_at(path.directory, &self.text(path.address)?)
    }

    pub fn entry_at(&self, directory: i32, path: &OsStr) -> Result<Entry> {
        let start =
            if path.as_bytes().starts_with(b"/") { root()? } else { self.descriptor(directory)? };
        self.walk(start, path, &mut { MAX_LINKS })
    }

    pub fn target(&self, entry: Entry, follows_link: bool) -> Result<Target> {
        self.find(entry, follows_link, &mut { MAX_LINKS })
    }

    /// Resolves `path` as far as the directory that holds its last name.
    fn walk(&self, start: OwnedFd, path: &OsStr, links_left: &mut usize) -> Result<Entry> {
        let bytes = path.as_bytes();
        let end = bytes.iter().rposition(|byte| *byte != b'/');
        let Some(end) = end else {
            return if bytes.is_empty() {
                Err(Errno::NOENT)
            } else {
                Ok(Entry { directory: start, name: ".".into() })
            };
        };
        let (way, name) = bytes.split_at(
            bytes[..end].iter().rposition(|byte| *byte == b'/').map_or(0, |slash| slash + 1),
        );
        let name = OsStr::from_bytes(name).to_owned();
        if way.is_empty() {
            return Ok(Entry { directory: start, name });
        }
        // A path with no links in it means the same to us as to the calling thread, so the kernel
        // can resolve it at once.
        let flags = LOCATE | OFlags::DIRECTORY;
        match rustix::fs::openat2(&start, way, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
            Ok(directory) => return Ok(Entry { directory, name }),
            Err(Errno::NOENT) => return Err(Errno::NOENT),
            Err(_) => {}
        }
        let mut directory = start;
        for step in way.split(|byte| *byte == b'/').filter(|step| !step.is_empty()) {
            let entry = Entry { directory, name: OsStr::from_bytes(step).to_owned() };
            directory = match self.find(entry, true, links_left)? {
                Target::Existing(directory, FileType::Directory) => directory,
                Target::Existing(..) => return Err(Errno::NOTDIR),
                Target::Missing(_) => return Err(Errno::NOENT),
            };
        }
        Ok(Entry { directory, name })
    }

    fn find(&self, entry: Entry, follows_link: bool, links_left: &mut usize) -> Result<Target> {
        let name = entry.bare_name();
        let wants_directory = entry.wants_directory();
        let found = match openat(&entry.directory, name, LOCATE, Mode::empty()) {
            Err(Errno::NOENT) => return Ok(Target::Missing(entry)),
            found => Target::of(found?)?,
        };
        let found = match found {
            Target::Existing(_, FileType::Symlink) if follows_link || wants_directory => {
                *links_left = links_left.checked_sub(1).ok_or(Errno::LOOP)?;
                self.follow(entry, links_left)?
            }
            found => found,
        };
        match found {
            Target::Existing(_, kind) if wants_directory && kind != FileType::Directory => {
                Err(Errno::NOTDIR)
            }
            found => Ok(found),
        }
    }

    fn follow(&self, link: Entry, links_left: &mut usize) -> Result<Target> {
        let name = link.bare_name();
        let place = path_of(&link.directory)?;
        let text = match name.to_str().filter(|_| place == Path::new("/proc")) {
            Some("self") => self.status("Tgid:")?.into(),
            Some("thread-self") => format!("{}/task/{}", self.status("Tgid:")?, self.thread).into(),
            // A process's links in `/proc`, such as `fd/1`, lead to a file itself and not to a
            // path, so the kernel follows them.
            _ if process_of(&place).is_some() => {
                self.check_reach(&place)?;
                return Target::of(openat(
                    &link.directory,
                    name,
                    OFlags::PATH | OFlags::CLOEXEC,
                    Mode::empty(),
                )?);
            }
            _ => OsString::from_vec(readlinkat(&link.directory, name, Vec::new())?.into_bytes()),
        };
        let start = if text.as_bytes().starts_with(b"/") { root()? } else { link.directory };
        self.find(self.walk(start, &text, links_left)?, true, links_left)
    }

    /// Refuses a path in the guest's own part of `/proc`, which the guard can open but the code must not.
    pub fn check_reach(&self, path: &Path) -> Result<()> {
        if !self.is_guest && process_of(path).is_some_and(is_guests_thread) {
            return Err(Errno::ACCESS);
        }
        Ok(())
    }

    fn status(&self, field: &str) -> Result<String> {
        // The only fields that we read, `Umask` and `Tgid`, are near the start of the file.
        let mut start = [0; 256];
        let read = File::open(self.proc("status")).and_then(|file| file.read_at(&mut start, 0));
        let text = String::from_utf8_lossy(&start[..read.map_err(|_| Errno::SRCH)?]);
        let value = text.lines().find_map(|line| line.strip_prefix(field)).ok_or(Errno::SRCH)?;
        Ok(value.trim().to_owned())
    }

    fn proc(&self, name: &str) -> String {
        format!("/proc/{}/{name}", self.thread)
    }
}

impl Entry {
    /// The entry at `path`. Fails if that path no longer names `file`.
    pub fn of(file: &OwnedFd, path: &Path) -> Result<Self> {
        let (directory, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
        let directory = openat(CWD, directory, LOCATE, Mode::empty())?;
        let found = statat(&directory, name, AtFlags::SYMLINK_NOFOLLOW)?;
        let wanted = fstat(file)?;
        if (found.st_dev, found.st_ino) != (wanted.st_dev, wanted.st_ino) {
            return Err(Errno::STALE);
        }
        Ok(Self { directory, name: name.to_owned() })
    }

    pub fn path(&self) -> Result<PathBuf> {
        Ok(path_of(&self.directory)?.join(self.bare_name()))
    }

    /// The type of the file with this name, or `None` if there is none.
    pub fn kind(&self) -> Option<FileType> {
        let found = statat(&self.directory, self.bare_name(), AtFlags::SYMLINK_NOFOLLOW);
        found.ok().map(|found| FileType::from_raw_mode(found.st_mode))
    }

    /// Whether its name ends in a slash.
    pub fn wants_directory(&self) -> bool {
        self.bare_name() != self.name
    }

    /// Whether its name is `.` or `..`.
    pub fn is_dots(&self) -> bool {
        [".", ".."].iter().any(|dots| self.bare_name() == *dots)
    }

    fn bare_name(&self) -> &OsStr {
        OsStr::from_bytes(
            self.name.as_bytes().split(|byte| *byte == b'/').next().unwrap_or_default(),
        )
    }
}

impl Target {
    pub fn of(file: OwnedFd) -> Result<Self> {
        let kind = FileType::from_raw_mode(fstat(&file)?.st_mode);
        Ok(Self::Existing(file, kind))
    }

    pub fn existing(self) -> Result<OwnedFd> {
        match self {
            Self::Existing(file, _) => Ok(file),
            Self::Missing(_) => Err(Errno::NOENT),
        }
    }
}

/// A path that leads to this very file, even if it is renamed or removed.
pub fn link_to(file: &OwnedFd) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

/// Where the kernel says that `file` is.
pub fn path_of(file: &OwnedFd) -> Result<PathBuf> {
    Ok(OsString::from_vec(readlinkat(CWD, link_to(file), Vec::new())?.into_bytes()).into())
}

/// Checks that the guard can read the code's memory. Some systems forbid that even for a process's own children.
pub fn check_access() -> io::Result<()> {
    let scope = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    if scope.trim().parse().is_ok_and(|scope: u8| scope >= 2) {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    Ok(())
}

fn root() -> Result<OwnedFd> {
    openat(CWD, "/", LOCATE, Mode::empty())
}

/// The process or thread whose part of `/proc` holds `path`.
fn process_of(path: &Path) -> Option<u32> {
    path.strip_prefix("/proc").ok()?.iter().next()?.to_str()?.parse().ok()
}

fn is_guests_thread(thread: u32) -> bool {
    // SAFETY: signal 0 is not sent. The call only says whether the thread is one of this process's.
    unsafe { libc::syscall(libc::SYS_tgkill, std::process::id(), thread, 0) == 0 }
}
