# Builds the Worker, and lets wrangler run on this machine.

source "$ROOT/scripts/lib/images.sh"

WORKER_BUILD=$ROOT/bridge-worker/build
SIDECAR_IMAGE=sandbridge-dev-sidecar:latest

build_worker() { locked worker update_worker; }

# copy_worker DIRECTORY
copy_worker() {
  build_worker
  locked worker cp -R "$WORKER_BUILD" "$1"
}

update_worker() {
  local version
  version=$BUILD_PROFILE-$(source_digest Cargo.toml Cargo.lock protocol service bridge-worker/{Cargo.toml,src})
  grep -qsx "$version" "$WORKER_BUILD/version" && return
  use_worker_tools
  rm -f "$WORKER_BUILD/version"
  (cd "$ROOT/bridge-worker" && worker-build "--$BUILD_PROFILE" >&2)
  echo "$version" >"$WORKER_BUILD/version"
}

# Names each program that worker-build would otherwise download from a release page.
use_worker_tools() {
  use_rust_target "$WASM_TARGET"
  use_openssl
  use_node_modules
  use_crate worker-build "$(locked_version worker)"
  use_crate wasm-bindgen-cli "$(locked_version wasm-bindgen)"
  WASM_BINDGEN_BIN=$(command -v wasm-bindgen)
  export WASM_BINDGEN_BIN ESBUILD_BIN=$ROOT/node_modules/.bin/esbuild
  if have micromamba; then
    use_conda binaryen 'binaryen>=121'
    WASM_OPT_BIN=$(command -v wasm-opt)
    export WASM_OPT_BIN
  fi
}

locked_version() { sed -n "/^name = \"$1\"\$/{n;s/^version = \"\(.*\)\"/\1/p;}" "$ROOT/Cargo.lock"; }

# For wrangler's local commands: no calls home, an engine that it can drive, and the image's bases.
use_local_wrangler() {
  export WRANGLER_SEND_METRICS=false WRANGLER_SEND_ERROR_REPORTS=false WRANGLER_HIDE_BANNER=true
  export WRANGLER_WRITE_LOGS=false CLOUDFLARE_CF_FETCH_ENABLED=false
  # wrangler would store a trace of every request in SQLite, which slows each by milliseconds.
  export X_LOCAL_OBSERVABILITY=${X_LOCAL_OBSERVABILITY:-false}
  use_node_modules
  use_docker
  use_image docker
  export WRANGLER_DOCKER_BIN=$ROOT/scripts/local/docker-for-wrangler BUILD_ARGS
}

# `wrangler dev` reaches each container through Cloudflare's sidecar, or else through our stand-in.
use_sidecar() {
  local sidecar
  sidecar=$(grep -om 1 'cloudflare/proxy-everything:[^"]*' "$ROOT/node_modules/wrangler/wrangler-dist/cli.js")
  can_pull docker "$sidecar" && return
  locked images-docker build_sidecar
  export MINIFLARE_CONTAINER_EGRESS_IMAGE=$SIDECAR_IMAGE
}

build_sidecar() {
  local version context
  version=$(source_digest scripts/local/sidecar)
  is_current docker "$SIDECAR_IMAGE" "$version" && return
  context=$(temporary_directory)
  at_exit rm -rf "$context"
  use_rust
  rustc --edition 2024 -O -C target-feature=+crt-static -o "$context/sidecar" "$ROOT/scripts/local/sidecar/sidecar.rs"
  cp "$ROOT/scripts/local/sidecar/Dockerfile" "$context/"
  update_image docker "$SIDECAR_IMAGE" "$version" "$context"
}
