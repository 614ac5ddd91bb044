//! The Rust client's sessions.

use std::error::Error as _;
use std::time::Duration;

use futures::TryStreamExt;
use sandbridge_client::{Client, Error, Exit, FailureKind, JobEvent, Language, Session};
use sandbridge_tests::{Bridge, Server, block_on, picture, unique};

use crate::closed_port;

on_both_servers!(
    runs_have_typed_results,
    files_are_bytes_and_forks_have_them,
    a_job_is_a_stream_of_all_its_output
);

pub fn in_session(server: Server, work: impl AsyncFnOnce(&Session) -> Result<(), Error>) {
    let bridge = Bridge::shared(server, &[]);
    let session =
        Client::builder(&bridge.url, &bridge.secret).build().unwrap().session(&unique()).unwrap();
    block_on(work(&session)).unwrap();
    block_on(session.end()).unwrap();
}

fn runs_have_typed_results(server: Server) {
    in_session(server, async |session| {
        session.python("x = 6").await?;
        assert_eq!(session.python("x * 7").await?.value.as_deref(), Some("42"));
        let raised = session.javascript("throw new RangeError('far')").await?;
        assert!(raised.exit == Exit::Code(1) && raised.stderr.contains("RangeError"), "{raised:?}");
        let png = picture("png", 2, 2);
        let drawing =
            format!("class Picture:\n    def _repr_png_(self): return bytes({png:?})\nPicture()");
        assert_eq!(session.python(drawing).await?.images.len(), 1);
        session.restart().await?;
        assert!(session.python("x").await?.stderr.contains("NameError"));

        let sorted = session.command("sort; printf 'a\\rb' >&2; exit 3").stdin("b\na\n").await?;
        assert_eq!(
            (sorted.exit, &*sorted.stdout, &*sorted.stderr),
            (Exit::Code(3), "a\nb\n", "a\rb")
        );
        assert_eq!(session.command("kill -9 $$").await?.exit, Exit::Signal(9));
        let endless = session.program(Language::Python, "while True: pass");
        assert_eq!(endless.timeout(Duration::from_secs(1)).await?.exit, Exit::Stopped);
        Ok(())
    });
}

fn files_are_bytes_and_forks_have_them(server: Server) {
    in_session(server, async |session| {
        let bytes: Vec<u8> = (0..=u8::MAX).collect();
        let path = session.upload("all bytes.bin", bytes.clone()).await?;
        session.write_text("notes/é.txt", "text").await?;
        let copy = session.fork(&unique()).await?;
        assert_eq!(copy.download(&path).await?, bytes);
        assert_eq!(copy.read_text("notes/é.txt").await?, "text");
        assert!(copy.read_text(&path).await.is_err());
        let missing = copy.download("absent").await;
        assert!(
            matches!(&missing, Err(Error::Failed(it)) if it.kind == FailureKind::NotFound),
            "{missing:?}"
        );
        copy.end().await
    });
}

fn a_job_is_a_stream_of_all_its_output(server: Server) {
    in_session(server, async |session| {
        let job = session.command("seq 300000; sleep 1; echo late >&2; exit 4").spawn().await?;
        let events: Vec<_> = job.try_collect().await?;
        let printed = events.iter().filter_map(|event| match event {
            JobEvent::Stdout(text) => Some(&**text),
            _ => None,
        });
        assert!(printed.collect::<String>().lines().eq((1..=300_000).map(|it| it.to_string())));
        assert!(events.contains(&JobEvent::Stderr("late\n".into())));
        assert_eq!(events.last(), Some(&JobEvent::Exit(Exit::Code(4))));

        let serving = "echo ready; exec python3 -m http.server 8000 2> /dev/null > /dev/null";
        let mut server = session.command(serving).spawn().await?;
        while server.try_next().await?.unwrap() != JobEvent::Stdout("ready\n".into()) {}
        session
            .command("until (: < /dev/tcp/127.0.0.1/8000) 2> /dev/null; do sleep 0.1; done")
            .await?;
        assert!(session.preview(8000).await?.contains("/previews/"));
        assert_eq!(server.stop().await?.last(), Some(&JobEvent::Exit(Exit::Stopped)));
        Ok(())
    });
}

#[test]
fn an_errors_source_leads_to_the_systems() {
    let (_held, address) = closed_port();
    let client = Client::builder(&format!("http://{address}"), "token").build().unwrap();
    let error = block_on(client.session("any").unwrap().python("1").into_future()).unwrap_err();
    let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
    let systems = causes.find_map(|cause| cause.downcast_ref::<std::io::Error>());
    assert_eq!(systems.map(std::io::Error::kind), Some(std::io::ErrorKind::ConnectionRefused));
    assert!(
        error.never_started() && matches!(client.session(&"a".repeat(300)), Err(Error::Setup(_)))
    );
}
