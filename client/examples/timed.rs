//! Times calls on a bridge, for `scripts/bench`. It reads `SANDBRIDGE_BRIDGE_URL` and `SANDBRIDGE_TOKEN`.
//!
//! Each line of input is a JSON list: a call's name and its arguments. Each line of output is a list of the call's
//! seconds and the end of its answer.

use std::error::Error;
use std::time::Instant;
use std::{env, io};

use futures::TryStreamExt;
use sandbridge_client::{Client, JobEvent, Language, Session};

const SHOWN: usize = 200;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let url = env::var("SANDBRIDGE_BRIDGE_URL")?;
    let session = Client::builder(&url, env::var("SANDBRIDGE_TOKEN")?).build()?.session("rust")?;
    for line in io::stdin().lines() {
        let words: Vec<String> = serde_json::from_str(&line?)?;
        let started = Instant::now();
        let answer = call(&session, &words.iter().map(String::as_str).collect::<Vec<_>>()).await?;
        let seconds = started.elapsed().as_secs_f64();
        let end = String::from_utf8_lossy(&answer[answer.len().saturating_sub(SHOWN)..]);
        println!("{}", serde_json::to_string(&(seconds, end))?);
    }
    Ok(())
}

async fn call(session: &Session, words: &[&str]) -> Result<Vec<u8>, Box<dyn Error>> {
    Ok(match *words {
        ["cell", "python", code] => session.python(code).await?.stdout.into(),
        ["cell", "javascript", code] => session.javascript(code).await?.stdout.into(),
        ["program", language, code] => {
            let language: Language = serde_json::from_value(language.into())?;
            session.program(language, code).await?.stdout.into()
        }
        ["command", command] => session.command(command).await?.stdout.into(),
        ["job", command] => {
            let events: Vec<_> = session.command(command).spawn().await?.try_collect().await?;
            let printed =
                |event| if let JobEvent::Stdout(text) = event { Some(text) } else { None };
            events.into_iter().filter_map(printed).collect::<String>().into()
        }
        ["write", path, text] => session.write(path, text.to_owned()).await.map(|()| Vec::new())?,
        ["upload", name, text] => {
            session.upload(name, text.to_owned()).await.map(|_| Vec::new())?
        }
        ["read", path, _] => session.read(path).await?,
        ["export", path] => session.download(path).await?,
        ["preview", port] => session.preview(port.parse()?).await?.into(),
        ["checkpoint"] => session.checkpoint().await.map(|()| Vec::new())?,
        ["restore"] => session.restore().await.map(|()| Vec::new())?,
        _ => return Err(format!("no such call: {:?}", words.first()).into()),
    })
}
