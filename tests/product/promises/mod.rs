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
    serde_json::from_slice(&std::fs::read(path(&format!("57e1eb0/{name}"))).unwrap()).unwrap()
}
