//! The changes to a sandbox's namespaces that bubblewrap has no option for.
//!
//! A template has the privileges to make them. A guest has none, but we own its namespaces, so a child of ours enters
//! those and makes the changes there.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::fs::{Mode, OFlags};
use rustix::mount::{MountPropagationFlags, mount_change};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use serde_json::Value;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

use crate::local::Arguments;

/// Lets the guest listen on the ports of DNS and HTTP, in this process's network. It makes only system calls.
pub fn open_low_ports() -> io::Result<()> {
    let setting = c"/proc/sys/net/ipv4/ip_unprivileged_port_start";
    rustix::io::write(rustix::fs::open(setting, OFlags::WRONLY, Mode::empty())?, b"0")?;
    Ok(())
}

/// Keeps the machine's later mounts out of this process's namespace. One within a read-only directory would arrive
/// writable. It makes only system calls.
pub fn shut_out_later_mounts() -> io::Result<()> {
    Ok(mount_change(c"/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?)
}

/// The changes that are to be made to a sandbox which bubblewrap starts.
pub struct Pending {
    /// Bubblewrap describes the sandbox here.
    report: PipeReader,
    /// This pipe is full until bubblewrap, having made its last mount, reads the one byte in it.
    mounted: PipeWriter,
}

impl Pending {
    /// Adds to bubblewrap's `arguments`, and to the descriptors that it must have `kept` open.
    pub fn new(arguments: &mut Arguments, kept: &mut Vec<OwnedFd>) -> io::Result<Self> {
        let (report, reporter) = io::pipe()?;
        let (last_step, mut mounted) = io::pipe()?;
        rustix::pipe::fcntl_setpipe_size(&mounted, 1)?;
        mounted.write_all(b".")?;
        arguments.set("--info-fd", reporter.as_raw_fd().to_string());
        arguments.set("--block-fd", last_step.as_raw_fd().to_string());
        kept.extend([reporter.into(), last_step.into()]);
        Ok(Self { report, mounted })
    }

    pub async fn make(self, has_own_network: bool) -> io::Result<()> {
        let description = read_description(self.report).await?;
        let mounts = namespace(&description, "mnt")?;
        let network = has_own_network.then(|| namespace(&description, "net")).transpose()?;
        pipe::Sender::from_owned_fd(self.mounted.into())?.writable().await?;
        make_within(mounts, network)
    }
}

async fn read_description(report: PipeReader) -> io::Result<Value> {
    let mut report = pipe::Receiver::from_owned_fd(report.into())?;
    let mut text = Vec::new();
    loop {
        if report.read_buf(&mut text).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if let Ok(description) = serde_json::from_slice(&text) {
            return Ok(description);
        }
    }
}

fn namespace(description: &Value, kind: &str) -> io::Result<File> {
    let namespace = File::open(format!("/proc/{}/ns/{kind}", description["child-pid"]))?;
    // The process may have died and its id been given to another, whose namespaces must be left alone.
    let is_sandboxs =
        description[format!("{kind}-namespace")] == rustix::fs::fstat(&namespace)?.st_ino;
    if is_sandboxs { Ok(namespace) } else { Err(io::ErrorKind::NotFound.into()) }
}

#[expect(unsafe_code, reason = "only a process with one thread can enter a user namespace")]
fn make_within(mounts: File, network: Option<File>) -> io::Result<()> {
    // SAFETY: the request takes no argument, and returns a new descriptor that nothing else owns.
    let owner = unsafe {
        match libc::ioctl(mounts.as_raw_fd(), libc::NS_GET_USERNS) {
            -1 => return Err(io::Error::last_os_error()),
            descriptor => OwnedFd::from_raw_fd(descriptor),
        }
    };
    let adjust = move || {
        // This fails for root, whose sandboxes are in the user namespace that it is in already.
        let _ = move_into_link_name_space(owner.as_fd(), Some(LinkNameSpaceType::User));
        // The ports come first, because the sandbox's own `/proc/sys` is read-only.
        if let Some(network) = &network {
            move_into_link_name_space(network.as_fd(), Some(LinkNameSpaceType::Network))?;
            // If the ports cannot be opened, the guest does without names.
            let _ = open_low_ports();
        }
        move_into_link_name_space(mounts.as_fd(), Some(LinkNameSpaceType::Mount))?;
        shut_out_later_mounts()?;
        // SAFETY: the child has done its work, and ends without running anything of its parent's.
        unsafe { libc::_exit(0) }
    };
    let mut child = Command::new("/");
    // SAFETY: the closure makes only system calls.
    unsafe { child.pre_exec(adjust) }.status().map(drop)
}
