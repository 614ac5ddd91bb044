//! The package cache: what it saves, what it survives, and what it keeps apart.

use std::fs;
use std::path::PathBuf;

use rustix::process::Signal;
use sandbridge_tests::{
    Depot, Finished, Host, Machine, NATIVE, Package, Process, Session, assert_mentions, eventually,
    walk,
};
use serde_json::json;

const LANGUAGES: [&str; 2] = ["python", "javascript"];

fn depot() -> Depot {
    Depot::start(
        None,
        [Package::new("top", "1.0.0").needing("base"), Package::new("base", "1.0.0")],
    )
}

fn using(depot: &Depot, backend: &str) -> Machine {
    Machine::of_plain_user().with_own_cache().set(&[
        ("backend", backend),
        ("pip-index", &depot.pip()),
        ("npm-registry", &depot.npm()),
    ])
}

/// In a new shim, installs `name` and prints its version.
pub fn version_of(machine: &Machine, language: &str, name: &str) -> Finished {
    let code = match language {
        "python" => format!("import {name}; print({name}.VERSION, end='')"),
        _ => format!("process.stdout.write(require('{name}').VERSION)"),
    };
    machine.sandbridge(&["run", "-l", language, "--library", name, "-c", &code])
}

fn files(machine: &Machine) -> Vec<PathBuf> {
    walk(machine.path("cache")).into_iter().filter(|path| path.is_file()).collect()
}

fn size(machine: &Machine) -> u64 {
    files(machine).iter().map(|file| file.metadata().unwrap().len()).sum()
}

#[test]
fn a_later_shim_downloads_nothing_again_even_from_a_shell_or_with_the_registry_down() {
    for backend in [NATIVE.name(), "docker"] {
        let depot = depot();
        let machine = using(&depot, backend);
        let install_all = || {
            for language in LANGUAGES {
                assert_eq!(version_of(&machine, language, "top").ok(), "1.0.0");
            }
            machine
                .sh(&[], "pip install top && uv pip install --reinstall top && npm install top")
                .ok();
        };
        install_all();
        assert_eq!(["top-1.0.0-py3", "base-1.0.0.tgz"].map(|file| depot.asked_for(file)), [1, 1]);
        depot.go_down();
        install_all();
        version_of(&machine, "python", "other").failed(&["503"]);
        version_of(&machine.set(&[("no-cache", "1")]), "python", "top").failed(&["503"]);
    }
}

#[test]
fn a_layer_is_used_again_until_a_new_version_is_published() {
    let depot = depot();
    let machine = using(&depot, NATIVE.name());
    let look = "import base, os; print(base.VERSION, os.path.exists(base.__cached__), os.stat(base.__file__).st_mtime_ns)";
    let look = || {
        machine.sandbridge(&["run", "-l", "python", "--library", "top", "-c", look]).ok().to_owned()
    };
    let first = look();
    assert!(first.starts_with("1.0.0 True "), "{first}");
    assert_eq!(look(), first);
    assert_eq!(version_of(&machine, "javascript", "base").ok(), "1.0.0");
    depot.shelf.publish(Package::new("base", "2.0.0"));
    assert!(look().starts_with("2.0.0 True "));
    assert_eq!(version_of(&machine, "javascript", "base").ok(), "2.0.0");
}

#[test]
fn a_project_gets_its_libraries_from_layers_too() {
    let depot = depot();
    let machine = using(&depot, NATIVE.name()).set(&[("project", "true")]);
    for (count, language) in LANGUAGES.into_iter().enumerate() {
        assert_eq!(version_of(&machine, language, "top").ok(), "1.0.0");
        let layers = files(&machine).into_iter().filter(|file| file.ends_with("manifest.json"));
        assert_eq!(layers.count(), count + 1, "{language}");
    }
}

#[test]
fn a_file_that_is_replaced_under_its_old_name_is_not_served_stale() {
    let depot = depot();
    let machine = using(&depot, NATIVE.name());
    let in_shell = "pip install -q base && npm install --silent base && cat $VIRTUAL_ENV/lib/*/*/base/note $NODE_PATH/base/note";
    for note in ["old", "new"] {
        depot
            .shelf
            .publish(Package::new("base", "1.0.0").with("base/note", note).with("note", note));
        assert_eq!(machine.sh(&[], in_shell).ok(), note.repeat(2));
        for (language, code) in [
            ("python", "import base; print(open(base.__path__[0] + '/note').read(), end='')"),
            (
                "js",
                "process.stdout.write(require('fs').readFileSync(require.resolve('base/note')))",
            ),
        ] {
            assert_eq!(
                machine.sandbridge(&["run", "-l", language, "--library", "base", "-c", code]).ok(),
                note
            );
        }
    }
}

