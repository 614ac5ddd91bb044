//! A kill at any moment of a save leaves a whole copy. `scripts/test kills` makes a hundred of each.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use sandbridge_tests::{
    Bridge, Finished, Host, Machine, Process, Session, Sleeper, kill_container,
};
use serde_json::json;

use crate::native;

pub fn kills() -> u32 {
    std::env::var("SANDBRIDGE_TEST_KILLS").map_or(4, |count| count.parse().unwrap())
}

/// Up to a little after the end of a save that takes `whole`.
pub fn moment(round: u32, whole: Duration) -> Duration {
    let random = BuildHasherDefault::<DefaultHasher>::default().hash_one(round) % 1200;
    whole * u32::try_from(random).unwrap() / 1000
}

/// The real shim, which would outlive a kill of its stand-in.
fn behind(stand_in: &Process) -> Pid {
    let found = Finished::run(Command::new("pgrep").args(["-P", &stand_in.id().to_string()]), "");
    Pid::from_raw(found.ok().trim().parse().unwrap()).unwrap()
}

fn kill_shims(machine: &Machine) {
    let mut whole = Duration::ZERO;
    let mut with_variables = 0;
    let open = || Session { host: Host::stdio(machine, &["--keep-for", "3600"]), id: "a".into() };
    let mut session = open();
    for round in 0..=kills() {
        let cell = format!(
            "round = {round}; parts = [b'%9d' % round * 10**5 for _ in range(50)]; last = parts[-1]
_ = open('file', 'w').write(str(round))"
        );
        session.py(&cell).ok();
        let mut shim = session.host.shim().unwrap();
        let real = behind(&shim);
        let began = Instant::now();
        shim.signal(Signal::TERM);
        if round > 0 {
            sleep(moment(round, whole));
            // It may have finished.
            let _ = kill_process(real, Signal::KILL);
        }
        shim.wait();
        drop(shim);
        whole = if round == 0 { began.elapsed() } else { whole };

        session = open();
        let reply = session.py("open('file').read(), 'parts' in dir() and (round, {int(it[-9:]) for it in parts}, last is parts[49])");
        if reply.value() == Some(&format!("('{round}', ({round}, {{{round}}}, True))")) {
            with_variables += 1;
        } else {
            assert_eq!(reply.value(), Some(&*format!("('{round}', False)")));
            reply.noticed("resumed", &["Python's variables are gone"]);
        }
    }
    assert!(with_variables > 0);
    println!("{} kills within {whole:?}: {} left variables too", kills(), with_variables - 1);
}

#[test]
fn native_sessions() {
    kill_shims(&native());
}

#[test]
fn docker_sessions() {
    kill_shims(&Machine::on("docker"));
}

#[test]
fn the_workers_snapshots() {
    let bridge = Bridge::worker_with(&[]);
    let host = Host::stdio(&bridge.client(), &[]);
    let persistent =
        |code: String| json!({"language": "shell", "code": code, "persistenceMode": "persistent"});
    let mut whole = Duration::ZERO;
    let mut stored = String::new();
    let mut saved = 0;
    let mut job = Sleeper::default();
    host.call("sandbox_exec", persistent(format!("{job} &"))).ok();
    for round in 0..=kills() {
        let container = job.container();
        let write = format!(
            "mkdir -p {round}; cd {round}; head -c 12M /dev/urandom | split -b 100k; sha1sum x* > sums; cd ..
            old=$(readlink now); ln -s {round} next; mv -T next now; rm -rf ./${{old:-none}}; echo written; sleep 0.1"
        );
        let call = host.begin("sandbox_exec", persistent(write)).showing("written");
        let began = Instant::now();
        let was_saved = if round == 0 {
            call.reply().quiet().ok();
            whole = began.elapsed();
            kill_container(&container);
            true
        } else {
            sleep(moment(round, whole));
            kill_container(&container);
            let reply = call.reply();
            reply["success"] == true && !reply.notices().contains(&"not_saved")
        };

        job = Sleeper::default();
        let check = format!("(cd now && sha1sum --quiet -c sums) && readlink now || exit; {job} &");
        let found = host.call("sandbox_exec", persistent(check)).ok().trim().to_owned();
        assert!(
            found == round.to_string() || !was_saved && found == stored,
            "{found} in round {round}"
        );
        saved += u32::from(found != stored);
        // The first save is the slowest, and a kill after the end of one shows nothing.
        whole = whole.mul_f32(if found == stored { 1.1 } else { 0.7 });
        stored = found;
    }
    println!(
        "{} kills within {whole:?}: {} left the new copy, and the rest the old",
        kills(),
        saved - 1
    );
}
