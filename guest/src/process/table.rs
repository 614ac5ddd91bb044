//! The system's table of processes.

use std::collections::HashSet;

pub use system::process_ids;

/// Whether a supervisor inherits its descendants' orphans. If not, they can be found only by their process group.
pub const ORPHANS_ARE_ADOPTED: bool = cfg!(target_os = "linux");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process {
    pub id: i32,
    pub parent: i32,
    pub group: i32,
    pub threads: u64,
    /// The bytes that it has in memory. On Linux that includes what it shares with others.
    pub resident: u64,
    /// The processor time that the process has used, in the system's own unit. `None` while it is busy.
    pub resting_at: Option<u64>,
}

impl Process {
    pub fn kill(&self) {
        super::tree::signal(self.id, rustix::process::Signal::KILL);
    }

    /// The process's proportional share of the memory that no file backs. This is slow to find out.
    pub fn owned_memory(&self) -> u64 {
        system::owned_memory(self.id).unwrap_or(self.resident)
    }

    /// The processor time that the process has used. Unlike `resting_at`, it changes whenever the process runs at all.
    pub fn exact_time(&self) -> Option<u64> {
        system::exact_time(self)
    }

    pub fn command_line(&self) -> String {
        system::command_line(self.id).unwrap_or_default()
    }

    /// The bytes written to disk by the process, and by the children that it has waited for.
    pub fn written(&self) -> u64 {
        system::written(self.id).unwrap_or(0)
    }
}

/// The living processes at one moment.
pub struct Table(Vec<Process>);

impl Table {
    /// Reads the table. It includes at least this process and the members of `groups`, with their descendants.
    pub fn read(groups: impl IntoIterator<Item = i32>) -> Self {
        Self(system::relatives(groups).into_iter().filter_map(system::describe).collect())
    }

    /// Whether the system allowed the table to be read, judging by whether it includes this process.
    pub fn is_real(&self) -> bool {
        self.0.iter().any(|process| process.id.cast_unsigned() == std::process::id())
    }

    /// The processes that `is_founder` accepts, and their descendants, parents first.
    pub fn families(&self, is_founder: impl Fn(&Process) -> bool) -> Vec<Process> {
        let (mut found, mut others): (Vec<Process>, Vec<_>) =
            self.0.iter().partition(|process| is_founder(process));
        let mut searched = 0;
        while searched < found.len() {
            let parents: HashSet<_> = found[searched..].iter().map(|parent| parent.id).collect();
            searched = found.len();
            found.extend(others.extract_if(.., |other| parents.contains(&other.parent)));
        }
        found
    }
}

#[cfg(target_os = "linux")]
mod system {
    use std::fs;

    use super::Process;

    pub fn process_ids() -> Vec<i32> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
    }

    pub fn relatives(_groups: impl IntoIterator<Item = i32>) -> Vec<i32> {
        process_ids()
    }

    pub fn describe(id: i32) -> Option<Process> {
        parse_stat(id, &String::from_utf8_lossy(&fs::read(format!("/proc/{id}/stat")).ok()?))
    }

    fn parse_stat(id: i32, stat: &str) -> Option<Process> {
        // The process chooses its own name, which may contain `) `, so the fields start after the last one.
        let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
        let threads = fields.get(17)?.parse().ok()?;
        // A zombie that has other threads is still alive: only its first thread has exited.
        if matches!(fields[0], "Z" | "X") && threads <= 1 {
            return None;
        }
        let pages: u64 = fields.get(21)?.parse().ok()?;
        let ticks = fields[11].parse::<u64>().ok()?.saturating_add(fields[12].parse().ok()?);
        Some(Process {
            id,
            resting_at: (!matches!(fields[0], "R" | "D")).then_some(ticks),
            parent: fields[1].parse().ok()?,
            group: fields[2].parse().ok()?,
            threads,
            resident: pages * rustix::param::page_size() as u64,
        })
    }

    pub fn owned_memory(id: i32) -> Option<u64> {
        let rollup = fs::read_to_string(format!("/proc/{id}/smaps_rollup")).ok()?;
        Some((field(&rollup, "Pss_Anon:")? + field(&rollup, "Pss_Shmem:")?) * 1024)
    }

    #[expect(unsafe_code, reason = "another process's clock has no safe binding")]
    pub fn exact_time(process: &Process) -> Option<u64> {
        let mut clock = 0;
        let mut time = libc::timespec::default();
        // SAFETY: each call writes one value, of the type that it is given.
        let is_read = unsafe {
            libc::clock_getcpuclockid(process.id, &raw mut clock) == 0
                && libc::clock_gettime(clock, &raw mut time) == 0
        };
        u64::try_from(time.tv_sec * 1_000_000_000 + time.tv_nsec).ok().filter(|_| is_read)
    }

    pub fn command_line(id: i32) -> Option<String> {
        Some(
            String::from_utf8_lossy(&fs::read(format!("/proc/{id}/cmdline")).ok()?)
                .replace('\0', " "),
        )
    }

    pub fn written(id: i32) -> Option<u64> {
        field(&fs::read_to_string(format!("/proc/{id}/io")).ok()?, "write_bytes:")
    }

    fn field(text: &str, name: &str) -> Option<u64> {
        text.split_whitespace().skip_while(|word| *word != name).nth(1)?.parse().ok()
    }

    #[test]
    fn a_name_cannot_forge_the_fields_after_it() {
        let stat = "7 (x) Z 1 1) S 5 6 0 0 0 0 0 0 0 0 0 0 0 0 0 0 3 0 0 0 0 0";
        let expected =
            Process { id: 7, parent: 5, group: 6, threads: 3, resident: 0, resting_at: Some(0) };
        assert_eq!(parse_stat(7, stat), Some(expected));
    }
}

