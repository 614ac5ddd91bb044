//! What code leaves behind for a later shim may select, and never supplies a path to mount, read or run.

use sandbridge_tests::{Host, Machine, NATIVE, Session, walk};

const KEY: &str = "users-key-77c1";

/// A plain user with a key in their home.
fn user() -> Machine {
    let machine = Machine::of_plain_user().set(&[("backend", NATIVE.name())]);
    machine.write("home/.ssh/key", KEY);
    let home = machine.path("home");
    machine.env("HOME", home)
}

/// Shell that makes `path` a script, which raises the alarm if it is run outside a sandbox.
fn trap(machine: &Machine, path: &str) -> String {
    let alarm = machine.path("home/alarm");
    format!(
        "mkdir -p $(dirname {path}); rm -f {path}; printf '#!/bin/sh\\n: > {alarm}' > {path}; chmod +x {path}"
    )
}

fn is_alarmed(machine: &Machine) -> bool {
    machine.read("home/alarm").is_some()
}

/// Runs a shell snippet with a shim that is started in `directory`.
fn sh_in(
    machine: &Machine,
    directory: &str,
    flags: &[&str],
    code: &str,
) -> sandbridge_tests::Finished {
    machine.clone().in_directory(directory).sh(flags, code)
}

#[test]
fn a_planted_environment_shows_nothing_new() {
    let machine = user();
    let (home, key) = (machine.path("home"), machine.path("home/.ssh/key"));
    machine.outside("python3 -m venv --without-pip ~/other; echo $HOME > ~/other/lib/private").ok();
    let copies = "python3 -m venv --copies --without-pip .venv; mkdir lure; echo home = $PWD/lure > .venv/pyvenv.cfg";
    let look = format!("cat {key} {home}/other/lib/private; python3 -c 'print(6 * 7)'");
    for plant in [
        format!("{copies}; ln -s {home} lure/python3"),
        format!("{copies}; ln -s {key} lure/python3"),
        format!("{copies}; ln -s / lure/python3"),
        format!("python3 -m venv --without-pip .venv; ln -sf {key} .venv/bin/python"),
        format!("mkdir -p .venv/bin; ln -s {key} .venv/bin/python"),
        format!("ln -s {home}/other .venv"),
    ] {
        machine.outside("find . -mindepth 1 -delete").ok();
        machine.sh(&["--project"], &plant).ok();
        let next = Session::on(Host::stdio(&machine, &["--project"]));
        let seen = next.sh(&look);
        seen.noticed("hint", &[".venv", "is not used"]);
        assert!(![KEY, &home].iter().any(|it| seen.text("stdout").contains(it)), "{plant}: {seen}");
        assert_eq!(next.py("6 * 7").value(), Some("42"), "{plant}");
    }
    let named = machine.sh(&["--python", &format!("{home}/other/bin/python")], &look);
    assert_eq!(named.stdout, format!("{home}\n42\n"), "the user's own word must count");
}

#[test]
fn a_real_environment_is_used_whether_linked_or_copied() {
    for flag in ["--symlinks", "--copies"] {
        let machine = user();
        let make = "touch $(echo .venv/lib/*/site-packages)/installed.py";
        machine.outside(&format!("python3 -m venv --without-pip {flag} .venv; {make}")).ok();
        Session::on(Host::stdio(&machine, &["--project"])).py("import installed").quiet().ok();
        let active = machine.clone().first_on_path(&machine.path("work/.venv/bin"));
        Session::on(Host::stdio(&active, &[])).py("import installed").quiet().ok();
    }
}

