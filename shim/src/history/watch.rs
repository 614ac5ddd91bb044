//! Learns from the kernel which paths may have changed, so that a large directory is not walked for every call.
//!
//! Only inotify will do, since it has each event before the change returns. macOS's events come later.

pub use platform::Watcher;

#[cfg(target_os = "linux")]
mod platform {
    use std::collections::HashMap;
    use std::ffi::OsStr;
    use std::mem::MaybeUninit;
    use std::os::fd::{AsRawFd, OwnedFd};
    use std::os::unix::ffi::OsStrExt;
    use std::path::{Path, PathBuf};

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
    use rustix::io::Errno;

    /// The filesystems that only this kernel changes: ext4, XFS, Btrfs, ZFS, F2FS, bcachefs, tmpfs and overlayfs.
    #[rustfmt::skip]
    const LOCAL: [u32; 8] =
        [0xef53, 0x5846_5342, 0x9123_683e, 0x2fc1_2fc1, 0xf2f5_2010, 0xca45_1a4e, 0x0102_1994, 0x794c_7630];

    pub struct Watcher {
        events: OwnedFd,
        directories: HashMap<i32, PathBuf>,
        /// Half of the user's allowance, since their editor needs watches too.
        limit: usize,
    }

    impl Watcher {
        pub fn new() -> Option<Self> {
            let allowance: usize = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches")
                .ok()?
                .trim()
                .parse()
                .ok()?;
            let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
            Some(Self { events, directories: HashMap::new(), limit: allowance / 2 })
        }

        /// Watches `directory`, which is at `path`. If this gives `None`, the watcher is of no further use.
        pub fn watch(&mut self, directory: &OwnedFd, path: &Path) -> Option<()> {
            let kind = u32::try_from(rustix::fs::fstatfs(directory).ok()?.f_type).ok()?;
            (LOCAL.contains(&kind) && self.directories.len() < self.limit).then_some(())?;
            let names = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
            let contents = WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE | WatchFlags::ATTRIB;
            let flags = names | contents | WatchFlags::MOVE_SELF | WatchFlags::EXCL_UNLINK;
            let id = inotify::add_watch(
                &self.events,
                format!("/proc/self/fd/{}", directory.as_raw_fd()),
                flags,
            )
            .ok()?;
            self.directories.insert(id, path.to_owned());
            Some(())
        }

        /// Takes the paths that may have changed, each with whether all below it may have too.
        pub fn take(&mut self) -> Vec<(PathBuf, bool)> {
            let mut buffer = [MaybeUninit::uninit(); 16 << 10];
            let mut reader = inotify::Reader::new(&self.events, &mut buffer);
            let mut paths = Vec::new();
            loop {
                let event = match reader.next() {
                    Ok(event) if !event.events().contains(ReadFlags::QUEUE_OVERFLOW) => event,
                    Ok(_) => {
                        paths.push((PathBuf::new(), true));
                        continue;
                    }
                    Err(Errno::AGAIN) => return paths,
                    Err(_) => return vec![(PathBuf::new(), true)],
                };
                let Some(directory) = self.directories.get(&event.wd()) else { continue };
                let path = event.file_name().map_or(directory.clone(), |it| {
                    directory.join(OsStr::from_bytes(it.to_bytes()))
                });
                let is_replaced = ReadFlags::CREATE
                    | ReadFlags::MOVED_TO
                    | ReadFlags::MOVE_SELF
                    | ReadFlags::IGNORED;
                paths.push((path, event.events().intersects(is_replaced)));
                if event.events().contains(ReadFlags::IGNORED) {
                    self.directories.remove(&event.wd());
                }
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    use std::os::fd::OwnedFd;
    use std::path::{Path, PathBuf};

    pub enum Watcher {}

    impl Watcher {
        pub fn new() -> Option<Self> {
            None
        }

        pub fn watch(&mut self, _: &OwnedFd, _: &Path) -> Option<()> {
            match *self {}
        }

        pub fn take(&mut self) -> Vec<(PathBuf, bool)> {
            match *self {}
        }
    }
}
