//! The two promises: what a release offered keeps working, and what it stored opens whole.
//!
//! `record.py` wrote the fixtures with the release that their folder names. They never change.

mod client;
mod stored;
mod surface;

use serde_json::Value;

fn path(name: &str) -> String {
    format!("{}/product/promises/{name}", env!("CARGO_MANIFEST_DIR"))
}

fn fixture(name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(path(name)).unwrap()).unwrap()
}

/// The fixture called `name` of each release.
fn of_each_release(name: &str) -> [Value; 2] {
    ["57e1eb0", "638cb90"].map(|release| fixture(&format!("{release}/{name}")))
}
