//! A project's ordinary commands leave the same bytes behind, inside the sandbox and outside.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;

use sandbridge_tests::{Machine, Registries, plugin_flags, walk};
use serde_json::json;

use crate::installed::rustacean;
use crate::{furnished, session, user};

/// Shell, in the project's directory.
struct Project {
    /// Makes the project, outside.
    files: &'static str,
    /// Installs it, tests it, and adds a dependency.
    work: &'static str,
    /// Must pass outside, on what `work` has left.
    afterwards: &'static str,
}

const PIP: Project = Project {
    files: "echo one > requirements.txt; echo 'import one' > app.py; echo 'import app' > check.py; printf '.venv\n__pycache__\n' > .gitignore",
    work: "python3 -m venv .venv; . .venv/bin/activate; pip install -r requirements.txt; python check.py
        python -m pip install two; pip freeze > requirements.txt",
    afterwards: ".venv/bin/pip uninstall -y two; .venv/bin/python check.py",
};
const UV: Project = Project {
    files: r#"printf '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.9"\ndependencies = ["one"]\n' > pyproject.toml; uv lock"#,
    work: "uv sync --locked; uv run python -c 'import one'; uv add two",
    afterwards: "uv sync --locked --check; .venv/bin/python -c 'import one, two'",
};
const POETRY: Project = Project {
    files: r#"printf '[project]\nname = "app"\nrequires-python = ">=3.9"\ndependencies = ["one"]\n[tool.poetry]\npackage-mode = false\n' > pyproject.toml
        poetry source add team $REGISTRY/pip/simple/; echo .venv > .gitignore"#,
    work: "poetry install; poetry run python -c 'import one'; poetry add two",
    afterwards: "poetry check --lock; poetry run python -c 'import one, two'",
};
const NPM: Project = Project {
    files: r#"echo '{"name": "app", "scripts": {"test": "node -r one -e 0"}}' > package.json; npm install --package-lock-only one
        echo node_modules > .gitignore"#,
    work: "npm install; git diff --exit-code; npm test; npm install two",
    afterwards: "npm ci; node -r two -e 0; grep -c $REGISTRY package-lock.json | grep -x 2",
};
const PNPM: Project = Project {
    files: r#"echo '{"name": "app", "scripts": {"test": "node -r one -e 0"}}' > package.json; pnpm add one; echo node_modules > .gitignore"#,
    work: "pnpm install --frozen-lockfile; pnpm test; pnpm add two",
    afterwards: "pnpm add three; node -r two -e 0",
};
const YARN: Project = Project {
    files: r#"echo '{"name": "app", "scripts": {"test": "node -r one -e 0"}}' > package.json; yarn add one; rm -r node_modules
        echo node_modules > .gitignore"#,
    work: "yarn install --frozen-lockfile; yarn test; yarn add two",
    afterwards: "yarn check --integrity; grep -c $REGISTRY yarn.lock | grep -x 2",
};
const CARGO: Project = Project {
    files: "cargo init -q --name app; cargo add -q one; cargo generate-lockfile -q; echo 'fn main() { print!(\"{}\", one::NAME) }' > src/main.rs",
    work: "cargo run --locked > printed; cargo add two; cargo test; rm -r target",
    afterwards: "cargo build --locked",
};
const GO: Project = Project {
    files: r#"printf 'module app\n\ngo 1.21\n\nrequire example.test/one v1.0.0\n' > go.mod
        printf 'package app\n\nimport "example.test/one"\n\nconst Name = one.NAME\n' > app.go"#,
    work: "go mod tidy; go test ./...; go get example.test/two; go env CGO_ENABLED > cgo",
    afterwards: "go build ./...",
};
const MAKE: Project = Project {
    files: r"echo 'int main(void) { return 0; }' > app.c; printf 'CFLAGS = -g\ncheck: app\n\t./app\n' > Makefile",
    work: "make check; date +%Z > zone",
    afterwards: "make -q app",
};
const PLAIN: Project = Project {
    files: "echo one > file",
    work: "echo two >> file; git stash; git stash pop; git init -q /dev/shm/$$.git --bare; git -C /dev/shm/$$.git symbolic-ref HEAD > branch
        rm -r /dev/shm/$$.git; touch file.swp",
    afterwards: "git fsck",
};
const WORKTREE: Project = Project {
    files: "git init -q ../other; git -C ../other commit -q --allow-empty -m other; git -C ../other worktree add -q ../work; echo one > file",
    afterwards: "git -C ../other log work | grep -q inside-or-out",
    ..PLAIN
};
const SUBMODULE: Project = Project {
    files: "git init -q ../other; git -C ../other commit -q --allow-empty -m other; cd ..; git init -q
        rmdir work; git -c protocol.file.allow=always submodule -q add ./other work; cd work; echo one > file",
    ..PLAIN
};
const WITH_SUBMODULE: Project = Project {
    files: "git init -q ../other; git -C ../other commit -q --allow-empty -m other; git init -q
        git -c protocol.file.allow=always submodule -q add ../other library",
    work: "echo one > library/file; git -C library add -A; git -C library commit -qm inner",
    afterwards: "git submodule status | grep -v '^[-+]'",
};

/// Lines that hold a time, and venv's note of how it was started, which nothing reads.
const UNCOMPARED: [&str; 3] = ["prunedAt", "uv_cache.json", " -m venv /"];

