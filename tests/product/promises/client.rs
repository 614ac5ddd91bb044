//! A program that uses the public items of the client crate as a release had them.
//!
//! It is frozen: if it stops compiling or passing, mend the crate. This file changes only with an
//! upgrade step in the changelog.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::str::FromStr;
use std::time::Duration;

use sandbridge_client::{
    Abilities, Action, Backend, BridgeInfo, Builder, Call, CallStream, Client, Error, Event,
    Failure, FailureKind, Image, InlineFile, Language, LiveSandbox, Mode, Notice, NoticeKind,
    Outcome, Run, SandboxId, SessionId, Signal, Stream, Upload, Uuid, http_client,
};
use sandbridge_tests::{Bridge, Server, block_on, unique};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

on_both_servers!(a_client_does_all_that_it_did);

/// Fails to compile unless each type has all the traits.
macro_rules! assert_traits {
    ($($type:ty),+: $($traits:tt)+) => {{
        fn has<T: $($traits)+>() {}
        $(has::<$type>();)+
    }};
}

fn sendable<T: Send>(future: T) -> T {
    future
}

#[test]
fn the_types_have_their_traits() {
    assert_traits!(Client, Builder, CallStream, Error: Debug + Send + Sync + Unpin);
    assert_traits!(Client: Clone);
    assert_traits!(Error, Failure: std::error::Error + 'static);
    assert_traits!(Error: From<reqwest::Error>);
    assert_traits!(Action, Call, Event, Signal, Abilities, BridgeInfo, Failure, FailureKind, Image,
        InlineFile, Language, LiveSandbox, Mode, Notice, NoticeKind, Outcome, Run, SandboxId, Stream,
        Uuid, Upload, Backend: Clone + Debug + PartialEq + Send + Sync + Serialize + DeserializeOwned);
    assert_traits!(BridgeInfo, Failure, Image, InlineFile, LiveSandbox, Notice, Outcome, Run, Upload: Eq);
    assert_traits!(Abilities, Backend, FailureKind, Language, Mode, NoticeKind, Stream, Uuid: Copy + Eq);
    assert_traits!(Language, SandboxId, SessionId, Uuid: Clone + Debug + Eq + Hash + Send + Sync);
    assert_traits!(Backend, Language, SandboxId, Uuid: Display);
    assert_traits!(SandboxId, Uuid: FromStr<Err = Failure> + Into<String> + TryFrom<String, Error = Failure>);
    assert_traits!(Outcome, Upload: Default);
    assert_traits!(Action: From<Run> + From<Upload>);
    assert_traits!(Outcome: From<Failure>);
    assert_traits!(Event: From<Result<Outcome, Failure>>);
}

#[test]
fn the_enums_have_their_variants_and_spellings() {
    use FailureKind::{Busy, Invalid, NotFound, Refused, TooLarge, Unavailable, Unknown};
    use NoticeKind as N;
    const NAMES: [&str; 2] = [Backend::Host.name(), Language::Go.name()];
    const DEFAULTS: (Duration, Abilities) =
        (Mode::Script.default_timeout(), Backend::Docker.abilities());

    let backends = {
        use Backend::{Bridge, Bubblewrap, Docker, Host, Podman, Seatbelt};
        [Seatbelt, Bubblewrap, Docker, Podman, Bridge, Host]
    };
    assert_eq!(NAMES, ["host", "go"]);
    let spelt = ["macos-seatbelt", "bubblewrap", "docker", "docker", "bridge", "host"];
    assert_eq!(json!(backends), json!(spelt));
    let languages = [Language::Python, Language::JavaScript, Language::Shell, Language::Go];
    assert_eq!(json!(languages), json!(["python", "javascript", "shell", "go"]));
    let modes = [Mode::Exec, Mode::Script, Mode::Raw, Mode::Cell { reset: true }];
    assert_eq!(json!(modes), json!(["exec", "script", "terminal", {"cell": {"reset": true}}]));

    let failures = [Invalid, TooLarge, NotFound, Refused, Busy, Unavailable, Unknown];
    assert_eq!(failures.map(FailureKind::http_status), [400, 413, 404, 422, 429, 503, 502]);
    assert_eq!(
        failures.map(FailureKind::never_started),
        [false, false, false, false, true, true, false]
    );
    let notices = [
        N::Timeout,
        N::Cancelled,
        N::Truncated,
        N::OutOfMemory,
        N::Limit,
        N::Blocked,
        N::StateLost,
        N::SessionExpired,
        N::NewSession,
        N::Fallback,
        N::NotSaved,
        N::Hint,
        N::Other,
    ];
    let spelt = "timeout cancelled truncated out_of_memory limit blocked state_lost session_expired \
        new_session fallback not_saved hint other";
    assert_eq!(json!(notices), json!(spelt.split(' ').collect::<Vec<_>>()));

    let Abilities { confined, own_filesystem, kills_whole_tree, local, uses_image, .. } =
        DEFAULTS.1.shared_with(Backend::Bridge.abilities());
    assert_eq!(
        [confined, own_filesystem, kills_whole_tree, local, uses_image],
        [true, true, true, false, true]
    );
    assert_eq!(DEFAULTS.0, Duration::from_secs(30));
}

#[test]
fn values_are_made_as_they_were() -> Result<(), Failure> {
    let session: Option<SessionId> = SessionId::parse(" default ")?;
    assert_eq!(session, Some(SessionId::shared_default()));
    assert!(SessionId::random().as_str().len() <= SessionId::MAX_BYTES);
    let token = Uuid::from_bytes([0; 16]);
    let ids = [
        SandboxId::Ephemeral(token),
        SandboxId::Session(SessionId::shared_default()),
        SandboxId::Persistent,
    ];
    let spelt =
        ["ephemeral-00000000-0000-4000-8000-000000000000", "session-default", "clawql-persistent"];
    assert_eq!(json!(ids), json!(spelt));
    assert!(SandboxId::ephemeral().is_ephemeral() && Uuid::random() != token);

    let run = Run::new(Mode::Exec, Language::Python, "1").timeout(Duration::from_secs(2));
    assert!(run.suits_clawql() && run.requested_timeout() == Duration::from_secs(2));
    let Run { mode, language, code, timeout_ms, libraries, .. } = run.clone().libraries(["six"]);
    assert_eq!((mode, language, &*code), (Mode::Exec, Language::Python, "1"));
    assert_eq!((timeout_ms, libraries), (Some(2000_u64), vec!["six".to_owned()]));
    let Upload { file_ids, files, .. } = Upload::of_ids(["id"]);
    assert_eq!((file_ids, files), (vec!["id".to_owned()], vec![]));
    let Call { id, sandbox, action, answers_asks, .. } =
        Call::new(SandboxId::Persistent, run.clone());
    assert!(id != token && sandbox == SandboxId::Persistent && !answers_asks);
    assert_eq!(action, Action::Run(run));
    let actions = [action, Action::Upload(Upload::default()), Action::Export("a".into())];
    assert_eq!(
        actions.each_ref().map(Action::tool),
        ["sandbox_exec", "upload_files", "export_file"]
    );

    let failures = [
        Failure::invalid("m"),
        Failure::too_large("m"),
        Failure::not_found("m"),
        Failure::refused("m"),
        Failure::unavailable("m"),
        Failure::unknown("m"),
    ];
    assert_eq!(failures.map(|failure| failure.kind.http_status()), [400, 413, 404, 422, 503, 502]);
    let failure = Failure::new(FailureKind::Busy, "full").on(Backend::Host).about("start");
    let Failure { message, kind, notices, backend, .. } = failure.clone();
    assert_eq!((&*message, kind, backend), ("start: full", FailureKind::Busy, Some(Backend::Host)));
    let mut outcome = Outcome::succeeded();
    outcome.notices = [notices, vec![Notice::new(NoticeKind::Hint, "try")]].concat();
    assert!(outcome.has_notice(outcome.notices[0].kind) && outcome.notices[0].message == "try");
    let last = [Event::Done(Box::new(outcome.clone())), Event::Failed(failure.clone())];
    assert!(last.iter().all(Event::is_last));
    assert_eq!(last.map(Event::into_result), [Some(Ok(outcome)), Some(Err(failure))]);

    let Image { mime_type, data, .. } =
        serde_json::from_value(json!({"mimeType": "a", "data": "b"})).unwrap();
    assert_eq!(
        (mime_type + &data, Image::MAX_DATA, Image::MAX_PER_CALL),
        ("ab".into(), 1_000_000_usize, 8_usize)
    );
    assert_eq!(LiveSandbox::new(SandboxId::Persistent, 5).started_at, 5_u64);
    Ok(())
}

#[test]
fn errors_are_made_as_they_were() {
    let text = String::new;
    let unstarted = [
        Error::Setup(text()),
        Error::PlainHttp,
        Error::Unreachable(text().into()),
        Error::Unauthorized,
        Error::Busy { message: text(), retry_after: Some(Duration::ZERO) },
        Error::Unsupported,
        Error::Failed(Failure::unavailable("")),
    ];
    let doubtful = [
        Error::Status { status: 500_u16, message: text() },
        Error::NotJson { status: 500_u16, excerpt: text() },
        Error::ReplyTooLarge(1_usize),
        Error::Deadline(Duration::ZERO),
        Error::Interrupted(text().into()),
    ];
    assert!(
        unstarted.iter().all(Error::never_started) && !doubtful.iter().any(Error::never_started)
    );
    let builder: Builder = Client::builder("http://bridge.test", "token");
    assert!(matches!(builder.allow_http(false).build(), Err(Error::PlainHttp)));
}

fn a_client_does_all_that_it_did(server: Server) {
    let bridge = Bridge::shared(server, &[]);
    let builder = Client::builder(&bridge.url, "wrong").account_id("account");
    let client = builder.grace(Duration::from_mins(2)).max_reply(1 << 20).build().unwrap();
    let sandbox = SandboxId::session(&unique()).unwrap();
    block_on(sendable(async {
        assert!(matches!(client.info().await, Err(Error::Unauthorized)));
        let client = client.with_token(&bridge.secret);
        let BridgeInfo { version, secret, abilities, .. } = client.info().await?;
        assert!(!version.is_empty() && secret == "current" && abilities.confined);
        move_files(&client, &sandbox).await?;
        follow_calls(&client, &sandbox).await?;
        assert!(client.sessions().await?.iter().any(|live| live.sandbox_id == sandbox));
        assert!(client.end_session(&sandbox).await?);
        Ok::<_, Error>(())
    }))
    .unwrap();
}

async fn move_files(client: &Client, sandbox: &SandboxId) -> Result<(), Error> {
    let id: String = client.store_file("stored.txt", "stored").await?;
    let mut upload = Upload::of_ids([&id]);
    upload.files.push(InlineFile {
        name: "inline.txt".into(),
        content: "aW4=".into(),
        base64: true,
    });
    let files: Option<Vec<String>> = client.call(Call::new(sandbox.clone(), upload)).await?.files;
    assert_eq!(files.map(|files| files.len()), Some(2));
    let () = client.delete_file(&id).await?;

    let export = Call::new(sandbox.clone(), Action::Export("files/inline.txt".into()));
    let Outcome { url: Some(url), link: Some(link), .. } = client.call(export).await? else {
        panic!("no link")
    };
    let download: reqwest::Response = client.download(&url).await?;
    assert!(download.text().await? == "in" && link.contains(&url));
    let plain: reqwest::ClientBuilder = http_client();
    assert_eq!(plain.build()?.get(&url).send().await?.text().await?, "in");
    Ok(())
}

async fn follow_calls(client: &Client, sandbox: &SandboxId) -> Result<(), Error> {
    let code = "print(open('files/stored.txt').read()); mcp.failed";
    let mut call =
        Call::new(sandbox.clone(), Run::new(Mode::Cell { reset: false }, Language::Python, code));
    call.answers_asks = true;
    let call_id = call.id;
    let mut printed = [String::new(), String::new()];
    let mut last = None;
    let mut stream: CallStream = client.stream(call).await?;
    while let Some(event) = stream.next().await? {
        match event {
            Event::Output { stream: Stream::Stdout, text } => printed[0] += &text,
            Event::Output { stream: Stream::Stderr, text } => printed[1] += &text,
            Event::Ask { id, request } => {
                let result = Ok(json!({"asked": request.contains("failed")}).to_string());
                client.signal(sandbox, call_id, Signal::Answer { ask: id, result }).await?;
            }
            Event::Done(outcome) => last = Some(*outcome),
            Event::Accepted => assert!(printed[0].is_empty()),
            Event::Progress { message } => assert!(!message.is_empty()),
            Event::Image(Image { .. }) | Event::Other | Event::Failed(_) => panic!("unexpected"),
            _ => {}
        }
    }
    let Outcome {
        stdout,
        stderr,
        exit_code,
        success,
        sandbox_id,
        backend,
        error,
        duration_ms,
        signal,
        value,
        path,
        ..
    } = last.expect("an outcome");
    assert_eq!((&printed, &*stdout), (&[stdout.clone(), stderr], "stored\n"));
    assert_eq!((exit_code, success, signal), (0_i32, true, None::<i32>));
    assert_eq!(
        (sandbox_id, error, path),
        (Some(sandbox.to_string()), None::<String>, None::<String>)
    );
    assert!(backend.is_some_and(|backend| backend != Backend::Host) && duration_ms > Some(0_u64));
    assert_eq!(value.as_deref(), Some("{'asked': True}"));

    let sleep = Run::new(Mode::Script, Language::Shell, "echo begun; sleep 100");
    let mut stream = client.stream(Call::new(sandbox.clone(), sleep)).await?;
    while !matches!(stream.next().await?.expect("output"), Event::Output { .. }) {}
    stream.cancel().await?;
    assert!(stream.outcome().await?.has_notice(NoticeKind::Cancelled));
    client.signal(sandbox, call_id, Signal::Cancel).await
}
