//! `sandbridge serve`.

use anyhow::{Context, Result, ensure};
use sandbridge_service::routes::Secrets;
use tokio::net::TcpListener;
use tokio::time::timeout;

use crate::platform::{log, stop_signal};
use crate::router::Router;
use crate::settings::{Config, variable};
use crate::{bridge, server};

pub async fn serve(mut config: Config, address: &str) -> Result<()> {
    let secrets = Secrets::read(variable);
    ensure!(
        secrets.has_current(),
        "BRIDGE_SECRET is not set. Make one with `openssl rand -hex 32`"
    );
    // The bridge URL is ignored. If the user has set one for other commands, it may well be this server's own.
    config.shim.bridge_url = None;
    let mut chain = config.chain();
    chain.backends.retain(|backend| backend.abilities().local);
    ensure!(
        !chain.backends.is_empty(),
        "serve runs code on this machine; choose a local --backend"
    );
    let listener = TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address:?} (HOST:PORT)"))?;
    let stop = stop_signal()?;
    let longest_call = config.shared.longest_call();

    Router::run(config, chain, async |router| {
        log(format_args!("listening on http://{}", listener.local_addr()?));
        let connections = server::serve(listener, bridge::over(router, secrets), stop).await;
        let stop_now = stop_signal()?;
        log("finishing the calls under way; a second signal ends them");
        let draining = async {
            connections.wait().await;
            // Some calls go on after their callers have hung up.
            router.pool.drain().await;
        };
        tokio::select! {
            _ = timeout(longest_call, draining) => {}
            _ = stop_now => {}
        }
        Ok(())
    })
    .await
}