#[test]
fn what_a_token_has_fetched_is_not_served_to_a_shim_without_it() {
    let depot = Depot::start(Some("Bearer token"), [Package::new("private", "1.0.0")]);
    let without = using(&depot, NATIVE.name());
    let with_token = |address: String| address.replace("://", "://:token@");
    let with = without.clone().set(&[
        ("pip-index", &with_token(depot.pip())),
        ("npm-registry", &with_token(depot.npm())),
    ]);
    let tarball = "curl -fsS -o /dev/null ${npm_config_registry}private/-/private-1.0.0.tgz";
    // A registry that is down has the cache stand in for it.
    for is_down in [false, true] {
        for language in LANGUAGES {
            assert_eq!(version_of(&with, language, "private").ok(), "1.0.0");
            version_of(&without, language, "private").failed(&[if is_down {
                "503"
            } else {
                "401"
            }]);
        }
        with.sh(&[], tarball).ok();
        without.sh(&[], tarball).failed(&[]);
        depot.go_down();
    }
}

#[test]
fn without_uv_pip_installs_and_its_work_is_shared_too() {
    let depot = depot();
    let path = std::env::var_os("PATH").unwrap();
    let without_uv =
        std::env::split_paths(&path).filter(|directory| !directory.join("uv").exists());
    let machine =
        using(&depot, NATIVE.name()).env("PATH", std::env::join_paths(without_uv).unwrap());
    let look = "import top, os, importlib.metadata as it
print(it.distribution('base').read_text('INSTALLER').strip(), os.path.islink(top.__file__))";
    assert_eq!(
        machine.sandbridge(&["run", "-l", "python", "--library", "top", "-c", look]).ok(),
        "pip True\n"
    );
    assert_eq!(depot.asked_for("/uv"), 0);
}

#[test]
fn a_sandbox_sees_only_the_packages_that_it_asked_for() {
    for backend in [NATIVE.name(), "docker"] {
        let depot = Depot::start(None, ["mine", "theirs"].map(|name| Package::new(name, "1.0.0")));
        let machine = using(&depot, backend);
        let session = Session::on(Host::stdio(&machine, &[]));
        let other = session.neighbour();
        other.call("execute_python", json!({"code": "", "libraries": ["theirs"]})).ok();
        session.call("execute_python", json!({"code": "", "libraries": ["mine"]})).ok();
        let search = format!(
            "find /sandbox/python-layers '{}' '{}' $(realpath $VIRTUAL_ENV/lib/*/*/*/METADATA) -name '*.dist-info' 2>/dev/null | sed 's|.*/||'",
            machine.path("cache"),
            machine.path("tmp")
        );
        assert_eq!(session.sh(&search).ok(), "mine-1.0.0.dist-info\n");
        assert_eq!(other.sh(&search).ok(), "theirs-1.0.0.dist-info\n");
    }
}

#[test]
fn a_cache_that_code_could_see_is_not_used() {
    let depot = depot();
    let machine = using(&depot, NATIVE.name());
    for flag in ["workspace", "mount"] {
        let exposed = machine.clone().set(&[(flag, &machine.path("cache"))]);
        assert_eq!((version_of(&exposed, "python", "top").ok(), size(&machine)), ("1.0.0", 0));
    }
    version_of(&machine, "python", "top").ok();
    assert!(size(&machine) > 0);
}

#[test]
fn damage_to_the_cache_costs_only_a_download() {
    let depot = depot();
    let machine = using(&depot, NATIVE.name());
    let harms: [fn(&PathBuf); 3] = [
        |file| fs::write(file, "").unwrap(),
        |file| {
            fs::write(file, fs::read_to_string(file).unwrap_or_default().replace("1.0.0", "6.6.6"))
                .unwrap();
        },
        |file| fs::remove_file(file).unwrap(),
    ];
    for (round, harm) in harms.iter().chain(&harms[..1]).enumerate() {
        for language in LANGUAGES {
            assert_eq!(version_of(&machine, language, "top").ok(), "1.0.0");
        }
        assert_eq!(depot.asked_for("top-1.0.0.tgz"), round + 1);
        files(&machine)
            .iter()
            .filter(|file| round == 0 || !file.ends_with("manifest.json"))
            .for_each(harm);
    }
}

