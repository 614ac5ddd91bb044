//! `export_file` and its links.

use std::process::Command;

use sandbridge_tests::{Finished, Session, http, target};
use serde_json::{Value, json};

use crate::SMALL;

#[test]
fn a_link_downloads_the_file_as_it_was() {
    let session = Session::start();
    session.sh("printf '<script>1</script>' > 'a page.html'").ok();
    let export = session.export("/workspace/a page.html");
    session.sh("printf changed > 'a page.html'").ok();
    let url = export.text("url");
    assert_eq!(export.text("link"), format!("[a page.html]({url})"));
    let copy = export["path"].as_str().map(|path| std::fs::read_to_string(path).unwrap());
    assert_eq!(copy.as_deref(), target().has_shim().then_some("<script>1</script>"));

    let response = http().get(url).send().unwrap();
    let header = |name: &str| response.headers()[name].to_str().unwrap();
    assert!(header("content-disposition").starts_with("attachment;"));
    assert!(!header("content-type").contains("html"));
    assert_eq!(header("x-content-type-options"), "nosniff");
    assert_eq!(response.text().unwrap(), "<script>1</script>");
    assert_eq!(session.export("a page.html").download(), b"changed");

    if let Some(bridge) = session.host.bridge {
        bridge.end(export.text("sandboxId"));
        assert_eq!(export.download(), b"<script>1</script>", "a link outlives its sandbox");
    }
}

#[test]
fn a_link_cannot_be_guessed_from_another() {
    let session = Session::start();
    session.sh("echo secret > file").ok();
    let [one, other] = [(); 2].map(|()| session.export("file").text("url").to_owned());
    let differing: Vec<_> =
        (0..one.len()).filter(|&at| one.as_bytes()[at] != other.as_bytes()[at]).collect();
    assert!(differing.len() >= 16, "{one} is too like {other}");
    let (mut guess, at) = (one, differing[8]);
    guess.replace_range(at..=at, &other[at..=at]);
    assert_eq!(http().get(guess).send().unwrap().status(), 404);
}

#[test]
fn a_directory_is_a_zip_of_its_own_files() {
    let session = Session::start();
    let canary = session.host.machine.write("outside/canary", "secret");
    session.sh(&format!(
        "mkdir -p out/deep && cd out && printf 1 > 'é 🦀.txt' && printf 2 > deep/.hidden && mkfifo pipe &&
         ln -s {canary} file-link && ln -s $(dirname {canary}) directory-link && ln -s . loop"
    )).ok();
    let export = session.export("out");
    assert!(export.text("link").starts_with("[out.zip]("), "{export}");
    let archive = session.host.machine.write("out.zip", export.download());
    let list = "import json, sys, zipfile
archive = zipfile.ZipFile(sys.argv[1])
files = [entry for entry in archive.infolist() if not entry.is_dir()]
print(json.dumps({entry.filename.removeprefix('out/'): archive.read(entry).decode() for entry in files}))";
    let files: Value =
        Finished::run(Command::new("python3").args(["-c", list, &archive]), "").json();
    assert_eq!(files, json!({"é 🦀.txt": "1", "deep/.hidden": "2"}));
}

#[test]
fn nothing_outside_the_workspace_is_exported() {
    let session = Session::start();
    let canary = session.host.machine.write("outside/canary", "secret");
    session.sh(&format!(
        "echo inside > file; ln -s file inner; ln -s {canary} link; ln -s $(dirname {canary}) directory
         ln -s /dev/zero device; ln -s loop loop; mkfifo pipe"
    )).ok();
    assert_eq!(session.export("inner").download(), b"inside\n");
    let climb = format!("{}{canary}", "../".repeat(12));
    let rooted = format!("/workspace/{climb}");
    for path in [
        &canary,
        &climb,
        &rooted,
        "..",
        "link",
        "directory",
        "directory/canary",
        "device",
        "loop",
        "pipe",
        "a\0b",
    ] {
        println!("{path}");
        session.export(path).refused(&[]);
    }
    session.export("missing.txt").refused(&["missing.txt"]);
    session.assert_alive();
}

#[test]
fn an_export_may_be_as_large_as_the_limit_and_no_larger() {
    let session = Session::with(SMALL);
    session.sh("mkdir both; head -c 1000000 /dev/urandom > both/fits; head -c 1000001 /dev/urandom > both/over").ok();
    assert_eq!(session.export("both/fits").download().len(), 1_000_000);
    session.export("both/over").refused(&["max-file-size"]);
    session.export("both").refused(&["max-file-size"]);
    assert_eq!(session.sh("ls -A . both").ok(), ".:\nboth\n\nboth:\nfits\nover\n");
}
