#!/bin/sh
# Builds the static guest in the Dockerfile's copy of the workspace, which lacks the other crates.
set -eu
cd /source

sed -i -e 's/^members = .*/members = ["protocol", "guest"]/' -e '/^default-members = /d' Cargo.toml
# Not --locked: Cargo drops the other crates' packages from the lock file, and keeps the versions of the rest.
CARGO_HOME=/source/.cargo-home \
  cargo rustc --release --package sandbridge-guest --bin sandbridge-guest -- -C target-feature=+crt-static
install target/release/sandbridge-guest /usr/local/bin/
rm -rf target .cargo-home
