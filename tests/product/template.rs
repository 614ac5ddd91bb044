//! Bubblewrap's sandboxes that are forked from a template.

use rustix::process::{Pid, Signal, kill_process};
use sandbridge_tests::{Finished, Host, Machine, Session, assert_mentions, binary, eventually};
use serde_json::json;

/// All of a sandbox's confinement that should not depend on how it was started.
const CONFINEMENT: &str = r#"
id; hostname; umask; ls /proc/self/fd; ls -A / /dev /dev/pts /tmp
cat /proc/self/{limits,cgroup} /proc/sys/net/ipv4/ip_unprivileged_port_start
grep -hE '^(Uid|Gid|Groups|Cap(Inh|Prm|Eff|Amb)|NoNewPrivs|Seccomp|SigIgn)' /proc/{1,self}/status
cut -d: -f1 /proc/net/dev; getent hosts any.test
cut -d' ' -f5,6 /proc/self/mountinfo | grep -v '^/proc/' | sort -u
awk '$5 == "/proc/sys" { print substr($6, 1, 2) }' /proc/self/mountinfo
for file in /proc/1/{mem,environ,oom_score_adj,fd/0}; do (: >> $file) 2>/dev/null || echo closed; done
python3 -c 'import ctypes, os; print(ctypes.CDLL(None).unshare(0x10000000), os.ttyname(os.openpty()[1]))'"#;

/// A machine whose `bwrap` runs `before`, and notes the id of each of its processes.
fn noting_starts(machine: Machine, before: &str) -> Machine {
    let starts = machine.path("starts");
    machine
        .script("bin/bwrap", &format!("echo $$ >> {starts}\n{before}\nexec /usr/bin/bwrap \"$@\""));
    machine.set(&[("backend", "bubblewrap")])
}

fn starts(machine: &Machine) -> Vec<i32> {
    machine.read("starts").unwrap_or_default().lines().map(|it| it.parse().unwrap()).collect()
}

fn in_new_sandbox(session: &Session, command: &str) -> String {
    let arguments = json!({"command": command, "persistenceMode": "ephemeral"});
    session.call("execute_command", arguments).ok().to_owned()
}

#[test]
fn a_fork_is_confined_as_bubblewrap_would_confine_it() {
    for machine in [Machine::default(), Machine::of_plain_user()] {
        let machine = noting_starts(machine, "");
        let shown = machine.directory("shown");
        for flags in [&[][..], &["--project", "--mount", &shown]] {
            let confinement = |spares| {
                let before = starts(&machine).len();
                let host = Host::stdio(&machine, &[flags, &["--spares", spares]].concat());
                let session = Session::on(host);
                let seen = [(); 3].map(|()| in_new_sandbox(&session, CONFINEMENT));
                (seen, starts(&machine).len() - before)
            };
            let (direct, bubblewraps) = confinement("0");
            assert_eq!(bubblewraps, 3);
            assert_eq!(confinement("2"), (direct, 1), "{flags:?}");
        }
    }
}

#[test]
fn forks_share_no_namespace_terminal_or_file() {
    let machine = noting_starts(Machine::of_plain_user(), "");
    let first = Session::on(Host::stdio(&machine, &[]));
    let second = first.neighbour();
    let hold = "import os, socket; held = os.openpty(), socket.create_server(('127.0.0.1', 8000))
for place in '/tmp', '/dev/shm', '.': open(place + '/mark', 'x').close()
os.ttyname(held[0][1])";
    let namespaces = "readlink /proc/self/ns/{cgroup,ipc,mnt,net,pid,user,uts}";
    let [ones, others] = [&first, &second].map(|session| {
        assert_eq!(session.py(hold).value(), Some("'/dev/pts/0'"));
        assert_eq!(session.sh("ls -A /sandbridge/sources").ok(), "");
        session.sh(namespaces).ok().to_owned()
    });
    assert_eq!(ones.lines().zip(others.lines()).filter(|(one, other)| one != other).count(), 7);
    assert_eq!(starts(&machine).len(), 1);
}

#[test]
fn where_only_bubblewrap_may_make_namespaces_each_sandbox_has_its_own() {
    // As under Ubuntu's AppArmor profile, what bubblewrap starts has no use of this capability.
    let without = r#"for word; do shift; [ "$word" != CAP_SYS_ADMIN ] || word=CAP_SETUID; set -- "$@" "$word"; done"#;
    let machine = noting_starts(Machine::of_plain_user(), without);
    let session = Session::on(Host::stdio(&machine, &["--spares", "1"]));
    for _ in 0..3 {
        assert_eq!(in_new_sandbox(&session, "ls /sandbridge").trim(), "bin\nguest");
    }
    let is_alive = |id: i32| std::path::Path::new(&format!("/proc/{id}")).exists();
    eventually("the template has ended", || !is_alive(starts(&machine)[0]));
}

#[test]
fn a_new_session_sees_a_directory_that_has_been_replaced_and_an_old_one_lives_on() {
    let machine = noting_starts(Machine::of_plain_user(), "");
    let file = machine.write("shown/file", "old");
    let earlier = Session::on(Host::stdio(&machine, &["--mount", &machine.path("shown")]));
    earlier.py("kept = 1").ok();
    machine.outside("cd ..; mv shown aside; mkdir shown; printf new > shown/file").ok();
    assert_eq!(earlier.neighbour().sh(&format!("cat {file}")).ok(), "new");
    assert_eq!(earlier.py("kept").quiet().value(), Some("1"));
    assert_eq!(starts(&machine).len(), 2);
}

#[test]
fn a_session_goes_on_with_its_files_once_its_template_has_been_killed() {
    let machine = noting_starts(Machine::of_plain_user(), "");
    let session = Session::on(Host::stdio(&machine, &[]));
    session.sh("echo kept > file").ok();
    kill_process(Pid::from_raw(starts(&machine)[0]).unwrap(), Signal::KILL).unwrap();
    eventually("it has a new sandbox", || {
        session.sh("cat file; ls /sandbridge")["stdout"] == "kept\nbin\nguest\n"
    });
}

#[test]
fn a_disk_that_is_mounted_later_in_a_read_only_directory_cannot_be_written() {
    // The shim gets a table of mounts that passes changes on, as systemd's does.
    let script = r#"mount --make-rshared /; mkfifo in out
        setpriv --inh-caps=-all --ambient-caps=-all "$0" mcp --mount "${1%/*}" --spares $2 < in > out & exec 3> in 4< out
        try() {
            echo '{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "execute_command", "arguments":
                {"command": "cd \"'"$1"'\"; echo '$2' sees $(ls).; touch new", "sessionId": "'$2'"}}}' | tr -d '\n' >&3
            echo >&3; head -n 1 <&4
        }
        try "$1" earlier > /dev/null
        mount -t tmpfs disk "$1"; touch "$1/control"
        try "$1" earlier; try "$1" later; ls "$1"; exec 3>&-; wait"#;
    // Without spares there is no template, and each sandbox has a bubblewrap of its own.
    for spares in ["1", "0"] {
        let machine = Machine::of_plain_user().set(&[("backend", "bubblewrap")]);
        let place = machine.directory("shown here/disk");
        let mut command = machine.program("unshare");
        command.args(["-cm", "--keep-caps", "bash", "-ec", script]).arg(binary());
        command.args([&place, spares]);
        let finished = Finished::run(&mut command, "");
        let (answers, on_disk) = finished.ok().rsplit_once("}\n").unwrap();
        assert_eq!(on_disk, "control\n", "{answers}");
        assert_mentions(
            answers,
            &["earlier sees .", "later sees control.", "Read-only file system"],
        );
    }
}
