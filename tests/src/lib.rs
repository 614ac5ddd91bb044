//! The harness of Sandbridge's black-box tests. Internal: not part of the product.
//!
//! It reaches the product as users do: through the `sandbridge` binary, an MCP client and HTTP.
//! Everything here blocks, panics with what it saw, and cleans up when dropped.

#![allow(
    clippy::missing_panics_doc,
    clippy::return_self_not_must_use,
    reason = "these are assertions: they panic by design, and what they return is optional"
)]

mod api;
mod bridge;
mod depot;
mod host;
mod mac;
mod machine;
mod package;
mod picture;
mod process;
mod registries;
mod reply;
mod session;
mod target;

use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use api::Api;
pub use bridge::{Bridge, Lease, Server, http};
pub use depot::{Depot, Shelf};
pub use host::{Era, Host, Pending};
pub use machine::{Machine, binary, walk};
pub use package::Package;
pub use picture::{picture, size_of_picture};
pub use process::{Finished, Process, Sleeper, kill_container};
pub use registries::{REGISTRY_SECRET, Registries};
pub use reply::Reply;
pub use session::Session;
pub use target::{NATIVE, Route, Target, target};

/// Settings by their flag's name, such as `("max-output", "1000")`.
pub type Settings<'a> = [(&'a str, &'a str)];

/// The arguments of `sandbridge mcp` that the Claude Code plugin gives.
pub fn plugin_flags() -> Vec<&'static str> {
    static SERVERS: LazyLock<serde_json::Value> = LazyLock::new(|| {
        serde_json::from_str(include_str!("../../plugin/.mcp.json")).expect("the plugin's servers")
    });
    let arguments = SERVERS["mcpServers"]["sandbridge"]["args"].as_array().expect("arguments");
    arguments[1..].iter().filter_map(serde_json::Value::as_str).collect()
}

static RUNTIME: LazyLock<tokio::runtime::Runtime> =
    LazyLock::new(|| tokio::runtime::Runtime::new().expect("a runtime"));

/// Waits for `future` on the runtime that all tests share.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(future)
}

/// A word that no other test or run uses.
pub fn unique() -> String {
    format!("t{:016x}", fastrand::u64(..))
}

/// A `SANDBRIDGE_TEST_*` variable that `scripts/test` provides.
pub fn provided(name: &str) -> String {
    std::env::var(format!("SANDBRIDGE_TEST_{name}")).unwrap_or_else(|_| {
        panic!("SANDBRIDGE_TEST_{name} is not set: run this through `scripts/test env`")
    })
}

/// Waits until `holds`. The bound is there to end a failing test, not to measure speed.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_mins(1);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// Lets a product's timer run out.
pub fn pause(seconds: u64) {
    std::thread::sleep(Duration::from_secs(seconds));
}

/// Asserts that `text` has all of `words`. A setting may be spelled as its flag or its variable.
#[track_caller]
pub fn assert_mentions(text: &str, words: &[&str]) {
    let fold = |text: &str| text.to_lowercase().replace('_', "-");
    for word in words {
        assert!(fold(text).contains(&fold(word)), "no {word:?} in: {text}");
    }
}

/// Starts a loopback HTTP server that gives `answer`s and records its requests.
pub fn mock(answer: impl wiremock::Respond + 'static) -> wiremock::MockServer {
    block_on(async {
        let server = wiremock::MockServer::builder().start().await;
        let everything = wiremock::Mock::given(wiremock::matchers::any());
        server.register(everything.respond_with(answer)).await;
        server
    })
}

/// The requests that a [`mock`] has had.
pub fn requests(server: &wiremock::MockServer) -> Vec<wiremock::Request> {
    block_on(server.received_requests()).expect("recording is on")
}
