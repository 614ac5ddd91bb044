#!/bin/sh
# Builds the static guest in the Dockerfile's copy of the workspace, which lacks the other crates.
# TARGETARCH is the image's processor, which the classic builder leaves unset: it builds only for its own.
set -eu
cd /source

guest=/usr/local/bin/sandbridge-guest
case ${TARGETARCH:-} in
amd64) cpu=x86_64 elf_machine=62 ;;
arm64) cpu=aarch64 elf_machine=183 ;;
*) cpu=$(uname -m) elf_machine= ;;
esac

if [ -x $guest ]; then
    [ -z "$elf_machine" ] || [ "$(od -An -j18 -N1 -tu1 $guest)" -eq "$elf_machine" ] && exit
    echo "GUEST_IMAGE's guest is not for $TARGETARCH. Add the build argument GUEST_PLATFORM=linux/$TARGETARCH" >&2
    exit 1
fi

target=$cpu-unknown-linux-gnu
linker=cc
if [ "$cpu" != "$(uname -m)" ]; then
    apt-get update
    apt-get install --yes --no-install-recommends "gcc-$(echo "$cpu" | tr _ -)-linux-gnu" "libc6-dev-$TARGETARCH-cross"
    rustup target add "$target"
    linker=$cpu-linux-gnu-gcc
fi

sed -i -e 's/^members = .*/members = ["protocol", "guest"]/' -e '/^default-members = /d' Cargo.toml
# Not --locked: Cargo drops the other crates' packages from the lock file, and keeps the versions of the rest.
CARGO_HOME=/source/.cargo-home cargo rustc --release --target "$target" --package sandbridge-guest \
    --bin sandbridge-guest -- -C target-feature=+crt-static -C "linker=$linker"
install "target/$target/release/sandbridge-guest" $guest
rm -rf target .cargo-home
