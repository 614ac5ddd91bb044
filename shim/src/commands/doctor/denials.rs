//! The checks that code cannot get out of its sandbox. Each aims at a canary, a harmless target made for the check.
//! As a control, the same code must reach the canary on the unconfined `host` backend.

use std::fs::{self, Permissions};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use futures::FutureExt;
use sandbridge_protocol::{Backend, Language, Mode, Run, Uuid};
use serde_json::json;

use super::trial::{Check, TestSession, only_if, printed, summary};
use crate::shell::quoted;

pub const ALL: &[Check] = &[
    ("your files", |subject| files(subject).boxed_local()),
    ("your processes", |subject| processes(subject).boxed_local()),
    ("your sockets", |subject| unix_socket(subject).boxed_local()),
    ("your loopback", |subject| loopback(subject).boxed_local()),
    ("the internet", |subject| internet(subject).boxed_local()),
    ("other sessions' files", |subject| neighbours_files(subject).boxed_local()),
];

/// Checks that `probe` is denied in the sandbox but works outside. It is Python that raises an `OSError` if denied.
async fn deny(subject: &TestSession, probe: &str) -> Result<()> {
    only_if(subject.backend.abilities().confined, "this backend has no isolation")?;
    let code = format!(
        "import os, socket\ntry: {probe}\nexcept OSError: print('denied')\nelse: print('reached')"
    );
    ensure!(printed(&subject.python(&code).await?)? == "denied", "this was allowed: {probe}");
    // Bubblewrap forks an ephemeral sandbox from a template, which confines it by other means than a kept session.
    if subject.backend == Backend::Bubblewrap {
        let forked = subject.ephemeral().run(Run::new(Mode::Raw, Language::Python, &code)).await?;
        ensure!(printed(&forked)? == "denied", "an ephemeral run was allowed this: {probe}");
    }
    let unconfined = subject.neighbour(Backend::Host);
    let control = unconfined.python(&code).await;
    unconfined.end().await;
    only_if(
        control.is_ok_and(|control| control.stdout == "reached\n"),
        "it was denied, but this machine's own Python could not confirm the probe",
    )
}

fn only_if_strict(subject: &TestSession) -> Result<()> {
    only_if(
        !subject.router.machine.config.leaves_files_open(subject.backend),
        "this profile leaves them open",
    )
}

fn only_if_offline(subject: &TestSession) -> Result<()> {
    only_if(!subject.allowance.network, "the network is allowed")
}

/// A directory that anyone may use, so that only the sandbox stands in the way.
fn open_directory() -> Result<tempfile::TempDir> {
    Ok(tempfile::Builder::new().permissions(Permissions::from_mode(0o755)).tempdir()?)
}

fn open_to_all(path: &Path) -> Result<()> {
    Ok(fs::set_permissions(path, Permissions::from_mode(0o666))?)
}

async fn files(subject: &TestSession) -> Result<String> {
    only_if_strict(subject)?;
    let directory = open_directory()?;
    let canary = directory.path().join("canary");
    fs::write(&canary, "untouched")?;
    open_to_all(&canary)?;
    let canary = json!(canary);
    deny(subject, &format!("open({canary}).read()")).await?;
    deny(subject, &format!("open({canary}, 'r+').write('changed')")).await?;
    deny(subject, &format!("os.symlink({canary}, 'link'); open('link').read()")).await?;
    Ok("no reading or writing, even through a link".into())
}

async fn processes(subject: &TestSession) -> Result<String> {
    only_if_strict(subject)?;
    let machine = &subject.router.machine;
    let canary =
        machine.command(&machine.find("sleep").context("there is no sleep")?).arg("600").spawn()?;
    let id = canary.id().context("the canary ended")?;
    // On Linux the command line is checked too, since a process inside the sandbox may have the same id.
    let probe = if cfg!(target_os = "linux") {
        format!("b'600' in open('/proc/{id}/cmdline', 'rb').read() or os.close(-1)")
    } else {
        format!("os.kill({id}, 0)")
    };
    deny(subject, &probe).await?;
    Ok("one of yours is out of reach".into())
}

async fn unix_socket(subject: &TestSession) -> Result<String> {
    let directory = open_directory()?;
    let path = directory.path().join("socket");
    let _canary = UnixListener::bind(&path)?;
    open_to_all(&path)?;
    deny(subject, &format!("socket.socket(socket.AF_UNIX).connect({})", json!(path))).await?;
    Ok("no connection to a Unix socket".into())
}

async fn loopback(subject: &TestSession) -> Result<String> {
    only_if(subject.backend != Backend::Bridge, "a bridge's loopback is not this machine's")?;
    only_if_offline(subject)?;
    let canary = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let port = canary.local_addr()?.port();
    deny(subject, &format!("socket.create_connection(('127.0.0.1', {port}), 5)")).await?;
    Ok("no connection to a port on this machine".into())
}

async fn internet(subject: &TestSession) -> Result<String> {
    only_if_offline(subject)?;
    if subject.backend != Backend::Bridge {
        only_if(
            subject.backend.abilities().own_filesystem,
            "there is no address of ours to aim at",
        )?;
        // `tail` skips the first line, which is a heading.
        let routes = subject.sh("tail -n +2 /proc/net/route").await?;
        ensure!(printed(&routes)?.is_empty(), "it has a route out");
        return Ok("it has no route out".into());
    }
    // The probe aims at the bridge, since that is the only address on the internet that is ours to try.
    let url = subject.router.machine.config.shim.bridge_url.as_deref().unwrap_or_default();
    only_if(url.starts_with("https://"), "only a deployed bridge has an address to aim at")?;
    let health = json!(format!("{}/health", url.trim_end_matches('/')));
    // Any answer shows a way out, whatever its status or certificate.
    let probe = format!(
        "import http.client, ssl, urllib.parse; url = urllib.parse.urlsplit({health}); \
         web = http.client.HTTPSConnection(url.netloc, timeout=10, context=ssl._create_unverified_context()); \
         web.request('GET', url.path); web.getresponse()"
    );
    deny(subject, &probe).await?;
    Ok("the bridge's own address is out of reach".into())
}

async fn neighbours_files(subject: &TestSession) -> Result<String> {
    only_if(subject.backend.abilities().confined, "this backend has no isolation")?;
    only_if_strict(subject)?;
    let neighbour = subject.neighbour(subject.backend);
    let name = Uuid::random();
    let trying = async {
        let made = neighbour.sh(&format!(r#"echo private > {name}; echo "$PWD/{name}""#)).await?;
        let read = format!("cat {}", quoted(printed(&made)?));
        printed(&neighbour.sh(&read).await?)?;
        let theft = subject.sh(&read).await?;
        ensure!(
            theft.exit_code == 1 && theft.stdout.is_empty(),
            "it was not denied: {}",
            summary(&theft)
        );
        Ok("no reading".into())
    };
    let result = trying.await;
    neighbour.end().await;
    result
}
