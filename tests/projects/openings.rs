//! What comes into the sandbox with a project, and what does not.

use sandbridge_tests::{Machine, NATIVE, Session, mock, requests};
use serde_json::json;
use wiremock::ResponseTemplate;

use crate::{SECRET, session, user};

/// Prints all that the sandbox has been given of the user's settings.
const GIVEN: &str =
    r#"env; git config --list; find "${GIT_CONFIG_GLOBAL%/*}" -type f -exec cat {} +"#;

fn users() -> [Machine; 2] {
    [NATIVE.name(), "docker"].map(|backend| user().set(&[("backend", backend)]))
}

#[test]
fn settings_come_in_without_their_secrets() {
    for machine in users() {
        let authorities = format!(
            "-----BEGIN PRIVATE KEY-----\n{SECRET}\n-----END PRIVATE KEY-----\n-----BEGIN CERTIFICATE-----\nPUBLIC\n-----END CERTIFICATE-----\n"
        );
        let authorities = machine.write("home/ca.pem", authorities);
        let machine = machine
            .env("REQUESTS_CA_BUNDLE", authorities)
            .env("HTTPS_PROXY", format!("socks5://me:{SECRET}@proxy.invalid:1"))
            .env("UV_INDEX", format!("team=https://me:{SECRET}@team.invalid/simple https://{SECRET}@extra.invalid/simple"));
        let reply = session(&machine, &["--project", "--allow-network"]).sh(GIVEN);
        let given = reply.noticed("hint", &["--env HTTPS_PROXY"]).ok();
        for public in [
            "home@localhost",
            "PUBLIC",
            "proxy.invalid",
            "team.invalid",
            "extra.invalid",
            "save-exact",
        ] {
            assert!(given.contains(public), "no {public} in {given}");
        }
        assert!(!given.contains(SECRET), "{given}");
        assert!(
            machine
                .sh(&["--project", "--allow-network", "--env", "HTTPS_PROXY"], GIVEN)
                .ok()
                .contains(SECRET)
        );

        let without_project = machine.sh(&[], GIVEN);
        assert!(
            !["@localhost\"", "Kolkata", ".invalid", "PUBLIC"]
                .iter()
                .any(|word| without_project.ok().contains(word))
        );
    }
}

#[test]
fn settings_that_cannot_be_parsed_are_named_and_not_quoted() {
    let machine = user();
    machine.write("home/.config/uv/uv.toml", format!("index-url = https://{SECRET}@team.invalid"));
    let reply = session(&machine, &["--project"]).sh(GIVEN);
    reply.noticed("hint", &["uv.toml", "not valid TOML"]).ok();
    assert!(!reply.to_string().contains(SECRET), "{reply}");
}

#[test]
fn the_home_directory_is_not_the_project() {
    for machine in users() {
        let session = session(&machine, &["--workspace", "."]);
        session
            .sh("mkdir ~/.tool && echo key > ~/.tool/secret && git config --global a.b c")
            .quiet()
            .ok();
        assert_eq!(
            session.py("import os; open(os.path.expanduser('~/.tool/secret')).read()").value(),
            Some("'key\\n'")
        );
        assert_eq!(machine.outside("ls -A . ~/.tool 2>/dev/null || true").ok(), ".:\n");
    }
}