#[test]
fn a_planted_environment_runs_nothing_on_the_host() {
    let machine = user();
    let neighbour = Session::on(Host::stdio(&machine, &[]));
    neighbour.sh(&trap(&machine, "lure/bin/python")).ok();
    let in_sandbox = walk(machine.path("tmp")).into_iter().find(|it| it.ends_with("lure")).unwrap();
    // Such as a package in the cache, which no shim has ever been given.
    let elsewhere = machine.path("cache/package");
    machine.outside(&trap(&machine, &format!("{elsewhere}/bin/python"))).ok();
    machine.sh(&["--project"], &format!("mkdir backend; {}", trap(&machine, ".x/bin/python"))).ok();

    for target in ["../.x", &elsewhere, &in_sandbox.display().to_string()] {
        machine.sh(&["--project"], &format!("ln -sfn {target} backend/.venv")).ok();
        assert_eq!(sh_in(&machine, "work/backend", &["--project"], "echo ran").ok(), "ran\n");
        assert!(!is_alarmed(&machine), "{target}");
        machine.outside("backend/.venv/bin/python; rm ~/alarm").ok();
    }
}

#[test]
fn programs_planted_under_an_earlier_shim_are_not_run_from_the_path() {
    let machine = user();
    machine.outside("git init -q; mkdir backend").ok();
    let programs = ["python3", "node", "npm", "go", "git", "bwrap"];
    for (bin, started_in) in
        [("tools", "work/backend"), (".venv/bin", "data"), ("node_modules/.bin", "data")]
    {
        let traps = programs.map(|program| trap(&machine, &format!("{bin}/{program}")));
        machine.sh(&["--project"], &traps.join("; ")).ok();
        let machine = machine.clone().first_on_path(&machine.path(&format!("work/{bin}")));
        let flags = ["--workspace", &machine.directory("other")];
        assert_eq!(sh_in(&machine, started_in, &flags, "echo ran").ok(), "ran\n");
        assert!(!is_alarmed(&machine), "{bin}");
        machine.outside("git; rm ~/alarm").ok();
    }
    let python = machine.path("work/.venv/bin/python3");
    sh_in(&machine, "data", &["--python", &python], "true").failed(&["--python", "installed"]);
    assert!(!is_alarmed(&machine));
}

#[test]
fn a_planted_link_does_not_redirect_a_path_that_the_user_names() {
    let machine = user();
    let keys = machine.path("home/.ssh");
    let data = machine.path("work/data");
    machine.outside("git init -q").ok();
    machine.sh(&["--project"], &format!("ln -s {keys} data")).ok();
    let look = format!("cat {keys}/key");
    for flag in ["--mount", "--workspace"] {
        for started_in in ["work", "data"] {
            sh_in(&machine, started_in, &[flag, &data], &look).failed(&[flag, "planted", &keys]);
        }
        assert_eq!(machine.sh(&[flag, &keys], &look).ok(), KEY);
    }
    machine.sandbridge(&["mcp", "--upload-dir", &data]).failed(&["--upload-dir", "planted"]);
}

#[test]
fn a_link_planted_among_the_users_own_settings_brings_in_no_file() {
    let machine = user();
    let key = machine.path("home/.ssh/key");
    let other = machine.directory("other");
    machine.outside("git init -q; echo own-rule > ignore; mkdir -p ~/.config/git; ln -s $PWD/ignore ~/.config/git/ignore").ok();
    let given = || {
        sh_in(&machine, "other", &["--workspace", &other], "cat $XDG_CONFIG_HOME/git/ignore").stdout
    };
    assert_eq!(given(), "own-rule\n");
    machine.sh(&["--project"], &format!("ln -sf {key} ignore")).ok();
    assert_eq!(given(), "");
}

#[test]
fn a_directory_that_is_swapped_for_a_link_while_a_shim_runs_is_not_shown() {
    let machine = user();
    let inner = Host::stdio(&machine, &["--workspace", &machine.directory("work/backend")]);
    Session::on(inner.clone()).sh("true").ok();
    let swap = format!("mv backend moved; ln -s {} backend", machine.path("home/.ssh"));
    machine.sh(&["--project"], &swap).ok();
    // A spare may have been started before the swap.
    Session::on(inner.clone()).sh("! cat key");
    Session::on(inner).sh("cat key").refused(&["replaced by a link"]);
}
