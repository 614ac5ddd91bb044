//! Sums a column on a bridge, and follows a job. It reads `SANDBRIDGE_BRIDGE_URL` and `SANDBRIDGE_TOKEN`.

use std::env;

use futures::TryStreamExt;
use sandbridge_client::{Client, JobEvent};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let url = env::var("SANDBRIDGE_BRIDGE_URL")?;
    let client = Client::builder(&url, env::var("SANDBRIDGE_TOKEN")?).build()?;
    let demo = client.session("demo")?;

    demo.upload("prices.txt", "3\n4.5\n").await?;
    demo.python("prices = [float(line) for line in open('files/prices.txt')]").await?;
    let total = demo.python("sum(prices)").await?;
    println!("total: {}", total.value.unwrap_or(total.stderr));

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
