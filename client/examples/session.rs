//! Sums a column on a bridge, and follows a job. It reads `SANDBRIDGE_BRIDGE_URL` and `SANDBRIDGE_TOKEN`.
//! `sandbridge serve` starts a bridge on this machine.

use std::env;

use futures::TryStreamExt;
use sandbridge_client::{Client, JobEvent};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let url = env::var("SANDBRIDGE_BRIDGE_URL")?;
    let client = Client::builder(&url, env::var("SANDBRIDGE_TOKEN")?).build()?;
    let demo = client.session("demo")?;

    demo.upload("prices.txt", "3\n4.5\n").await?;
    let cell = demo.python("sum(float(line) for line in open('files/prices.txt'))").await?;
    if !cell.exit.success() {
        return Err(cell.stderr.into());
    }
    println!("total: {}", cell.value.unwrap_or_default());

    let mut job =
        demo.command("for step in 1 2 3; do echo step $step; sleep 1; done").spawn().await?;
    while let Some(event) = job.try_next().await? {
        match event {
            JobEvent::Stdout(text) | JobEvent::Stderr(text) => print!("{text}"),
            JobEvent::Notice(notice) => eprintln!("{}", notice.message),
            JobEvent::Exit(exit) => println!("succeeded: {}", exit.success()),
        }
    }
    Ok(demo.end().await?)
}
