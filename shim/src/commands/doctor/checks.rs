//! The checks that code runs, fails and is stopped as it should. All use one session, which must survive them.

use std::net::Ipv4Addr;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::FutureExt;
use reqwest::Url;
use sandbridge_protocol::{Language, ManageJob, Mode, NoticeKind, Preview, Run};
use sandbridge_service::settings::Size;

use super::trial::{Check, TestSession, expect, expect_notice, only_if, printed, summary};
use crate::user_files::UserFiles;

pub const ALL: &[Check] = &[
    ("failing run", |subject| failing_run(subject).boxed_local()),
    ("timeout", |subject| timeout(subject).boxed_local()),
    ("Python cells", |subject| python_cells(subject).boxed_local()),
    ("JavaScript cells", |subject| javascript_cells(subject).boxed_local()),
    ("process pool", |subject| process_pool(subject).boxed_local()),
    ("terminal", |subject| terminal(subject).boxed_local()),
    ("interactive job", |subject| interactive_job(subject).boxed_local()),
    ("input in a cell", |subject| input_in_a_cell(subject).boxed_local()),
    ("watcher", |subject| watcher(subject).boxed_local()),
    ("preview", |subject| preview(subject).boxed_local()),
    ("git", |subject| git(subject).boxed_local()),
    ("install", |subject| install(subject).boxed_local()),
    ("library's command", |subject| librarys_command(subject).boxed_local()),
    ("plotting script", |subject| plotting_script(subject).boxed_local()),
    ("memory limit", |subject| memory_limit(subject).boxed_local()),
    ("process limit", |subject| process_limit(subject).boxed_local()),
    ("disk limit", |subject| disk_limit(subject).boxed_local()),
    ("session survives", |subject| session_survives(subject).boxed_local()),
    ("kept session", |subject| kept_session(subject).boxed_local()),
];

const BRIEF: Duration = Duration::from_secs(2);
/// The most memory or disk that a check will use up. A check of a higher limit, as a bridge may have, is skipped.
const MOST_BYTES: u64 = 8 << 30;
const MOST_PROCESSES: u64 = 2000;

async fn failing_run(subject: &TestSession) -> Result<String> {
    let outcome = subject.sh("echo kept > first; sleep 0.2; echo said; exit 3").await?;
    ensure!(outcome.exit_code == 3 && outcome.stdout == "said\n", summary(&outcome));
    Ok("exit code 3, with its output".into())
}

async fn timeout(subject: &TestSession) -> Result<String> {
    let beating = "(for i in $(seq 600); do echo . >> beat; sleep 0.1; done) & wait";
    let outcome =
        subject.run(Run::new(Mode::Script, Language::Shell, beating).timeout(BRIEF)).await?;
    expect_notice(&outcome, NoticeKind::Timeout)?;
    let after = subject.sh("rm beat && sleep 0.5 && test ! -e beat").await?;
    ensure!(after.success, "its child lived on, or never began");
    Ok("the run and its child were ended".into())
}

async fn python_cells(subject: &TestSession) -> Result<String> {
    subject.needs("python3").await?;
    cells(subject, Language::Python, "while True: pass").await
}

async fn javascript_cells(subject: &TestSession) -> Result<String> {
    subject.needs("node").await?;
    cells(subject, Language::JavaScript, "while (true) {}").await
}

async fn cells(subject: &TestSession, language: Language, endless: &str) -> Result<String> {
    printed(&subject.cell(language, "kept = 6", None).await?)?;
    expect_notice(&subject.cell(language, endless, Some(BRIEF)).await?, NoticeKind::Timeout)?;
    expect(&subject.cell(language, "kept * 7", None).await?, "42")?;
    Ok("a variable outlived an interrupted cell".into())
}