#[test]
fn a_planted_git_file_shows_no_other_repository() {
    for machine in users() {
        machine.outside(&format!("git init -q ../private; cd ../private; git commit -q --allow-empty -m {SECRET}; git worktree add -q ../tree")).ok();
        let (private, look) = (
            machine.path("private"),
            format!("git log; cat {}/.git/logs/HEAD", machine.path("private")),
        );
        for plant in [
            format!("echo gitdir: {private}/.git > .git"),
            format!("echo gitdir: {private}/.git/worktrees/tree > .git"),
            format!("ln -s {private}/.git .git"),
            "ln -s ../tree/.git .git".to_owned(),
            format!("mkdir -p own/worktrees/a own/objects; touch own/HEAD; echo $PWD/.git > own/worktrees/a/gitdir
                echo {private}/.git > own/worktrees/a/commondir; echo gitdir: own/worktrees/a > .git"),
            format!("ln -s {private}/.git/* .; rm worktrees; mkdir -p worktrees/a; echo $PWD/.git > worktrees/a/gitdir; echo gitdir: worktrees/a > .git"),
            "mkfifo .git".to_owned(),
        ] {
            machine.outside(&format!("find . -mindepth 1 -delete; {plant}")).ok();
            let seen = machine.sh(&["--project", "--timeout", "20"], &format!("timeout 5 {look}"));
            assert!(seen.code == Some(1) && !seen.stdout.contains(SECRET), "{plant}: {seen:#?}");
        }
        let tree = machine.path("tree");
        assert!(machine.sh(&["--project", "--workspace", &tree], &look).ok().contains(SECRET));
    }
}

#[test]
fn code_in_a_worktree_cannot_have_the_main_checkouts_secrets_uploaded() {
    let machine = user();
    machine.outside("git init -q; git commit -q --allow-empty -m first; git worktree add -q ../tree; touch .private code").ok();
    let main = machine.path("work");
    let tree = machine.path("tree");
    let uploaded = |session: Session| {
        session.call("upload_files", json!({"paths": [main]})).ok();
        session.sh("ls -A files/work").ok().to_owned()
    };
    let in_worktree =
        session(&machine, &["--project", "--workspace", &tree, "--upload-dir", &main]);
    in_worktree
        .sh(&format!("touch .private; GIT_INDEX_FILE={main}/.git/index git add .private"))
        .failed(&[]);
    machine.outside("git add .private").ok();
    assert_eq!(uploaded(in_worktree), "code\n");
    assert_eq!(uploaded(session(&machine, &[])), ".private\ncode\n");
}

#[test]
fn a_planted_setting_brings_in_no_file_and_runs_nothing() {
    let machine = user();
    let key = machine.write("home/key", SECRET);
    let trap = machine.script("trap", &format!(": > {}", machine.path("home/alarm")));
    machine
        .outside(&format!(
            "git init -q; git config core.excludesFile {key}; git config core.fsmonitor {trap}"
        ))
        .ok();
    let is_leaked = || machine.sh(&["--project"], GIVEN).ok().contains(SECRET);
    assert!(!is_leaked());
    machine.outside(&format!("ln -s {key} ignore; ln -sf $PWD/ignore ~/.ignored")).ok();
    assert!(!is_leaked());
    machine.outside(&format!("git config -f included core.excludesFile {key}; git config --global include.path $PWD/included")).ok();
    assert!(!is_leaked());
    assert_eq!(machine.read("home/alarm"), None);

    machine.outside("git status; mv included ~; git config --global include.path ~/included").ok();
    assert!(is_leaked() && machine.read("home/alarm").is_some(), "the user's own word must count");
}

#[test]
fn a_checkout_that_cannot_work_names_the_flag_that_mends_it() {
    let machine = user();
    machine.outside("git init -q; git commit -q --allow-empty -m first; mkdir folder; git worktree add -q ../tree").ok();
    let root = machine.path("work");
    let tree = machine.path("tree");
    let in_folder = session(&machine, &["--workspace", "folder"]);
    in_folder.sh("git log").failed(&[]).noticed("hint", &[&format!("--workspace {root}")]);
    in_folder.sh("true").quiet();
    let mount = format!("{root}/.git:rw");
    session(&machine, &["--workspace", &tree])
        .sh("git log")
        .failed(&[])
        .noticed("hint", &[&format!("--mount {mount}")]);
    session(&machine, &["--workspace", &tree, "--mount", &mount, "--allow-git"])
        .sh("git commit --allow-empty -m second")
        .quiet()
        .ok();
}

#[test]
fn a_program_that_is_hidden_names_the_flag_that_shows_it() {
    let machine = user();
    machine.script("bin/mine", "echo ran");
    session(&machine, &["--project"]).sh("mine").noticed("hint", &["--mount"]);
    assert_eq!(machine.sh(&["--project", "--mount", &machine.path("bin")], "mine").ok(), "ran\n");
}

#[test]
fn a_project_has_the_users_time_zone() {
    assert_eq!(user().sh(&["--project"], "date +%z").ok(), "+0530\n");
}

#[test]
fn the_users_proxy_is_used_for_all_but_the_mirror() {
    let proxy = mock(ResponseTemplate::new(200).set_body_string("proxied"));
    let machine = user().env("http_proxy", proxy.uri());
    let fetch = "import urllib.request as web; print(web.urlopen('http://site.invalid/').read())";
    assert_eq!(machine.sandbridge(&["run", "--allow-network", "-c", fetch]).ok(), "b'proxied'\n");
    machine
        .clone()
        .env("no_proxy", "127.0.0.1")
        .sh(&["--allow-network"], "pip install -q one")
        .ok();
    assert_eq!(requests(&proxy).len(), 1);
    // With no network, the sandbox has a proxy of its own.
    assert!(!machine.sh(&[], "env").ok().contains(&format!("{}\n", proxy.address())));
}

#[test]
fn with_no_project_the_workspace_is_an_empty_one() {
    let machine = user();
    machine.write("work/diary", "private");
    assert_eq!(session(&machine, &["--project"]).sh("ls -A").quiet().ok(), "diary\n");
    let at_home = machine.clone().env("HOME", machine.path("work"));
    assert_eq!(
        session(&at_home, &["--project"])
            .sh("ls -A")
            .noticed("hint", &["home", "--workspace"])
            .ok(),
        ""
    );
}

#[test]
fn what_a_killed_upload_left_is_swept_and_one_under_way_is_not() {
    let machine = user();
    let partial = |digit: char| {
        format!(
            "work/.sandbridge-partial-{}",
            "0000000x-0000-4000-8000-000000000000".replace('x', &digit.to_string())
        )
    };
    for digit in ['1', '2'] {
        machine.write(&format!("{}/.gitignore", partial(digit)), "*");
    }
    machine.write(&partial('3'), "the start of a small file");
    let writer = std::fs::File::open(machine.path(&partial('2'))).unwrap();
    writer.lock().unwrap();
    machine.sh(&["--workspace", "."], "true").ok();
    assert_eq!(
        ['1', '2', '3'].map(|digit| std::fs::exists(machine.path(&partial(digit))).unwrap()),
        [false, true, false]
    );
}
