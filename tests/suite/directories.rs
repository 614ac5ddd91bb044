//! Whole directories in `upload_files`.

use sandbridge_tests::{Host, Reply, Session};
use serde_json::json;

use crate::SMALL;

const GIT: &str = "git() { command git -c user.name=Test -c user.email=test@localhost -c protocol.file.allow=always \"$@\"; }";

fn upload(session: &Session, path: &str) -> Reply {
    session.call("upload_files", json!({"paths": [path]}))
}

fn listing(session: &Session, directory: &str) -> String {
    let listed =
        session.sh(&format!("cd files/{directory} && find . ! -type d | cut -c3- | LC_ALL=C sort"));
    listed.ok().trim().replace('\n', " ")
}

#[test]
fn a_directory_comes_less_what_git_ignores_and_with_only_its_tracked_hidden_files() {
    let session = Session::start();
    let machine = &session.host.machine;
    let secret = machine.write("outside/secret", "no");
    machine.outside(&format!(
        r"{GIT}
        git init -q library; (cd library; touch .tracked code; git add .; git commit -qm one)
        git init -q project; cd project; mkdir -p src/deep build .github .aws empty
        printf '\357\273\277build/\r\n*.log\r\n!wanted.log\r\n' > .gitignore; echo /local > src/.gitignore; echo mine >> .git/info/exclude
        touch .github/ci build/forced src/a src/.hidden; printf '#!/bin/sh\necho ran' > run; chmod +x run; ln -s ../../run src/deep/link
        git add -f .; git submodule -q add ../library library; git commit -qm one
        touch .env .aws/key .github/new build/out a.log wanted.log src/local src/deep/local src/b.log mine library/.env
        ln -s {secret} away; ln -s ../library climbs; mkfifo pipe
        git worktree add -q ../worktree; touch ../worktree/.env ../worktree/mine"
    )).ok();
    upload(&session, "project/").noticed("hint", &["5 ignored", "4 hidden", "3 a pipe"]);
    assert_eq!(
        listing(&session, "project"),
        ".github/ci .gitignore .gitmodules build/forced library/.tracked library/code run src/.gitignore src/.hidden \
         src/a src/deep/link src/deep/local wanted.log"
    );
    assert_eq!(
        session
            .sh("cd files/project; test -d empty && test -L src/deep/link && src/deep/link")
            .ok(),
        "ran\n"
    );
    upload(&session, "project/src").ok();
    assert_eq!(listing(&session, "src"), ".gitignore .hidden a deep/local");
    upload(&session, "worktree").ok();
    assert_eq!(
        listing(&session, "worktree"),
        ".github/ci .gitignore .gitmodules build/forced run src/.gitignore src/.hidden src/a src/deep/link"
    );
    for closed in ["project/.aws", "project/.git", "../outside"] {
        upload(&session, closed).refused(&["upload-dir"]);
    }
}

#[test]
fn a_file_that_is_named_like_a_key_comes_only_if_the_user_names_it() {
    let session = Session::start();
    let machine = &session.host.machine;
    machine
        .outside("git init -q infra; cd infra; touch deploy.pem terraform.tfstate main.tf; git add .; echo '*.csv' > .gitignore; touch data.csv; ln -s deploy.pem notes")
        .ok();
    for key in ["infra/deploy.pem", "infra/terraform.tfstate", "infra/notes"] {
        upload(&session, key).refused(&["keys", "--upload-dir"]);
    }
    upload(&session, "infra").noticed("hint", &["2 named like keys", "deploy.pem", "--upload-dir"]);
    assert_eq!(listing(&session, "infra"), "main.tf notes");
    upload(&session, "infra/data.csv").ok();

    let named = machine.clone().set(&[("upload-dir", &machine.path("work/infra/deploy.pem"))]);
    upload(&Session::on(Host::stdio(&named, &[])), "infra/deploy.pem").ok();
}

#[test]
fn nothing_planted_in_a_directory_runs_or_holds_up_the_host() {
    let session = Session::start();
    let machine = &session.host.machine;
    let trap = machine.script("trap", &format!(": > {}", machine.path("alarm")));
    machine.outside(&format!(
        "git init -q planted; cd planted; touch .tracked; git add .; git config core.fsmonitor {trap}
         mkdir -p a b/.git c; touch a/file b/file c/.tracked; mkfifo a/.gitignore b/.git/index; ln -s /dev/zero b/.gitignore
         echo gitdir: ../.git > c/.git"
    )).ok();
    upload(&session, "planted").ok();
    assert_eq!(listing(&session, "planted"), ".tracked a/file b/file");
    assert_eq!(machine.read("alarm"), None);
    machine.outside("cd planted; git ls-files").ok();
    assert!(machine.read("alarm").is_some(), "the trap must be live");
}

#[test]
fn a_second_upload_is_laid_over_the_first_or_changes_nothing() {
    let session = Session::with(SMALL);
    let machine = &session.host.machine;
    let read = || session.sh("cd files/tree; cat a deep/b deep/made").ok().to_owned();
    machine.outside("mkdir -p tree/deep; printf 1 | tee tree/a > tree/deep/b").ok();
    upload(&session, "tree").quiet().ok();
    session.sh("printf x > files/tree/deep/made; mkdir files/tree/deep/clash").ok();
    machine.outside("printf 2 | tee tree/a > tree/deep/b").ok();
    upload(&session, "tree").ok();
    assert_eq!(read(), "22x");

    machine.outside("printf 3 | tee tree/a tree/deep/clash > tree/deep/b").ok();
    upload(&session, "tree").refused(&["in the way", "deep/clash"]);
    machine.outside("rm tree/deep/clash; head -c 1000001 /dev/zero > tree/large").ok();
    upload(&session, "tree").refused(&["max-file-size"]);
    assert_eq!(read(), "22x");
    assert_eq!(session.sh("ls -A").ok(), "files\n");
}

#[test]
fn a_project_is_uploaded_tested_edited_and_exported_as_a_patch_that_applies() {
    let session = Session::start();
    let machine = &session.host.machine;
    machine.write(
        "work/project/mean.py",
        "def mean(values):\r\n    return sum(values) // len(values)\r\n",
    );
    machine
        .write("work/project/test_mean.py", "from mean import mean\nassert mean([1, 2]) == 1.5\n");
    upload(&session, "project").quiet().ok();
    session
        .sh("cd files/project && git init -q && git add -A && git commit -qm before")
        .quiet()
        .ok();
    let test = "cd files/project && python3 test_mean.py";
    session.sh(test).failed(&["AssertionError"]);
    session.edit("files/project/mean.py", "//", "/").ok();
    session.sh(test).ok();
    session.sh("git -C files/project diff > fix.patch").ok();
    machine.write("fix.patch", session.export("fix.patch").download());
    machine.outside("cd project; git apply ../../fix.patch; python3 -B test_mean.py").ok();
}