async fn process_pool(subject: &TestSession) -> Result<String> {
    let code = "import concurrent.futures, multiprocessing.shared_memory
multiprocessing.shared_memory.SharedMemory(create=True, size=8).unlink()
factor = int('3')
def scale(n): return n * factor
with concurrent.futures.ProcessPoolExecutor(2) as pool: print(list(pool.map(scale, [1, 2])))";
    subject.needs("python3").await?;
    expect(&subject.cell(Language::Python, code, None).await?, "[3, 6]")?;
    Ok("two workers ran a cell's function; shared memory works".into())
}

async fn terminal(subject: &TestSession) -> Result<String> {
    expect(&subject.python("import os; print(os.isatty(os.openpty()[1]))").await?, "True")?;
    Ok("code can make one of its own".into())
}

async fn interactive_job(subject: &TestSession) -> Result<String> {
    let asking = Run::new(Mode::Script, Language::Shell, "read -r word < /dev/tty; exit ${#word}");
    let started = subject.run(asking.interactive()).await?;
    let job = started.job_id.as_ref().with_context(|| summary(&started))?;
    let ended = subject.run(ManageJob::read(job).input("seven..\n").wait(10 * BRIEF)).await?;
    ensure!(ended.exit_code == 7, summary(&ended));
    Ok("it outlasted its call, and read what the next one typed".into())
}

async fn input_in_a_cell(subject: &TestSession) -> Result<String> {
    subject.needs("python3").await?;
    let asking = Run::new(Mode::Cell { reset: false }, Language::Python, "len(input('Name? '))");
    let started = subject.run(asking.interactive()).await?;
    let job = started.job_id.as_ref().with_context(|| summary(&started))?;
    expect(&subject.run(ManageJob::read(job).input("seven..\n").wait(10 * BRIEF)).await?, "7")?;
    Ok("input() read what the next call typed".into())
}

async fn watcher(subject: &TestSession) -> Result<String> {
    let code = "const fs = require('fs'); fs.mkdirSync('watched');
fs.watch('watched', {recursive: true}, () => { console.log('seen'); process.exit() });
setInterval(() => fs.writeFileSync('watched/file', '.'), 100)";
    subject.needs("node").await?;
    let watching = Run::new(Mode::Script, Language::JavaScript, code).timeout(10 * BRIEF);
    expect(&subject.run(watching).await?, "seen")?;
    Ok("Node saw a file change".into())
}

