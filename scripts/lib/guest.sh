# Builds the static Linux guest with this machine's toolchain, as guest/image/build-guest.sh does in the image.

source "$ROOT/scripts/lib/tools.sh"

# build_static_guest DIRECTORY
build_static_guest() {
  use_rust
  # A directory of its own, where no dynamic build can take its place.
  local target=$TARGET_DIR/static
  # `cargo test` sets these for the tests that start a Worker, and ring is built again whenever they differ.
  unset CARGO_MANIFEST_DIR CARGO_MANIFEST_LINKS OUT_DIR "${!CARGO_PKG_@}"
  say "Building the static guest"
  quietly cargo rustc --manifest-path "$ROOT/Cargo.toml" --target-dir "$target" --profile "$BUILD_PROFILE" \
    --package sandbridge-guest --bin sandbridge-guest -- -C target-feature=+crt-static
  cp "$target/${BUILD_PROFILE/#dev/debug}/sandbridge-guest" "$1/"
}
