//! Makes a system call on behalf of the calling thread, if the rules allow it.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use rustix::fs::{self, AtFlags, CWD, FileType, Mode, OFlags, RenameFlags};
use rustix::io::Errno;

use super::caller::{CallingThread, Entry, PathArgument, Target, link_to, path_of};
use super::change::{Change, Failed};
use super::filter::{SYS_FCHMODAT2, SYS_RENAMEAT};
use super::listener::Notification;
use super::rules::WriteRules;
use super::written::{Write, Written};
use crate::limits::free_space;

/// Git commands that only read.
/// They lock the index just to refresh it and work without the lock, so refusing it to them is not reported.
const GIT_THAT_LOOKS: [&str; 3] = ["status", "diff", "describe"];

/// What came of a system call that the rules allowed.
pub enum Done {
    Nothing,
    Opened {
        file: OwnedFd,
        closes_on_exec: bool,
    },
    /// The kernel may make the call itself.
    /// It could do no harm, even if the thread changed the arguments in its memory.
    LeftToKernel,
}

type Performed = Result<Done, Failed>;

/// Checks each stopped system call against the rules, and makes it.
pub struct Performer {
    rules: WriteRules,
    /// The guest's own umask, which all its threads share.
    umask: Mode,
    written: Written,
}

/// One call that is being made.
struct SystemCall<'a> {
    rules: &'a WriteRules,
    guests_umask: Mode,
    caller: &'a CallingThread,
    /// What it writes in the user's directories, if it succeeds.
    writes: RefCell<Vec<Write>>,
}

impl Performer {
    pub fn new(rules: WriteRules, written: Written) -> Self {
        let umask = rustix::process::umask(Mode::empty());
        rustix::process::umask(umask);
        Self { rules, umask, written }
    }

    pub fn perform(&self, caller: &CallingThread, notification: &Notification) -> Performed {
        let call = SystemCall {
            rules: &self.rules,
            guests_umask: self.umask,
            caller,
            writes: RefCell::default(),
        };
        let mut written = self.written.lock();
        let done = Self::dispatch(&call, notification)?;
        call.writes.take().into_iter().for_each(|write| written.add(write));
        Ok(done)
    }

    #[expect(clippy::many_single_char_names, reason = "each call gives them another meaning")]
    fn dispatch(call: &SystemCall, notification: &Notification) -> Performed {
        let caller = call.caller;
        let [a, b, c, d, e, _] = notification.arguments;
        let at =
            |directory, address| PathArgument { directory: low(directory).cast_signed(), address };
        let here = |address| PathArgument { directory: libc::AT_FDCWD, address };
        match notification.number {
            libc::SYS_openat => call.open(at(a, b), low(c), low(d)),
            libc::SYS_mkdirat => call.make_directory(at(a, b), low(c)),
            libc::SYS_mknodat => call.make_node(at(a, b), low(c)),
            libc::SYS_symlinkat => call.make_symlink(a, at(b, c)),
            libc::SYS_linkat => call.link(at(a, b), at(c, d), low(e)),
            SYS_RENAMEAT => call.rename(at(a, b), at(c, d), 0),
            libc::SYS_renameat2 => call.rename(at(a, b), at(c, d), low(e)),
            libc::SYS_unlinkat => call.remove(at(a, b), AtFlags::from_bits_retain(low(c))),
            libc::SYS_truncate => call.truncate(here(a), b),
            libc::SYS_fchmod => call.set_mode(&caller.descriptor(low(a).cast_signed())?, low(b)),
            libc::SYS_fchmodat => call.set_mode(&call.existing(at(a, b), 0)?, low(c)),
            SYS_FCHMODAT2 => call.set_mode(&call.existing(at(a, b), low(d))?, low(c)),
            libc::SYS_bind => call.bind(b, low(c)),
            libc::SYS_fallocate => call.allocate(low(a).cast_signed(), low(b), c.saturating_add(d)),
            #[cfg(target_arch = "x86_64")]
            number => match number {
                libc::SYS_open => call.open(here(a), low(b), low(c)),
                libc::SYS_creat => call.open(
                    here(a),
                    (OFlags::CREATE | OFlags::WRONLY | OFlags::TRUNC).bits(),
                    low(b),
                ),
                libc::SYS_mkdir => call.make_directory(here(a), low(b)),
                libc::SYS_mknod => call.make_node(here(a), low(b)),
                libc::SYS_symlink => call.make_symlink(a, here(b)),
                libc::SYS_link => call.link(here(a), here(b), 0),
                libc::SYS_rename => call.rename(here(a), here(b), 0),
                libc::SYS_unlink => call.remove(here(a), AtFlags::empty()),
                libc::SYS_rmdir => call.remove(here(a), AtFlags::REMOVEDIR),
                libc::SYS_chmod => call.set_mode(&call.existing(here(a), 0)?, low(b)),
                _ => Err(Errno::NOSYS.into()),
            },
            #[cfg(not(target_arch = "x86_64"))]
            _ => Err(Errno::NOSYS.into()),
        }
    }
}

