//! Turns a fork of the template into a sandbox, with the same confinement that bubblewrap would give it.
#![expect(unsafe_code, reason = "namespaces and network interfaces have no safe bindings")]

use std::convert::Infallible;
use std::fs::{self, File};
use std::io::{self, Write};
use std::net::UdpSocket;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Result, bail};
use rustix::fs::Mode;
use rustix::io::Errno;
use rustix::mount::{self, MountFlags, UnmountFlags};
use rustix::process::{PidfdFlags, getpid, pidfd_open, setsid, umask};
use rustix::thread::{self, CapabilitySet, CapabilitySets, UnshareFlags};
use seccompiler::BpfProgram;

use super::super::adjustments;
use super::super::mounts::{Kind, Mount};
use super::super::policy::{GUEST, Policy};
use super::descriptors;
use super::plan::SOURCES;
use crate::machine::User;

/// The parts of `/proc` where root could change the machine, even with no capabilities.
const READ_ONLY_IN_PROC: [&str; 4] = ["/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus"];

/// Returns only if it fails. `given` is a socket to the shim, the guest's three streams, and the member lists of any control groups.
pub fn become_guest(given: Vec<OwnedFd>, filter: &BpfProgram) -> Result<Infallible> {
    let mut given = given.into_iter();
    let [Some(shim), Some(stdin), Some(stdout), Some(stderr)] = [(); 4].map(|()| given.next())
    else {
        bail!("descriptors are missing");
    };
    rustix::stdio::dup2_stderr(stderr)?;
    setsid()?;
    given.try_for_each(|members| File::from(members).write_all(b"0"))?;
    let shim = UnixStream::from(shim);
    let policy: Policy = serde_json::from_str(&io::read_to_string(&shim)?)?;

    unshare(
        UnshareFlags::NEWNS | UnshareFlags::NEWIPC | UnshareFlags::NEWUTS | UnshareFlags::NEWCGROUP,
    )?;
    let system = MountFlags::NOSUID | MountFlags::NOEXEC;
    mount::mount("proc", "/proc", "proc", system | MountFlags::NODEV, None)?;
    mount::mount("devpts", "/dev/pts", "devpts", system, c"newinstance,ptmxmode=0666,mode=620")?;
    if !policy.has_network {
        unshare(UnshareFlags::NEWNET)?;
        bring_up_loopback()?;
        adjustments::open_low_ports()?;
    }
    protect_proc()?;
    let users_mask = umask(Mode::WGRP | Mode::WOTH);
    policy.mounts.iter().try_for_each(put)?;
    umask(users_mask);
    mount::unmount(SOURCES, UnmountFlags::DETACH)?;

    if policy.is_roots {
        keep_only(CapabilitySet::SETUID | CapabilitySet::SETGID)?;
    } else {
        enter_user_namespace(policy.user)?;
        keep_only(CapabilitySet::empty())?;
    }
    seccompiler::apply_filter(filter)?;
    descriptors::send(&shim, &[pidfd_open(getpid(), PidfdFlags::empty())?.as_fd()])?;
    let mut guest = Command::new(GUEST);
    Err(guest.args(policy.guests_arguments()).stdin(stdin).stdout(stdout).exec().into())
}

fn unshare(namespaces: UnshareFlags) -> Result<(), Errno> {
    // SAFETY: only unsharing the table of descriptors is unsafe, and that is not a namespace.
    unsafe { thread::unshare_unsafe(namespaces) }
}

fn bring_up_loopback() -> io::Result<()> {
    let socket = UdpSocket::bind("0.0.0.0:0")?;
    // SAFETY: the struct holds only numbers and a pointer, so zeros are valid.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2]
        .copy_from_slice(&b"lo".map(|letter| libc::c_char::from_ne_bytes([letter])));
    request.ifr_ifru.ifru_flags = libc::IFF_UP.try_into().map_err(io::Error::other)?;
    // SAFETY: the request reads this type.
    // This uses `syscall` because C libraries disagree on the type of `ioctl`'s request.
    match unsafe {
        libc::syscall(libc::SYS_ioctl, socket.as_raw_fd(), libc::SIOCSIFFLAGS, &raw const request)
    } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

fn protect_proc() -> Result<(), Errno> {
    let flags = MountFlags::RDONLY | MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
    for path in READ_ONLY_IN_PROC {
        match mount::mount_bind(path, path) {
            Err(Errno::NOENT) => {}
            bound => {
                bound.and_then(|()| mount::mount_remount(path, MountFlags::BIND | flags, ""))?;
            }
        }
    }
    Ok(())
}

fn put(Mount { kind, source, path, .. }: &Mount) -> io::Result<()> {
    if !path.exists() {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        match kind {
            Kind::Link => symlink(source, path)?,
            _ if source.is_dir() => fs::create_dir(path)?,
            _ => drop(File::create_new(path)?),
        }
    }
    if *kind != Kind::Link {
        mount::mount_bind_recursive(source, path)?;
    }
    Ok(())
}

/// The template is root in its user namespace. A sandbox has one of its own below that, in which it is `user` again.
fn enter_user_namespace(user: User) -> io::Result<()> {
    unshare(UnshareFlags::NEWUSER)?;
    fs::write("/proc/self/uid_map", format!("{} 0 1", user.uid))?;
    fs::write("/proc/self/gid_map", format!("{} 0 1", user.gid))
}

/// Gives up every capability but `kept`, for this process and all that it becomes or starts.
fn keep_only(kept: CapabilitySet) -> io::Result<()> {
    for number in 0..u64::BITS {
        let capability = CapabilitySet::from_bits_retain(1 << number);
        if !kept.contains(capability) {
            match thread::remove_capability_from_bounding_set(capability) {
                // The kernel has no capability with this number, or with any higher one.
                Err(Errno::INVAL) => break,
                removed => removed?,
            }
        }
    }
    Ok(thread::set_capabilities(
        None,
        CapabilitySets { effective: kept, permitted: kept, inheritable: kept },
    )?)
}
