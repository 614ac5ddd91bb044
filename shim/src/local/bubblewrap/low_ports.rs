//! Lets the guest listen on the ports of DNS and HTTP, in the sandbox's own network.
//!
//! The guest has no privileges there. We own its namespaces, so a child of ours enters them and lifts the restriction.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::fs::{Mode, OFlags};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

/// Opens the ports for the sandbox that bubblewrap describes on `report`.
pub async fn open(report: io::PipeReader) -> io::Result<()> {
    let mut report = pipe::Receiver::from_owned_fd(report.into())?;
    let mut text = Vec::new();
    let description = loop {
        if report.read_buf(&mut text).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if let Ok(description) = serde_json::from_slice::<serde_json::Value>(&text) {
            break description;
        }
    };
    let network = File::open(format!("/proc/{}/ns/net", description["child-pid"]))?;
    // The process may have died and its id been given to another, whose network must be left alone.
    let is_sandboxs = description["net-namespace"] == rustix::fs::fstat(&network)?.st_ino;
    if is_sandboxs { lift_restriction(network) } else { Err(io::ErrorKind::NotFound.into()) }
}

/// Opens the ports in this process's network. It makes only system calls.
pub fn open_in_own_network() -> io::Result<()> {
    let setting = c"/proc/sys/net/ipv4/ip_unprivileged_port_start";
    rustix::io::write(rustix::fs::open(setting, OFlags::WRONLY, Mode::empty())?, b"0")?;
    Ok(())
}

#[expect(unsafe_code, reason = "only a process with one thread can enter a user namespace")]
fn lift_restriction(network: File) -> io::Result<()> {
    // SAFETY: the request takes no argument, and returns a new descriptor that nothing else owns.
    let owner = unsafe {
        match libc::ioctl(network.as_raw_fd(), libc::NS_GET_USERNS) {
            -1 => return Err(io::Error::last_os_error()),
            descriptor => OwnedFd::from_raw_fd(descriptor),
        }
    };
    let lift = move || {
        // This fails for root, whose sandboxes are in the user namespace that it is in already.
        let _ = move_into_link_name_space(owner.as_fd(), Some(LinkNameSpaceType::User));
        move_into_link_name_space(network.as_fd(), Some(LinkNameSpaceType::Network))?;
        open_in_own_network()?;
        // SAFETY: the child has done its work, and ends without running anything of its parent's.
        unsafe { libc::_exit(0) }
    };
    let mut child = Command::new("/");
    // SAFETY: the closure makes only system calls.
    unsafe { child.pre_exec(lift) }.status().map(drop)
}
