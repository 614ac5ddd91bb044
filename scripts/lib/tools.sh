# Puts the tools on PATH. The machine's own are used where they are recent enough.

source "$ROOT/scripts/lib/packages.sh"

WASM_TARGET=wasm32-unknown-unknown
MACOS_TARGET=aarch64-apple-darwin
CONDA_RUST=1.96.0

# at_least MINIMUM COMMAND...: whether the first version that COMMAND prints is MINIMUM or later.
at_least() {
  local version
  version=$("${@:2}" 2>/dev/null | grep -Eo '[0-9]+(\.[0-9]+)+' | sed -n 1p) || return 1
  printf '%s\n' "$1" "$version" | sort -CV
}

use_rust() {
  need_system cc build-essential
  at_least 1.95 rustc --version || use_conda_rust
}

# worker-build links to it.
use_openssl() {
  is_linux || return 0
  need_system pkg-config pkg-config
  pkg-config --exists openssl || locked apt install_system_packages libssl-dev
}

# use_rust_target TARGET: may switch to another toolchain, so call it in a subshell.
use_rust_target() {
  use_rust
  add_rust_target "$1" && return
  use_conda_rust
  # Two compilers that share a directory rebuild each other's work.
  export CARGO_TARGET_DIR=$TARGET_DIR/conda
}

add_rust_target() {
  has_rust_target "$1" || locked rustup rustup target add "$1" >/dev/null 2>&1 || true
  has_rust_target "$1"
}

has_rust_target() { [[ -d $(rustc --print target-libdir --target "$1") ]]; }

use_conda_rust() {
  use_conda rust "rust=$CONDA_RUST" "rust-std-$WASM_TARGET=$CONDA_RUST" "rust-std-$MACOS_TARGET=$CONDA_RUST"
}

use_node() { at_least 22.19 node --version || use_conda node nodejs=24; }

use_go() { at_least 1.24 go version || use_conda go go-nocgo=1.26; }

use_uv() { have uv || use_conda uv uv; }

# macOS comes with Seatbelt and Python.
use_native_sandbox() {
  is_linux || return 0
  need_system bwrap bubblewrap
  need_system python3 python3 python3-pip python3-venv
}

# Pinned, so that a new release's rules cannot fail an old commit.
use_linters() {
  use_conda linters shellcheck=0.11 actionlint=1.7
  use_uv
  use_python_tool ruff 0.16.9
  use_python_tool mypy 2.3.0
}

use_python_tool() {
  cached "$1-$2" install_python_tool "$1==$2"
  PATH=$CACHE/$1-$2/bin:$PATH
}

install_python_tool() { UV_TOOL_DIR=$2 UV_TOOL_BIN_DIR=$2/bin uv tool install "$1"; }

use_node_tool() {
  local name=${1##*/}-$2
  cached "$name" npm install --global --no-audit --no-fund "$1@$2" --prefix
  PATH=$CACHE/$name/bin:$PATH
}

# wrangler, the JavaScript linters and the MCP peers of the tests.
use_node_modules() {
  use_node
  locked node-modules install_node_modules
  PATH=$ROOT/node_modules/.bin:$PATH
}

install_node_modules() {
  local installed=$ROOT/node_modules/.installed-lock
  cmp -s "$ROOT/package-lock.json" "$installed" && return
  say "Installing $ROOT/node_modules"
  (cd "$ROOT" && npm ci --silent --no-audit --no-fund >&2)
  cp "$ROOT/package-lock.json" "$installed"
}