impl SystemCall<'_> {
    fn note(&self, path: PathBuf, write: impl FnOnce(PathBuf) -> Write) {
        if self.rules.is_users(&path) {
            self.writes.borrow_mut().push(write(path));
        }
    }

    fn open(&self, path: PathArgument, flags: u32, mode: u32) -> Performed {
        let flags = OFlags::from_bits_retain(flags);
        let mode = Mode::from_raw_mode(mode);
        if flags.contains(OFlags::PATH) {
            return Ok(Done::LeftToKernel);
        }
        let is_exclusive = flags.contains(OFlags::CREATE | OFlags::EXCL);
        // This thread handles every process's calls, so the open must not block. Nor may it give the guest a terminal.
        let ours = flags | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let entry = self.caller.entry(path)?;
        if flags.contains(OFlags::CREATE) && entry.wants_directory() && !entry.is_dots() {
            return Err(Errno::ISDIR.into());
        }
        let file =
            match self.caller.target(entry, !is_exclusive && !flags.contains(OFlags::NOFOLLOW))? {
                Target::Existing(..) if is_exclusive => return Err(Errno::EXIST.into()),
                Target::Existing(_, FileType::Symlink) => return Err(Errno::LOOP.into()),
                Target::Existing(found, kind) => self.reopen(&found, kind, flags, ours, mode)?,
                Target::Missing(_) if !flags.contains(OFlags::CREATE) => {
                    return Err(Errno::NOENT.into());
                }
                Target::Missing(entry) => {
                    self.check_new_file(&entry)?;
                    self.note(entry.path()?, Write::Opened);
                    self.with_umask(|| {
                        fs::openat(&entry.directory, &entry.name, ours | OFlags::NOFOLLOW, mode)
                    })?
                }
            };
        if !flags.contains(OFlags::NONBLOCK) {
            rustix::io::ioctl_fionbio(&file, false)?;
        }
        Ok(Done::Opened { file, closes_on_exec: flags.contains(OFlags::CLOEXEC) })
    }

    fn reopen(
        &self,
        found: &OwnedFd,
        kind: FileType,
        flags: OFlags,
        ours: OFlags,
        mode: Mode,
    ) -> Result<OwnedFd, Failed> {
        let path = path_of(found)?;
        self.caller.check_reach(&path)?;
        if kind != FileType::Directory
            && flags.intersects(OFlags::WRONLY | OFlags::RDWR | OFlags::TRUNC)
        {
            self.rules.check_file(found, Change::Edit)?;
            self.note(path.clone(), Write::Opened);
            let stat = fs::fstat(found)?;
            self.writes
                .borrow_mut()
                .extend((stat.st_nlink > 1).then_some(Write::OpenedShared(stat.st_ino)));
        }
        let is_own_terminal = kind == FileType::CharacterDevice && path.as_os_str() == "/dev/tty";
        let link = if is_own_terminal { self.caller.terminal()? } else { link_to(found) };
        let open = || fs::openat(CWD, &link, ours - OFlags::NOFOLLOW, mode);
        // Opening a directory for writing, with `O_TMPFILE`, creates an unnamed file, so the caller's umask applies.
        match if kind == FileType::Directory { self.with_umask(open) } else { open() } {
            Err(Errno::NXIO) if kind == FileType::Fifo && !flags.contains(OFlags::NONBLOCK) => {
                Err(Failed::WouldBlock)
            }
            Err(Errno::WOULDBLOCK) if !flags.contains(OFlags::NONBLOCK) => Err(Failed::WouldBlock),
            opened => Ok(opened?),
        }
    }

    fn check_new_file(&self, entry: &Entry) -> Result<(), Failed> {
        let only_looks =
            || self.caller.command_line().iter().any(|word| GIT_THAT_LOOKS.contains(&&**word));
        match self.rules.check(entry, Change::Add(FileType::RegularFile)) {
            Err(_) if entry.name == "index.lock" && only_looks() => Err(Errno::ROFS.into()),
            checked => checked,
        }
    }

    fn make_directory(&self, path: PathArgument, mode: u32) -> Performed {
        let Entry { directory, name } = self.new_entry(path, FileType::Directory)?;
        self.with_umask(|| fs::mkdirat(directory, name, Mode::from_raw_mode(mode)))?;
        Ok(Done::Nothing)
    }

    fn make_node(&self, path: PathArgument, mode: u32) -> Performed {
        let kind = if mode & libc::S_IFMT == 0 {
            FileType::RegularFile
        } else {
            FileType::from_raw_mode(mode)
        };
        if !matches!(kind, FileType::RegularFile | FileType::Fifo | FileType::Socket) {
            return Err(Errno::PERM.into());
        }
        let Entry { directory, name } = self.new_entry(path, kind)?;
        self.with_umask(|| fs::mknodat(directory, name, kind, Mode::from_raw_mode(mode), 0))?;
        Ok(Done::Nothing)
    }

    fn make_symlink(&self, text: u64, path: PathArgument) -> Performed {
        let Entry { directory, name } = self.new_entry(path, FileType::Symlink)?;
        fs::symlinkat(self.caller.text(text)?, directory, name)?;
        Ok(Done::Nothing)
    }

    fn link(&self, from: PathArgument, to: PathArgument, flags: u32) -> Performed {
        // Unlike the other calls, `linkat` follows a symbolic link only if a flag asks for that.
        let follows = AtFlags::from_bits_retain(flags).contains(AtFlags::SYMLINK_FOLLOW);
        let original = self.existing(
            from,
            if follows { flags } else { flags | AtFlags::SYMLINK_NOFOLLOW.bits() },
        )?;
        // A hard link to a protected file would be a way to write it. `EXDEV` makes programs copy the file instead.
        self.rules.check_file(&original, Change::Edit).map_err(|_| Errno::XDEV)?;
        let stat = fs::fstat(&original)?;
        self.note(path_of(&original)?, |path| Write::Linked(path, stat.st_ino));
        let kind = FileType::from_raw_mode(stat.st_mode);
        let Entry { directory, name } = self.new_entry(to, kind)?;
        fs::linkat(CWD, link_to(&original), directory, name, AtFlags::SYMLINK_FOLLOW)?;
        Ok(Done::Nothing)
    }

    fn rename(&self, from: PathArgument, to: PathArgument, flags: u32) -> Performed {
        let flags = RenameFlags::from_bits_retain(flags);
        let from = self.caller.entry(from)?;
        let to = self.caller.entry(to)?;
        let from_path = from.path()?;
        let to_path = to.path()?;
        let is_exchange = flags.contains(RenameFlags::EXCHANGE);
        let is_fixed = |entry: &Entry, path| entry.is_dots() || self.rules.holds_directory(path);
        if is_fixed(&from, &from_path) || is_fixed(&to, &to_path) {
            return Err(Errno::BUSY.into());
        }
        if flags.contains(RenameFlags::WHITEOUT) {
            return Err(Errno::PERM.into());
        }
        self.rules.check_move(&from, &to)?;
        if is_exchange {
            self.rules.check_move(&to, &from)?;
        }
        fs::renameat_with(from.directory, from.name, to.directory, to.name, flags)?;
        self.note(to_path.clone(), Write::Tree);
        self.note(from_path, |from| Write::Moved { from, to: to_path });
        Ok(Done::Nothing)
    }

    fn remove(&self, path: PathArgument, flags: AtFlags) -> Performed {
        let entry = self.caller.entry(path)?;
        if let Err(refused) = self.rules.check(&entry, Change::Remove) {
            // A removal that would have failed anyway gets its usual error, and is not reported as a refusal.
            // Git tries to remove `.git` as it tidies up.
            return Err(match entry.kind() {
                None => Errno::NOENT.into(),
                Some(FileType::Directory)
                    if entry.path()?.read_dir().is_ok_and(|mut it| it.next().is_some()) =>
                {
                    Errno::NOTEMPTY.into()
                }
                Some(_) => refused,
            });
        }
        self.note(entry.path()?, Write::Name);
        fs::unlinkat(entry.directory, entry.name, flags)?;
        Ok(Done::Nothing)
    }

    fn truncate(&self, path: PathArgument, length: u64) -> Performed {
        let Done::Opened { file, .. } =
            self.open(path, (OFlags::WRONLY | OFlags::NONBLOCK).bits(), 0)?
        else {
            return Err(Errno::INVAL.into());
        };
        fs::ftruncate(file, length)?;
        Ok(Done::Nothing)
    }

    fn set_mode(&self, file: &OwnedFd, mode: u32) -> Performed {
        let mode = Mode::from_raw_mode(mode);
        let change = match FileType::from_raw_mode(fs::fstat(file)?.st_mode) {
            FileType::Symlink => return Err(Errno::OPNOTSUPP.into()),
            FileType::Directory if !mode.contains(Mode::RUSR | Mode::XUSR) => {
                Change::CloseDirectory
            }
            _ => Change::Edit,
        };
        self.rules.check_file(file, change)?;
        let before = fs::fstat(file)?.st_mode;
        let was_closed =
            FileType::from_raw_mode(before) == FileType::Directory && before & 0o500 != 0o500;
        let bears_on_contents = was_closed || matches!(change, Change::CloseDirectory);
        self.note(path_of(file)?, if bears_on_contents { Write::Tree } else { Write::Name });
        fs::chmod(link_to(file), mode)?;
        Ok(Done::Nothing)
    }

    /// Checks a socket's path, and then leaves the call to the kernel, since only the calling thread can bind its
    /// socket. A socket that it slips past this check is harmless: it holds no text, and no rule depends on it.
    fn bind(&self, address: u64, length: u32) -> Performed {
        // The guest binds only network sockets, which have no path to check.
        if self.caller.is_guest {
            return Ok(Done::LeftToKernel);
        }
        let address =
            self.caller.bytes(address, size_of::<libc::sockaddr_un>().min(length as usize))?;
        let path = address
            .split_first_chunk()
            .filter(|(family, _)| i32::from(u16::from_ne_bytes(**family)) == libc::AF_UNIX);
        let path =
            path.and_then(|(_, path)| path.split(|byte| *byte == 0).next()).unwrap_or_default();
        if let Ok(entry) = self.caller.entry_at(libc::AT_FDCWD, OsStr::from_bytes(path)) {
            self.rules.check(&entry, Change::Add(FileType::Socket))?;
        }
        Ok(Done::LeftToKernel)
    }

    /// Checks `fallocate`, since one such call could fill the user's disk before any periodic check noticed.
    fn allocate(&self, descriptor: i32, mode: u32, end: u64) -> Performed {
        let file = self.caller.descriptor(descriptor)?;
        let growth =
            end.saturating_sub(fs::fstat(&file)?.st_blocks.cast_unsigned().saturating_mul(512));
        let frees_space = mode.cast_signed() & libc::FALLOC_FL_PUNCH_HOLE != 0;
        if !frees_space && free_space::above_floor(&fs::fstatvfs(&file)?) < growth {
            self.rules.check_use_of_last_space(&path_of(&file)?)?;
        }
        Ok(Done::LeftToKernel)
    }

    /// Opens the existing file that `path` leads to, following the call's `AT_*` flags.
    fn existing(&self, path: PathArgument, flags: u32) -> Result<OwnedFd, Errno> {
        let flags = AtFlags::from_bits_retain(flags);
        let file =
            if flags.contains(AtFlags::EMPTY_PATH) && self.caller.text(path.address)?.is_empty() {
                self.caller.descriptor(path.directory)?
            } else {
                self.caller
                    .target(self.caller.entry(path)?, !flags.contains(AtFlags::SYMLINK_NOFOLLOW))?
                    .existing()?
            };
        Ok(file)
    }

    /// Resolves a name that is to be created, and checks it against the rules.
    /// A protected name that already exists gives `EEXIST` rather than a refusal, as `mkdir -p` expects.
    fn new_entry(&self, path: PathArgument, kind: FileType) -> Result<Entry, Failed> {
        let entry = self.caller.entry(path)?;
        match self.rules.check(&entry, Change::Add(kind)) {
            Ok(()) => {
                self.note(entry.path()?, Write::Name);
                Ok(entry)
            }
            Err(_) if entry.kind().is_some() => Err(Errno::EXIST.into()),
            Err(refused) => Err(refused),
        }
    }

    fn with_umask<T>(&self, create: impl FnOnce() -> Result<T, Errno>) -> Result<T, Errno> {
        let callers = if self.caller.is_guest { self.guests_umask } else { self.caller.umask()? };
        if callers == self.guests_umask {
            return create();
        }
        rustix::process::umask(callers);
        let created = create();
        rustix::process::umask(self.guests_umask);
        created
    }
}

/// The low 32 bits of an argument that is an `int`. The kernel ignores the rest of its register too.
#[expect(clippy::cast_possible_truncation, reason = "that is the point")]
fn low(argument: u64) -> u32 {
    argument as u32
}
