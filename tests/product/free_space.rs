//! A directory of the user's has no limit of its own, so runs stop at a floor of free space on its disk.

use std::process::Command;

use sandbridge_tests::{Finished, Host, Machine, NATIVE, Session, plugin_flags};

const MIB: u64 = 1 << 20;

/// A disk of 600 MiB, whose floor is a tenth of that.
pub struct SmallDisk(String);

impl SmallDisk {
    pub fn at(directory: String) -> Self {
        as_root(&["mount", "-t", "tmpfs", "-o", "size=600m,mode=755", "tmpfs", &directory]);
        let user = rustix::process::geteuid().as_raw().to_string();
        as_root(&["chown", &user, &directory]);
        Self(directory)
    }

    fn free(&self) -> u64 {
        let disk = rustix::fs::statvfs(&self.0).unwrap();
        disk.f_bavail * disk.f_frsize
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        as_root(&["umount", "--lazy", &self.0]);
    }
}

fn as_root(words: &[&str]) {
    let prefix = if rustix::process::geteuid().is_root() { "env" } else { "sudo" };
    Finished::run(Command::new(prefix).args(words), "").ok();
}

#[test]
fn a_run_stops_before_the_users_disk_is_full() {
    for backend in [NATIVE.name(), "docker", "podman"] {
        let machine = Machine::on(backend);
        let disk = SmallDisk::at(machine.path("work"));
        let session = Session::on(Host::stdio(&machine, &plugin_flags()));
        session.sh("head -c 400M /dev/zero > fits").quiet().ok();

        for filling in
            ["while head -c 64K /dev/zero; do :; done > filler", "fallocate -l 190M filler"]
        {
            session.sh(filling).failed(&[]).noticed("limit", &["nearly full"]);
            assert!(disk.free() > 30 * MIB, "{backend}: {filling} left {}", disk.free());
            session.sh("rm filler").ok();
        }

        // What the user writes is nobody's fault, and code can still make room.
        machine.outside("head -c 150M /dev/zero > the-users").ok();
        session.write("large", &"x".repeat(4 << 20)).refused(&["nearly full"]);
        session.sh("rm fits").quiet().ok();
        session.write("large", &"x".repeat(4 << 20)).ok();
    }
}

#[test]
fn files_that_are_deleted_but_open_do_not_fill_the_disk_either() {
    let machine = Machine::on(NATIVE.name());
    let disk = SmallDisk::at(machine.path("data"));
    let session = Session::on(Host::stdio(&machine, &["--keep-for", "600"]));
    let hiding = |size| {
        format!(
            "exec 3> hidden; rm hidden; for _ in $(seq {size}); do head -c 1M /dev/zero >&3; done"
        )
    };
    session.sh(&hiding(100)).quiet().ok();
    let filled = session.sh(&hiding(700));
    filled.failed(&[]).noticed("limit", &["nearly full"]);
    assert!(filled["stderr"] == "" && disk.free() > 30 * MIB, "{filled}");
}

#[test]
fn the_session_that_fills_a_disk_can_be_ended() {
    let machine = Machine::on(NATIVE.name());
    let disk = SmallDisk::at(machine.directory("data"));
    let session = Session::on(Host::stdio(&machine, &["--keep-for", "3600"]));
    session.sh("head -c 100M /dev/zero > large").ok();
    machine.outside("cat /dev/zero > ../data/filler || true").ok();
    assert_eq!(disk.free(), 0);
    session.manage("end").ok();
    assert!(disk.free() > 90 * MIB);
}
