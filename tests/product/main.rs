//! Tests that choose their own backend: the command line, settings, and operating a bridge.

/// Makes each of these functions of a `Server` into two tests.
macro_rules! on_both_servers {
    ($($test:ident),+ $(,)?) => {
        mod serve {
            $(#[test] fn $test() { super::$test(sandbridge_tests::Server::Serve) })+
        }
        mod worker {
            $(#[test] fn $test() { super::$test(sandbridge_tests::Server::Worker) })+
        }
    };
}

mod allow;
mod cache;
mod clawql;
mod cli;
mod client;
mod clients;
mod company;
mod containers;
mod durability;
mod exec_route;
mod free_space;
mod history;
mod install;
mod jobs;
mod kills;
mod large_files;
mod mac;
mod mcp_http;
mod mcp_stdio;
mod network;
mod oauth;
mod overload;
mod planted;
mod programs;
mod project;
mod promises;
mod secrets;
mod selection;
mod serve;
mod sleep;
mod snapshots;
mod stalls;
mod team;
#[cfg(target_os = "linux")]
mod template;
mod tools_route;
mod versions;

use sandbridge_tests::{Bridge, Machine, NATIVE, Server};

/// A machine that uses this system's own sandbox.
fn native() -> Machine {
    Machine::on(NATIVE.name())
}

/// The one bridge, beside the default one, that tests share. Its log can be read.
fn configured(server: Server) -> &'static Bridge {
    Bridge::shared(server, &[("allowed-origins", "https://app.example"), ("max-file-size", "1MB")])
}

/// A Worker that is `script`, which finds the real one in `./real`. `variables` are for `scripts/dev`.
fn wrapped_worker(script: &str, variables: &[(&str, &str)]) -> Bridge {
    let machine = Machine::default();
    machine.write("worker/index.js", script);
    for file in ["index.js", "index_bg.wasm"] {
        let built = format!("{}/../bridge-worker/build/{file}", env!("CARGO_MANIFEST_DIR"));
        machine.write(&format!("worker/real/{file}"), std::fs::read(built).unwrap());
    }
    Bridge::worker_with(&[&[("WORKER_DIRECTORY", &*machine.path("worker"))], variables].concat())
}

/// A loopback port that refuses connections for as long as the socket is held.
fn closed_port() -> (tokio::net::TcpSocket, String) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    (socket, address)
}