macro_rules! same_inside {
    ($($name:ident: $project:ident, $flags:expr, $($machine:ident)+;)+) => {$(
        mod $name {
            #[allow(unused_imports, reason = "some have flags of their own")]
            use super::plugin_flags;
            $(#[test] fn $machine() { super::compare(&super::$machine(), &super::$project, &$flags) })+
        }
    )+};
}

same_inside! {
    pip: PIP, plugin_flags(), plain_user own_user docker;
    pip_in_workspace: PIP, ["--workspace", "."], plain_user;
    uv: UV, plugin_flags(), plain_user own_user;
    poetry: POETRY, plugin_flags(), plain_user own_user;
    npm: NPM, plugin_flags(), plain_user own_user docker;
    npm_online: NPM, ["--project", "--allow-network"], plain_user docker;
    pnpm: PNPM, plugin_flags(), plain_user own_user;
    yarn: YARN, plugin_flags(), plain_user own_user;
    cargo: CARGO, plugin_flags(), rust_user;
    go: GO, plugin_flags(), plain_user own_user;
    make: MAKE, plugin_flags(), plain_user own_user;
    git: PLAIN, plugin_flags(), plain_user own_user docker;
    git_worktree: WORKTREE, plugin_flags(), plain_user own_user docker;
    git_submodule: SUBMODULE, plugin_flags(), plain_user own_user docker;
    git_with_submodule: WITH_SUBMODULE, ["--workspace", "."], plain_user own_user docker;
}

fn plain_user() -> (Machine, bool) {
    (user(), true)
}

/// In CI that is root.
fn own_user() -> (Machine, bool) {
    (furnished(Machine::default()), true)
}

fn rust_user() -> (Machine, bool) {
    (rustacean(user()), true)
}

fn docker() -> (Machine, bool) {
    (user().set(&[("backend", "docker")]), false)
}

/// A container has its own Python, so it makes another `.venv` than the machine's does.
fn compare((machine, has_same_python): &(Machine, bool), project: &Project, flags: &[&str]) {
    let machine = machine.clone().env("REGISTRY", Registries::public().uri());
    let commit =
        "[ -e .git ] || git init -q; git add -A; git commit -q --allow-empty -m inside-or-out";
    let begin = || {
        machine.outside("cd ..; rm -rf work other .git .gitmodules; mkdir work").ok();
        machine.outside(&format!("{}\n{commit}", project.files)).ok();
    };
    let left_behind = || {
        let mut tree = tree(&machine);
        tree.retain(|path, _| {
            *has_same_python || !path.starts_with(".venv") && !path.starts_with("__pycache__")
        });
        let history =
            machine.outside("git log --format=raw; git status --porcelain --branch --ignored");
        tree.insert("the history".to_owned(), history.ok().to_owned());
        tree
    };
    let work = format!("set -e\n{}\n{commit}", project.work);
    begin();
    machine.outside(&work).ok();
    let outside = left_behind();
    begin();
    let reply = session(&machine, &[flags, &["--allow-git"]].concat())
        .call("execute_command", json!({"command": work, "timeout": 300}));
    reply.ok();
    let inside = left_behind();

    let paths: BTreeSet<_> = outside.keys().chain(inside.keys()).collect();
    let difference = |path: &String| {
        let [outside, inside] =
            [&outside, &inside].map(|tree| tree.get(path).map_or("", String::as_str).split('\n'));
        let mut pairs = outside.chain(["the end"]).zip(inside.chain(["the end"]));
        pairs.find(|(one, other)| one != other).map(|pair| format!("{path}: {pair:?}"))
    };
    let differences: Vec<_> = paths.into_iter().filter_map(difference).collect();
    assert!(differences.is_empty(), "outside, and inside:\n{}", differences.join("\n"));
    if *has_same_python || !inside.contains_key("requirements.txt") {
        machine.outside(project.afterwards).ok();
    }
}

/// Each path with its mode and content, less what differs between two runs outside.
fn tree(machine: &Machine) -> BTreeMap<String, String> {
    let root = machine.path("work");
    let describe = |path: std::path::PathBuf| {
        let name = path.strip_prefix(&root).unwrap().display().to_string();
        let has_times = name.contains("__pycache__")
            || name.contains("pnpm-workspace-state")
            || name.ends_with("uv_cache.json");
        let bytes = std::fs::read(&path)
            .ok()
            .filter(|_| !has_times && !path.is_symlink())
            .unwrap_or_default();
        let text = String::from_utf8(bytes)
            .unwrap_or_else(|error| error.as_bytes().escape_ascii().to_string());
        let is_kept = |line: &&str| !UNCOMPARED.iter().any(|word| line.contains(word));
        let mut lines: Vec<_> = text.split('\n').filter(is_kept).collect();
        // virtualenv lists pip's files in the order of a hash set.
        if name.ends_with("RECORD") {
            lines.sort_unstable();
        }
        let mode = path.symlink_metadata().unwrap().mode();
        (name, format!("{mode:o} {:?} {}", path.read_link().ok(), lines.join("\n")))
    };
    walk(&root)
        .into_iter()
        .filter(|path| path.iter().all(|step| step != ".git"))
        .map(describe)
        .collect()
}
