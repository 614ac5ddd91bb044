//! Which Python environment each tool acts on.

use serde_json::json;

use crate::{session, user};

const PACKAGES: &str = "ls .venv/lib/*/site-packages | grep -xE 'zero|one|two|three|four' | xargs";

#[test]
fn commands_change_the_projects_environment_and_libraries_do_not() {
    for make in
        ["python3 -m venv .venv; .venv/bin/pip install -q one", "uv venv -q; uv pip install -q one"]
    {
        let machine = user();
        machine.outside(make).ok();
        let session = session(&machine, &["--project"]);
        session.py("import one").ok();
        session.sh("pip install -q two && uv pip install -q three && pip uninstall -qy one").ok();
        session
            .call(
                "execute_python",
                json!({"code": "import two, three, four", "libraries": ["four"]}),
            )
            .ok();
        assert_eq!(machine.outside(PACKAGES).ok(), "three two\n");
    }
}

#[test]
fn an_environment_is_used_from_when_it_is_made() {
    let machine = user();
    let session = session(&machine, &["--project"]);
    session.sh("uv pip install -q zero && pip install -q one").ok();
    session.py("import zero, one").ok();
    assert_eq!(machine.outside("ls -A").ok(), "");
    session.sh("uv venv -q && uv pip install -q two").ok();
    session.sh("pip install -q three && python -c 'import two'").ok();
    session.py("import two, three").ok();
    assert_eq!(machine.outside(PACKAGES).ok(), "three two\n");
}

#[test]
fn an_editable_install_wins_over_the_machines_copy() {
    // What `pip install -e` leaves: a path for the `src` layout, and a finder for any other.
    let path = "echo $PWD/lib > $site/__editable__.pip.pth";
    let finder = r#"echo 'import __editable___finder' > $site/__editable__.pip.pth; cat > $site/__editable___finder.py <<END
import importlib.machinery, sys
class Finder:
    find_spec = lambda name, *_: name == "pip" and importlib.machinery.PathFinder.find_spec(name, ["$PWD/lib"]) or None
sys.meta_path.append(Finder)
END"#;
    for install in [path, finder] {
        let machine = user();
        machine.write("work/lib/pip/__init__.py", "");
        let session = session(&machine, &["--project"]);
        let check = "import pip; assert '/work/lib/' in pip.__file__";
        session.code("python", check).failed(&["AssertionError"]);
        session.py("1").ok();
        session
            .sh(&format!(
                "site=$(python -c 'import site; print(site.getsitepackages()[0])'); {install}"
            ))
            .ok();
        session.py(check).ok();
        session.code("python", check).ok();
    }
}

#[test]
fn a_container_leaves_the_machines_environment_alone() {
    let machine = user().set(&[("backend", "docker")]);
    machine.write(
        "work/pyproject.toml",
        "[project]\nname = 'app'\nversion = '1'\nrequires-python = '>=3.9'\n",
    );
    let state = "find .venv -type f | sort | xargs cksum";
    let before = machine.outside(&format!("uv sync -q; {state}"));
    let session = session(&machine, &["--project", "--allow-network"]);
    session
        .sh("uv run python -V && pip install -q one && uv pip install -q two")
        .noticed("hint", &[".venv", "bubblewrap"])
        .ok();
    session.py("import one, two").quiet().ok();
    assert_eq!(machine.outside(state).ok(), before.ok());
}
