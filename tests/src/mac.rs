//! A Linux machine in the shape of a Mac, on which a debug build runs its Seatbelt backend.

use std::fs;

use crate::{Machine, plugin_flags};

const HOME: &str = "mac/Users/two words";
/// What a command that was run in the wrong directory leaves in a home. Tools look for each above their own directory.
const STRAY_FILES: [(&str, &str); 5] = [
    ("package.json", r#"{"type": "module"}"#),
    ("pyproject.toml", "[project]\nname = 'stray'\nversion = '1'\n"),
    ("setup.cfg", "[tool:pytest]\naddopts = --no-such-flag\n"),
    (".python-version", "2.7\n"),
    ("go.work", "go 1.21\n"),
];

impl Machine {
    /// A plain user's Mac, with an untidy home whose path has a space, and the settings that `install` writes.
    pub fn like_a_mac() -> Self {
        let machine = Self::of_plain_user();
        for (name, text) in STRAY_FILES {
            machine.write(&format!("{HOME}/{name}"), text);
        }
        machine.directory("mac/Users/Shared");
        let test = std::env::current_exe().expect("the test's own path");
        let stand_in = test.ancestors().nth(2).expect("a target directory").join("sandbox-exec");
        let place = machine.directory("mac/usr/bin") + "/sandbox-exec";
        // A copy would be open for writing while other tests start processes, and then could not be run.
        fs::hard_link(&stand_in, &place)
            .or_else(|_| std::os::unix::fs::symlink(&stand_in, &place))
            .expect("a stand-in for sandbox-exec");
        let flags = plugin_flags();
        let value =
            |flag| flags.iter().skip_while(|it| **it != flag).nth(1).copied().expect("its value");
        let (root, home) = (machine.path("mac"), machine.path(HOME));
        machine
            .env("SANDBRIDGE_TEST_MAC", root)
            .env("HOME", home)
            .without("XDG_DATA_HOME")
            .set(&[("wait", value("--wait")), ("keep-for", value("--keep-for"))])
    }
}
