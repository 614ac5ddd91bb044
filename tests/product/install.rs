//! `sandbridge install`, in a made-up home.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use sandbridge_tests::{Host, Machine, assert_mentions, binary, walk};
use serde_json::{Value, json};

const APPLICATIONS: &str =
    if cfg!(target_os = "macos") { "Library/Application Support" } else { ".config" };
/// A backend that cannot start on this system.
const FOREIGN: &str = if cfg!(target_os = "macos") { "bubblewrap" } else { "seatbelt" };
const CURSOR: &str = "home/.cursor/mcp.json";

fn machine() -> Machine {
    let machine = Machine::of_plain_user();
    let home = machine.directory("home");
    machine.env("HOME", home)
}

fn arguments(machine: &Machine) -> Vec<String> {
    let settings: Value = serde_json::from_str(&machine.read(CURSOR).unwrap()).unwrap();
    serde_json::from_value(settings["mcpServers"]["sandbridge"]["args"].clone()).unwrap()
}

#[test]
fn each_hosts_file_gains_only_our_entry_and_loses_it_again() {
    let json = |section| {
        format!(
            "\u{feff}// mine\r\n{{\r\n\t\"{section}\": {{ \"a\": {{ \"env\": {{ \"KEY\": \"theirs\" }} }}, }},\r\n\t\"n\": 1.0e3 /* é */\r\n}}"
        )
    };
    for (host, file, text) in [
        ("claude-code", ".claude.json".to_owned(), r#"{"cut": "\ud83d"}"#.to_owned()),
        (
            "claude-desktop",
            format!("{APPLICATIONS}/Claude/claude_desktop_config.json"),
            String::new(),
        ),
        (
            "codex",
            ".codex/config.toml".to_owned(),
            "# mine\r\nmodel = 'a'\r\n[mcp_servers.a]\r\ncommand = 'theirs'".to_owned(),
        ),
        ("cursor", ".cursor/mcp.json".to_owned(), json("mcpServers")),
        ("vscode", format!("{APPLICATIONS}/Code/User/mcp.json"), json("servers")),
        ("gemini", ".gemini/settings.json".to_owned(), json("other")),
        ("opencode", ".config/opencode/opencode.jsonc".to_owned(), json("mcp")),
    ] {
        let machine = machine().set(&[("token", "private")]);
        let file = format!("home/{file}");
        assert_eq!(machine.sandbridge(&["install"]).ok(), "");
        machine.write(&file, &text);
        assert_mentions(
            machine.sandbridge(&["install", host, "--dry-run"]).ok(),
            &["would be given", "--keep-for"],
        );
        assert!(
            machine.sandbridge(&["install"]).ok().starts_with(&format!("{host}\tnot installed"))
        );

        machine.sandbridge(&["install", host]).ok();
        let changed = machine.read(&file).unwrap();
        let mut rest = changed.chars();
        let mut visible = text.split_whitespace().flat_map(str::chars);
        assert!(visible.all(|kept| rest.any(|found| found == kept)), "{changed}");
        assert!(
            changed.contains(binary().canonicalize().unwrap().to_str().unwrap())
                && !changed.contains("private")
        );
        assert!(!text.contains('\r') || !changed.replace("\r\n", "").contains('\n'), "{changed:?}");
        assert_eq!(machine.read(&format!("{file}.sandbridge-backup")).unwrap(), text);
        assert!(machine.sandbridge(&["install"]).ok().starts_with(&format!("{host}\tinstalled")));
        assert_mentions(machine.sandbridge(&["install", host]).ok(), &["already"]);

        machine.sandbridge(&["install", host, "--no-cache"]).ok();
        machine
            .sandbridge(&["install", host, "--wait", "20"])
            .exited(0, &["earlier entry had --no-cache"]);
        machine.sandbridge(&["install", host, "--remove"]).ok();
        assert_eq!(machine.read(&file).unwrap(), text);
    }
}

#[test]
fn what_is_written_serves_lean_tools_and_is_the_plugins_too() {
    let machine = machine();
    machine.sandbridge(&["install", "cursor", "--project"]).ok();
    let mut ours = arguments(&machine);
    let host = Host::stdio(&machine, &ours[1..].iter().map(String::as_str).collect::<Vec<_>>());
    assert_eq!(host.call("execute_python", json!({"code": "6 * 7"})).text("value"), "42");
    assert!(
        host.tools()
            .iter()
            .all(|tool| tool["name"] != "sandbox_exec" && tool["name"] != "execute_code")
    );

    let plugin: Value = serde_json::from_str(include_str!("../../plugin/.mcp.json")).unwrap();
    ours[1..].rotate_right(1);
    assert_eq!(plugin["mcpServers"]["sandbridge"]["args"], json!(ours));
    machine.sandbridge(&["install", "cursor", "--remove"]).ok();
    assert_eq!(machine.read(CURSOR), None);
}

#[test]
fn a_linked_file_stays_linked_and_keeps_its_mode_and_later_edits() {
    let machine = machine();
    let real =
        machine.write("home/dotfiles/mcp.json", "{\n  \"mcpServers\": {\n    \"a\": {}\n  }\n}\n");
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&real, format!("{}/mcp.json", machine.directory("home/.cursor"))).unwrap();
    let token = machine.write("work/token", "private");
    machine
        .sandbridge(&[
            "install",
            "cursor",
            "--bridge-url",
            "https://bridge.test",
            "--token-file",
            "token",
        ])
        .ok();
    assert!(arguments(&machine).contains(&token));
    fs::write(&real, machine.read(CURSOR).unwrap().replace("\"a\"", "\"b\"")).unwrap();
    machine.sandbridge(&["install", "cursor", "--remove"]).ok();
    assert_eq!(
        fs::read_to_string(&real).unwrap(),
        "{\n  \"mcpServers\": {\n    \"b\": {}\n  }\n}\n"
    );
    assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn nothing_is_changed_unless_all_is_well() {
    for (content, mode, flags, words) in [
        (&b"{\n\"a\": 1\n\"b\": 2}"[..], 0o600, &[][..], "line 2"),
        (b"\xff\xfe{\0}\0", 0o600, &[], "UTF-8"),
        (b"{}", 0o400, &[], "cannot be written"),
        (b"{}", 0o600, &["--workspace", "missing"], "does not work"),
        (b"{}", 0o600, &["--backend", FOREIGN], FOREIGN),
        (b"{}", 0o600, &["--pip-index", "https://me:private@index.test/"], "password"),
        (b"{}", 0o600, &["--token-file", "private"], "no file"),
        (b"{}", 0o600, &["--bridge-url", "https://bridge.test", "--project"], "cannot honour"),
        (b"{}", 0o600, &["--data-dir", "${a}"], "variable"),
    ] {
        let machine = machine();
        let path = machine.write(CURSOR, content);
        fs::set_permissions(&path, fs::Permissions::from_mode(mode)).unwrap();
        machine.sandbridge(&[&["install", "cursor"], flags].concat()).failed(&[words]);
        assert_eq!(
            (fs::read(path).unwrap(), walk(machine.path("home/.cursor")).len()),
            (content.to_vec(), 1)
        );
    }
}

#[test]
fn a_binary_that_code_could_replace_is_not_installed() {
    let machine = machine();
    let inside = format!("{}/sandbridge", machine.directory("work/.venv/bin"));
    fs::copy(binary(), &inside).unwrap();
    machine.outside(&format!("'{inside}' install cursor --project")).failed(&["could replace"]);
    assert_eq!(machine.read(CURSOR), None);
    machine.outside(&format!("'{inside}' install cursor")).ok();
}

#[test]
fn help_shows_what_applies_to_its_command() {
    for (command, shown, hidden) in [
        (&["upload"][..], "--token-file", "--max-memory"),
        (&["tokens", "add"], "--bridge-url", "--backend"),
        (&["run"], "--max-memory", "--max-jobs"),
        (&["serve"], "--public-url", "--bridge-url"),
        (&["install"], "--dry-run", "--max-memory"),
    ] {
        let help = Machine::default().sandbridge(&[command, &["--help"]].concat());
        assert!(help.ok().contains(shown) && !help.ok().contains(hidden), "{}", help.ok());
    }
}

#[test]
fn it_says_what_it_drops_what_it_doubles_and_how_to_approve() {
    let machine = machine();
    let install = |host| machine.sandbridge(&["install", "claude-code", "--allow-host", host]);
    let first = install("a.test");
    assert!(
        first.ok().contains("permissions.allow") && !first.stderr.contains("earlier entry"),
        "{}",
        first.stderr
    );
    assert_eq!(machine.read("home/.claude/settings.json"), None);
    install("b.test").exited(0, &["had --allow-host a.test"]);
    for is_on in [true, false] {
        let settings = json!({"enabledPlugins": {"sandbridge@sandbridge": is_on}});
        machine.write("home/.claude/settings.json", settings.to_string());
        assert_eq!(install("b.test").stderr.contains("offered twice"), is_on);
    }
}