#[cfg(target_os = "macos")]
#[expect(unsafe_code, reason = "libproc has no safe binding")]
mod system {
    use std::collections::HashSet;
    use std::ffi::c_void;
    use std::mem::MaybeUninit;

    use super::Process;

    pub fn process_ids() -> Vec<i32> {
        // SAFETY: `list` gives the buffer's true size.
        list(|buffer, size| unsafe { libc::proc_listallpids(buffer, size) })
    }

    /// The ids of this process and the members of `groups`, with their descendants.
    /// Seatbelt would refuse a query about any other process, and log each refusal.
    pub fn relatives(groups: impl IntoIterator<Item = i32>) -> Vec<i32> {
        // SAFETY: `list` gives the buffer's true size.
        let members =
            |group| list(|buffer, size| unsafe { libc::proc_listpgrppids(group, buffer, size) });
        let mut unsearched: Vec<_> = groups.into_iter().flat_map(members).collect();
        unsearched.push(std::process::id().cast_signed());
        let mut found = HashSet::new();
        while let Some(id) = unsearched.pop() {
            if found.insert(id) {
                // SAFETY: `list` gives the buffer's true size.
                unsearched.extend(list(|buffer, size| unsafe {
                    libc::proc_listchildpids(id, buffer, size)
                }));
            }
        }
        found.into_iter().collect()
    }

    /// Collects process ids from `fill`, which takes a buffer and its size in bytes, and returns a count of ids.
    fn list(fill: impl FnOnce(*mut c_void, i32) -> i32) -> Vec<i32> {
        const MOST: i32 = 16_384;
        let mut ids = vec![0; MOST as usize];
        let count = fill(ids.as_mut_ptr().cast(), MOST * 4);
        ids.truncate(count.try_into().unwrap_or(0));
        ids
    }

    pub fn describe(id: i32) -> Option<Process> {
        let mut info = MaybeUninit::<libc::proc_taskallinfo>::uninit();
        let size = size_of::<libc::proc_taskallinfo>().try_into().ok()?;
        // SAFETY: the buffer has `size` bytes, and is read only if the call filled them all.
        let info = unsafe {
            let buffer = info.as_mut_ptr().cast();
            let filled = libc::proc_pidinfo(id, libc::PROC_PIDTASKALLINFO, 0, buffer, size);
            (filled == size).then(|| info.assume_init())?
        };
        Some(Process {
            id,
            parent: info.pbsd.pbi_ppid.cast_signed(),
            group: info.pbsd.pbi_pgid.cast_signed(),
            threads: info.ptinfo.pti_threadnum.try_into().ok()?,
            // The resident size would count pages that have been freed, and the system's shared libraries.
            resident: usage(id)?.ri_phys_footprint,
            resting_at: (info.ptinfo.pti_numrunning == 0)
                .then(|| info.ptinfo.pti_total_user.wrapping_add(info.ptinfo.pti_total_system)),
        })
    }

    fn usage(id: i32) -> Option<libc::rusage_info_v2> {
        let mut usage = MaybeUninit::<libc::rusage_info_v2>::uninit();
        // SAFETY: the buffer is of the version that is asked for, and is read only if the call filled it.
        unsafe {
            let status = libc::proc_pid_rusage(id, libc::RUSAGE_INFO_V2, usage.as_mut_ptr().cast());
            (status == 0).then(|| usage.assume_init())
        }
    }

    pub fn owned_memory(_id: i32) -> Option<u64> {
        None
    }

    pub fn exact_time(process: &Process) -> Option<u64> {
        process.resting_at
    }

    /// On macOS this gives only the program's name, without its arguments.
    pub fn command_line(id: i32) -> Option<String> {
        const MOST: u32 = 256;
        let mut name = [0_u8; MOST as usize];
        // SAFETY: the buffer has `MOST` bytes.
        let length = unsafe { libc::proc_name(id, name.as_mut_ptr().cast(), MOST) };
        Some(String::from_utf8_lossy(name.get(..length.try_into().ok()?)?).into_owned())
    }

    pub fn written(_id: i32) -> Option<u64> {
        None
    }
}
