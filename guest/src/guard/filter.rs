//! The seccomp filter that sends the guard each system call that could change a file or a name.

use libc::{
    BPF_ABS, BPF_JEQ, BPF_JGT, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET, BPF_W, c_long,
    sock_filter,
};

/// This call and the next two have the same number on every processor, and not every C library names them yet.
pub const SYS_FCHMODAT2: c_long = 452;
const SYS_SETXATTRAT: c_long = 463;
const SYS_OPEN_TREE_ATTR: c_long = 467;
/// The number of the last call whose effects we know. Any later one fails with `ENOSYS`, as on an older kernel.
const LAST_KNOWN: c_long = 469;

/// This processor's `AUDIT_ARCH_*` value.
/// Calls from a program for another, such as a 32-bit one, are refused, since they are numbered differently.
const ARCHITECTURE: u32 = if cfg!(target_arch = "x86_64") { 0xc000_003e } else { 0xc000_00b7 };
const _: () = assert!(cfg!(any(target_arch = "x86_64", target_arch = "aarch64")));

/// Offsets of fields in `seccomp_data`. An argument's offset is that of its low 32 bits.
const NUMBER: u32 = 0;
const ARCH: u32 = 4;
const ARGUMENTS: [u32; 3] = [16, 24, 32];

const WRITING: i32 = libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC;

#[rustfmt::skip]
const GUARDED: &[c_long] = &[
    libc::SYS_mkdirat, libc::SYS_mknodat, libc::SYS_symlinkat, libc::SYS_linkat, libc::SYS_renameat2,
    libc::SYS_unlinkat, libc::SYS_truncate, libc::SYS_fchmod, libc::SYS_fchmodat, SYS_FCHMODAT2,
    libc::SYS_bind, libc::SYS_fallocate, SYS_RENAMEAT,
];
pub const SYS_RENAMEAT: c_long = if cfg!(target_arch = "x86_64") { 264 } else { 38 };

/// The older forms of those calls, which take no directory descriptor. arm64 does not have them.
#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
const GUARDED_ON_X86: &[c_long] = &[
    libc::SYS_creat, libc::SYS_mkdir, libc::SYS_mknod, libc::SYS_symlink, libc::SYS_link, libc::SYS_rename,
    libc::SYS_unlink, libc::SYS_rmdir, libc::SYS_chmod,
];

/// Calls that fail as if the kernel lacked them, which programs cope with.
/// They are other ways to open a file, or to give it a path that the rules would not recognise.
#[rustfmt::skip]
const ABSENT: &[c_long] = &[
    libc::SYS_openat2, libc::SYS_io_uring_setup, libc::SYS_open_by_handle_at, libc::SYS_mount, libc::SYS_umount2,
    libc::SYS_move_mount, libc::SYS_open_tree, SYS_OPEN_TREE_ATTR, libc::SYS_fsopen, libc::SYS_pivot_root,
    libc::SYS_chroot,
];
/// Calls that set extended attributes, which can hold a file's permissions. They fail as on a filesystem without any.
const ATTRIBUTES: &[c_long] =
    &[libc::SYS_setxattr, libc::SYS_lsetxattr, libc::SYS_fsetxattr, SYS_SETXATTRAT];

pub fn program() -> Vec<sock_filter> {
    let allow = finish(libc::SECCOMP_RET_ALLOW);
    let guard = finish(libc::SECCOMP_RET_USER_NOTIF);
    let fail = |errno: i32| finish(libc::SECCOMP_RET_ERRNO | errno.cast_unsigned());
    let if_writing =
        |flags: u32| [load(flags), test(BPF_JSET, WRITING.cast_unsigned(), 1), guard, allow];

    let skip_if_ours = sock_filter { jt: 1, ..test(BPF_JEQ, ARCHITECTURE, 0) };
    let mut program = vec![load(ARCH), skip_if_ours, fail(libc::ENOSYS)];
    program.extend([load(NUMBER), test(BPF_JGT, number(LAST_KNOWN), 1), fail(libc::ENOSYS)]);
    let mut on = |calls: &[c_long], steps: &[sock_filter]| {
        for call in calls {
            program.push(test(BPF_JEQ, number(*call), steps.len()));
            program.extend(steps);
        }
    };
    on(&[libc::SYS_openat], &if_writing(ARGUMENTS[2]));
    on(GUARDED, &[guard]);
    #[cfg(target_arch = "x86_64")]
    {
        on(&[libc::SYS_open], &if_writing(ARGUMENTS[1]));
        on(GUARDED_ON_X86, &[guard]);
    }
    on(ABSENT, &[fail(libc::ENOSYS)]);
    on(ATTRIBUTES, &[fail(libc::EOPNOTSUPP)]);
    // `PR_SET_DUMPABLE` reports success but does nothing, since the guard could not read the paths of a process that
    // had hidden its memory.
    let hiding = test(BPF_JEQ, libc::PR_SET_DUMPABLE.cast_unsigned(), 1);
    on(&[libc::SYS_prctl], &[load(ARGUMENTS[0]), hiding, fail(0), allow]);
    program.push(allow);
    program
}

fn load(offset: u32) -> sock_filter {
    instruction(BPF_LD | BPF_W | BPF_ABS, offset)
}

/// An instruction that continues if the comparison with `value` holds, and otherwise skips `steps` instructions.
fn test(comparison: u32, value: u32, steps: usize) -> sock_filter {
    let skipped = u8::try_from(steps).unwrap_or(u8::MAX);
    sock_filter { jf: skipped, ..instruction(BPF_JMP | comparison | BPF_K, value) }
}

fn finish(verdict: u32) -> sock_filter {
    instruction(BPF_RET | BPF_K, verdict)
}

fn instruction(code: u32, value: u32) -> sock_filter {
    sock_filter { code: u16::try_from(code).unwrap_or_default(), jt: 0, jf: 0, k: value }
}

fn number(call: c_long) -> u32 {
    u32::try_from(call).unwrap_or_default()
}
