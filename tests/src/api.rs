//! A web API on loopback, for sandboxes to call. `api-mock.cjs` has its routes.

use std::io::{BufRead, BufReader};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use crate::{Machine, Process, http, provided};

/// The API's addresses.
pub struct Api {
    /// Without TLS.
    pub plain: String,
    /// With a certificate from an authority of its own.
    pub secure: String,
    /// That authority's certificate, in PEM.
    pub authority: String,
}

impl Api {
    /// The one that all tests share.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Api> = LazyLock::new(|| {
            let machine = Machine::default();
            machine.make_certificates();
            let mut node = Command::new("node");
            node.args(["-e", include_str!("api-mock.cjs"), "-", &machine.path("work/server.pem")]);
            let (process, stdin, stdout) =
                Process::piped(node.env("NODE_PATH", provided("NODE_MODULES")));
            std::mem::forget((process, stdin));
            let ports = BufReader::new(stdout).lines().next().expect("a line").expect("text");
            let (plain, secure) = ports.split_once(' ').expect("two ports");
            Api {
                plain: format!("http://127.0.0.1:{plain}"),
                secure: format!("https://127.0.0.1:{secure}"),
                authority: machine.read("work/authority.crt").expect("a certificate"),
            }
        });
        &SHARED
    }

    /// The headers of each request whose address has `mark`.
    pub fn seen(&self, mark: &str) -> Vec<Value> {
        let answer = http().get(format!("{}/seen", self.plain)).send();
        let all: Vec<Value> = answer.and_then(reqwest::blocking::Response::json).expect("a list");
        let marked =
            all.iter().filter(|it| it["url"].as_str().is_some_and(|url| url.contains(mark)));
        marked.map(|request| request["headers"].clone()).collect()
    }
}
