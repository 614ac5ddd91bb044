//! The programs that a plain user has installed run under bubblewrap, and bring no secret with them.

use sandbridge_tests::{Finished, Machine, binary, plugin_flags, size_of_picture};
use serde_json::json;

use crate::{SECRET, session};

fn user() -> Machine {
    Machine::of_plain_user().set(&[("backend", "bubblewrap")])
}

#[test]
fn the_systems_programs_run_with_no_workspace() {
    let session = session(&user(), &["--wait", "45"]);
    let program = "class G { public static void main(String[] a) { System.out.println(java.util.UUID.randomUUID().version()); } }";
    session.write("G.java", program).ok();
    assert_eq!(session.sh("java G.java").ok(), "4\n");
    session.sh("mvn -v && lscpu && . /etc/os-release").ok();

    session.write("index.html", "<body style='background: teal'>").ok();
    session.launch("python3 -m http.server 8000");
    let shoot = "until curl -so /dev/null localhost:8000; do sleep 0.1; done
        chromium --headless --screenshot=page.png --window-size=400,300 http://localhost:8000";
    session.sh(shoot).failed(&[]).noticed("hint", &["--no-sandbox"]);
    session.sh(&format!("{shoot} --no-sandbox")).ok();
    let picture = &session.read("page.png").images[0].1;
    assert_eq!(size_of_picture(picture), (400, 300));
    assert_eq!(image::load_from_memory(picture).unwrap().to_rgb8()[(9, 9)].0, [0, 128, 128]);
}

#[test]
fn a_file_in_etc_is_shown_only_as_its_package_shipped_it() {
    const SHIPPED: &str = "/etc/maven/settings.xml";
    let read = |backend: &str, is_edited: bool| {
        let machine = user().with_own_cache();
        let edited = machine.write("settings.xml", SECRET);
        let mut outer = machine.program("bwrap");
        outer.args(["--dev-bind", "/", "/"]);
        outer.args(["--ro-bind", &edited, SHIPPED].into_iter().filter(|_| is_edited));
        let code = format!("cat {SHIPPED}");
        Finished::run(
            outer.arg(binary()).args(["run", "--backend", backend, "-l", "shell", "-c", &code]),
            "",
        )
    };
    assert!(read("bubblewrap", false).ok().contains("<settings"));
    assert_eq!(read("host", true).ok(), SECRET);
    read("bubblewrap", true).exited(1, &["No such file"]);

    let machine = user();
    for path in ["/etc/hostname", "/etc/machine-id", "/sys/class/net", "/sys/block"] {
        let test = format!("test -e {path}");
        machine.sh(&[], &test).exited(1, &[]);
    }
    machine.sh(&["--backend", "host"], "test -e /sys/class/net").ok();
}

/// A user with a rustup of their own, whose one toolchain is that of the tests, and a token for cargo.
pub fn rustacean(machine: Machine) -> Machine {
    let home = machine.directory("home");
    machine.write("home/.cargo/credentials.toml", format!("[registry]\ntoken = '{SECRET}'"));
    machine.write("home/.rustup/settings.toml", "version = '12'\ndefault_toolchain = 'own'");
    let bin = machine.directory("home/.cargo/bin");
    let install = r#"cd "$0"; mkdir -p .rustup/toolchains/own; cp "$(command -v rustup)" .cargo/bin
        for name in cargo rustc rustdoc; do ln -s rustup .cargo/bin/$name; done
        for part in "$(rustc --print sysroot)"/{bin,lib}; do cp -al "$part" .rustup/toolchains/own || cp -a "$part" .rustup/toolchains/own; done"#;
    Finished::run(std::process::Command::new("bash").args(["-ec", install, &home]), "").ok();
    machine.first_on_path(&bin)
}

#[test]
fn a_projects_rust_works_and_no_token_comes_in() {
    let machine = rustacean(user());
    machine.outside("cargo init --quiet --lib --vcs none --name adder .; cargo test --quiet").ok();
    let session = session(&machine, &plugin_flags());
    let tested = session.sh("cargo test");
    assert!(
        tested.ok().contains("1 passed") && !tested.text("stderr").contains("Compiling"),
        "{tested}"
    );
    session.edit("src/lib.rs", "left + right", "left * right + 1").ok();
    session.sh("cargo test").failed(&[]);

    let search = format!("grep -rqs {SECRET} {} $CARGO_HOME/", machine.path("home/.cargo"));
    session.sh(&search).failed(&[]);
    machine.outside(&format!("CARGO_HOME=~/.cargo; {search}")).ok();
}

#[test]
fn data_libraries_run_on_64_cores_and_a_fork_bomb_is_still_stopped() {
    let machine = user();
    let library = machine.directory("cores") + "/cores.so";
    machine.write("cores/cores.c", include_str!("cores.c"));
    machine.outside(&format!("cc -shared -fPIC -o {library} ../cores/cores.c")).ok();
    let flags = ["--wait", "240", "--mount", &machine.path("cores"), "--env", "LD_PRELOAD"];
    let session = session(&machine.clone().env("LD_PRELOAD", library), &flags);
    let code = "import os, duckdb, numpy, polars, scipy.linalg
scipy.linalg.inv(numpy.eye(500) @ numpy.eye(500))
frame = polars.DataFrame({'a': numpy.arange(100_000) % 7}).group_by('a').len()
frame.write_parquet('a.parquet'); polars.scan_parquet('a.parquet').collect()
duckdb.sql('select sum(len) from \"a.parquet\"').fetchall()
print(os.cpu_count(), len(os.listdir('/proc/self/task')) > 256)";
    let libraries = ["numpy", "scipy", "polars", "duckdb"];
    let script = json!({"language": "python", "code": code, "libraries": libraries});
    assert_eq!(session.call("execute_code", script).ok(), "64 True\n");
    assert_eq!(session.py(code).ok(), "64 True\n");

    session
        .sh("bomb() { bomb & bomb & wait; }; bomb")
        .failed(&[])
        .noticed("limit", &["max-processes"]);
    session.assert_alive();
}