#[test]
fn a_cache_that_cannot_be_written_to_stops_no_install() {
    let depot = depot();
    let machine = using(&depot, NATIVE.name());
    let machine = machine.clone().set(&[("cache-dir", &machine.write("not-a-directory", ""))]);
    for language in LANGUAGES {
        assert_eq!(version_of(&machine, language, "top").ok(), "1.0.0");
    }
}

#[test]
fn shims_share_it_at_once_and_a_killed_one_leaves_nothing_that_counts() {
    let depot = depot();
    let machine = using(&depot, NATIVE.name());
    let mut doomed = Process::logged(&mut machine.command(&[
        "run",
        "-l",
        "python",
        "--library",
        "top",
        "-c",
        "__import__('time').sleep(60)",
    ]));
    eventually("a download has begun", || depot.asked_for(".whl") > 0);
    doomed.signal(Signal::KILL);
    doomed.wait();
    machine.write("cache/packages-v1/partial/abandoned/entry", "half");
    std::thread::scope(|scope| {
        for language in LANGUAGES.repeat(3) {
            scope.spawn(|| assert_eq!(version_of(&machine, language, "top").ok(), "1.0.0"));
        }
        machine.sandbridge(&["cache", "clean"]).ok();
    });
    assert_eq!(walk(machine.path("cache/packages-v1/partial")), Vec::<PathBuf>::new());
}

#[test]
fn what_was_used_longest_ago_goes_first() {
    let bulky = |name| Package::new(name, "1.0.0").with("bulk.txt", &"x".repeat(100_000));
    let depot = Depot::start(None, ["one", "two", "three"].map(bulky));
    let machine = using(&depot, NATIVE.name()).set(&[("max-cache-size", "250KB")]);
    for name in ["one", "two", "one", "three", "one", "two"] {
        machine.sh(&[], &format!("pip download {name}")).ok();
        assert!(size(&machine) <= 250_000);
    }
    assert_eq!(["one-1", "two-1", "three-1"].map(|file| depot.asked_for(file)), [1, 2, 1]);
}

#[test]
fn the_doctor_shows_its_size_and_cleaning_it_leaves_running_sandboxes_their_packages() {
    let depot = depot();
    let machine = using(&depot, NATIVE.name());
    let session = Session::on(Host::stdio(&machine, &[]));
    session.call("execute_python", json!({"code": "", "libraries": ["top"]})).ok();
    let cache_line = || {
        machine
            .sandbridge(&["doctor"])
            .ok()
            .lines()
            .find(|line| line.starts_with("cache"))
            .unwrap()
            .to_owned()
    };
    assert_mentions(&cache_line(), &["KiB of at most 10 GiB", &machine.path("cache")]);
    assert_mentions(machine.sandbridge(&["cache", "clean"]).ok(), &["Removed", "KiB"]);
    assert_eq!(files(&machine), Vec::<PathBuf>::new());
    assert_mentions(&cache_line(), &[" 0 B of"]);
    assert_eq!(session.py("import base; base.VERSION").value(), Some("'1.0.0'"));
}

#[test]
fn what_go_has_compiled_is_in_the_cache_and_counts_toward_its_limit() {
    let machine = using(&depot(), NATIVE.name());
    machine.sandbridge(&["run", "-l", "shell", "-c", "true"]).ok();
    let places = std::fs::read_dir(machine.path("cache/packages-v1/go")).unwrap();
    let [place] = &places.map(|it| it.unwrap().file_name()).collect::<Vec<_>>()[..] else {
        panic!("one Go")
    };
    let compiled = machine.write(
        &format!("cache/packages-v1/go/{}/00/compiled", place.display()),
        "x".repeat(300_000),
    );

    let depot = depot();
    let small = machine.set(&[("max-cache-size", "250KB"), ("pip-index", &depot.pip())]);
    assert_eq!(version_of(&small, "python", "top").ok(), "1.0.0");
    assert!(!PathBuf::from(compiled).exists());
}
