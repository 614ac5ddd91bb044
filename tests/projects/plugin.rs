//! An agent's ordinary task, with exactly the flags that the plugin gives.

use sandbridge_tests::{NATIVE, plugin_flags};

use crate::{session, user};

#[test]
fn a_fault_is_found_and_mended_and_is_committed_only_with_allow_git() {
    for backend in [NATIVE.name(), "docker"] {
        let machine = user().set(&[("backend", backend)]);
        let manifest = r#"{"name": "app", "scripts": {"test": "node check.js"}, "dependencies": {"one": "*"}}"#;
        machine.write("work/package.json", manifest);
        machine.write("work/sum.js", "require('one');\nmodule.exports = (a, b) => a - b;\n");
        machine.write("work/check.js", "require('assert').equal(require('./sum')(2, 3), 5);\n");
        machine
            .outside(
                "echo node_modules > .gitignore; git init -q; git add -A; git commit -qm first",
            )
            .ok();

        let agent = session(&machine, &plugin_flags());
        agent.sh("npm install").quiet().ok();
        agent.sh("npm test").failed(&["-1 == 5"]);
        agent.edit("sum.js", "a - b", "a + b").quiet().ok();
        agent.sh("npm test").quiet().ok();
        assert_eq!(agent.sh("git diff --name-only").quiet().ok(), "sum.js\n");
        let commit = "git add -A && git commit -qm mended";
        agent.sh(commit).failed(&[]).noticed("blocked", &["--allow-git"]);
        assert_eq!(machine.outside("git log --format=%s").ok(), "first\n");

        session(&machine, &[plugin_flags(), vec!["--allow-git"]].concat()).sh(commit).quiet().ok();
        let afterwards = "npm test > /dev/null; git status --short; git log --format=%s";
        assert_eq!(machine.outside(afterwards).ok(), "mended\nfirst\n");
    }
}