async fn preview(subject: &TestSession) -> Result<String> {
    let code = "import http.server, os, threading
server = http.server.HTTPServer(('127.0.0.1', int(os.environ.get('PORT', 0))), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
server.server_port";
    only_if(!subject.router.machine.config.shared.no_previews, "previews are turned off")?;
    subject.needs("python3").await?;
    let port = printed(&subject.cell(Language::Python, code, None).await?)?.parse()?;
    let user_files = Rc::new(UserFiles::new(&subject.router)?);
    let opened = subject.run_through(&user_files, Preview::new(port)).await?;
    let address =
        Url::parse(opened.url.as_ref().with_context(|| summary(&opened))?)?.join("first")?;
    // Browsers know by themselves that such a name is this machine, and not every resolver does.
    let loopback = (Ipv4Addr::LOCALHOST, 0).into();
    let name =
        address.host_str().filter(|name| name.ends_with(".localhost")).unwrap_or("localhost");
    let browser = sandbridge_client::http_client().no_proxy().resolve(name, loopback).build()?;
    let page = browser.get(address).send().await?.text().await?;
    ensure!(page == "kept\n", "it gave {page:?}");
    printed(&subject.cell(Language::Python, "server.shutdown()", None).await?)?;
    Ok("a server in the sandbox answered at its address".into())
}

async fn git(subject: &TestSession) -> Result<String> {
    subject.needs("git").await?;
    let commit = "git init -q repository && cd repository && touch file && git add file &&
        git -c user.name=doctor -c user.email=doctor@example.com commit -qm first && git log --format=%s";
    expect(&subject.sh(commit).await?, "first")?;
    Ok("init, add, commit and log".into())
}

async fn install(subject: &TestSession) -> Result<String> {
    subject.needs_packages().await?;
    // The package is installed even where the system has it, so that the download is tried.
    printed(&subject.sh("pip install --quiet --no-deps --ignore-installed six").await?)?;
    let place = "import six, sys; print(six.__file__.startswith(sys.prefix))";
    expect(&subject.python(place).await?, "True")?;
    Ok("pip installed six, and it imports".into())
}

async fn librarys_command(subject: &TestSession) -> Result<String> {
    subject.needs_packages().await?;
    let installing = Run::new(Mode::Script, Language::Python, "pass").libraries(["pyflakes"]);
    printed(&subject.run(installing).await?)?;
    printed(&subject.sh("cd $WORKSPACE && pyflakes --version").await?)?;
    Ok("`libraries` installed pyflakes, and its command runs".into())
}

async fn plotting_script(subject: &TestSession) -> Result<String> {
    let python = |code| Run::new(Mode::Script, Language::Python, code).timeout(60 * BRIEF);
    subject.needs_packages().await?;
    let looking =
        python("import importlib.util; print(bool(importlib.util.find_spec('matplotlib.pyplot')))");
    let found = subject.run(looking.libraries(["matplotlib"])).await?;
    only_if(printed(&found)? == "True", "the package index has no whole matplotlib")?;
    let code = "import matplotlib.pyplot as plt; plt.plot([1, 2]); plt.savefig('a.png'); print(open('a.png', 'rb').read(4)[1:])";
    expect(&subject.run(python(code)).await?, "b'PNG'")?;
    Ok("matplotlib saved a chart, and opened no window".into())
}

async fn memory_limit(subject: &TestSession) -> Result<String> {
    let limit = subject.allowance.memory_bytes;
    only_if(limit <= MOST_BYTES, "it is too high to reach safely")?;
    // The memory is filled with random bytes, because macOS would compress anything else.
    let pieces = limit * 5 / 4 / (8 << 20) + 1;
    let hog = format!(
        "import os, time; piece = os.urandom(8 << 20); kept = [bytearray(piece) for _ in range({pieces})]; time.sleep(10)"
    );
    expect_notice(&subject.python(&hog).await?, NoticeKind::OutOfMemory)?;
    Ok(format!("stopped at {}", Size(limit)))
}

async fn process_limit(subject: &TestSession) -> Result<String> {
    let limit = subject.allowance.processes;
    only_if(limit <= MOST_PROCESSES, "it is too high to reach safely")?;
    let burst = format!("for i in $(seq {}); do sleep 30 & done; wait", limit + 8);
    expect_notice(&subject.sh(&burst).await?, NoticeKind::Limit)?;
    Ok(format!("stopped at {limit}"))
}

async fn disk_limit(subject: &TestSession) -> Result<String> {
    let limit = subject.allowance.disk_bytes;
    only_if(limit <= MOST_BYTES, "it is too high to reach safely")?;
    let filler = format!(
        "mkdir fill; for i in 1 2 3 4 5; do head -c {} /dev/zero > fill/$i; done; sleep 10",
        limit / 4
    );
    let outcome = subject.sh(&filler).await?;
    printed(&subject.sh("rm -r fill").await?)?;
    expect_notice(&outcome, NoticeKind::Limit)?;
    Ok(format!("stopped at {}, and could be cleared", Size(limit)))
}

async fn session_survives(subject: &TestSession) -> Result<String> {
    expect(&subject.sh("cat first").await?, "kept")?;
    subject.needs("python3").await?;
    expect(&subject.cell(Language::Python, "kept", None).await?, "6")?;
    Ok("the first file and variable are still there".into())
}

/// The session of all these checks is a kept one, so they have run where the sessions of `install` do.
async fn kept_session(subject: &TestSession) -> Result<String> {
    only_if(subject.backend.abilities().local, "a bridge's sessions sleep when it decides")?;
    subject.sleep().await;
    let woken = subject.sh("true").await?;
    ensure!(woken.has_notice(NoticeKind::Resumed), "it did not sleep: {}", summary(&woken));
    session_survives(subject).await?;
    Ok("it slept, and woke with its file and variable".into())
}
