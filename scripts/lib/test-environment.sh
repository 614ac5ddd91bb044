# What the tests are given: programs on PATH, running services and SANDBRIDGE_TEST_* variables.

source "$ROOT/scripts/lib/worker.sh"

provided=' '

# provide NEED...: sets up each at most once.
provide() {
  local need
  for need in "$@"; do
    [[ $provided == *" $need "* ]] || "provide_$need"
    provided+="$need "
  done
}

provide_tools() {
  use_rust
  use_openssl
  use_go
  use_uv
  use_node_modules
  use_native_sandbox
  export SANDBRIDGE_TEST_NODE_MODULES=$ROOT/node_modules
}

provide_shim() {
  provide tools
  cargo build --manifest-path "$ROOT/Cargo.toml" --package sandbridge
  export SANDBRIDGE_TEST_SHARED_CACHE=$CACHE/shared
  [[ $EUID == 0 ]] && is_linux || return 0
  setpriv --reuid 65534 --regid 65534 --clear-groups test -x "$TARGET_DIR/debug/sandbridge" || copy_for_nobody
}

# Root runs some tests as nobody, who cannot enter a checkout in root's home.
copy_for_nobody() {
  local public
  public=$(temporary_directory)
  at_exit rm -rf "$public"
  cp -R "$TARGET_DIR/debug/sandbridge" "$ROOT/node_modules" "$public"
  chmod -R a+rX "$public"
  export SANDBRIDGE_TEST_BIN=$public/sandbridge SANDBRIDGE_TEST_NODE_MODULES=$public/node_modules
}

# For the tests of what a user of an unsupported version is told. They stay off PATH.
provide_old_interpreters() {
  local path=$PATH
  use_conda interpreters python=3.8 nodejs=12
  export SANDBRIDGE_TEST_OLD_INTERPRETERS=${PATH%%:*}
  use_conda interpreters python=3.9 nodejs=20.6 pip
  export SANDBRIDGE_TEST_OTHER_PYTHON=${PATH%%:*}
  PATH=$path
}

provide_browser() { need_system chromium chromium; }

# The tools of the projects in the differential test, outside the system as users have them. They stay off PATH.
provide_project_tools() {
  local path=$PATH
  need_system make make
  need_system java default-jdk-headless
  need_system mvn maven
  /usr/bin/python3 -c 'import ensurepip' 2>/dev/null || locked apt install_system_packages python3-venv
  UV_PYTHON=/usr/bin/python3 use_python_tool poetry 2.2.1
  use_node_tool pnpm 12.30.1
  use_node_tool yarn 1.22.22
  export SANDBRIDGE_TEST_PROJECT_TOOLS=${PATH%":$path"}
  PATH=$path
}

# The MCP hosts, from their makers' packages. They stay off PATH, and are given nothing of this machine's settings.
provide_mcp_hosts() {
  local path=$PATH
  use_node_tool @anthropic-ai/claude-code 2.1.358
  use_node_tool @openai/codex 0.177.4
  use_node_tool @google/gemini-cli 0.72.0
  use_node_tool opencode-ai 1.19.5
  export SANDBRIDGE_TEST_MCP_HOSTS=${PATH%":$path"}
  PATH=$path
}

provide_docker() {
  use_docker
  provide_image docker
}

provide_podman() {
  use_podman
  provide_image podman
}

provide_image() {
  use_image "$1"
  export SANDBRIDGE_TEST_IMAGE=$IMAGE SANDBRIDGE_TEST_SH_IMAGE=$SH_IMAGE SANDBRIDGE_TEST_BUILD_ARGS=$BUILD_ARGS
}

provide_worker() {
  provide docker
  local log=$TARGET_DIR/worker.log secret server
  secret=$(random_hex 16)
  # Built here, where its errors can be seen.
  build_worker
  mkdir -p "$TARGET_DIR"
  # A new file, since the Worker of another run may still be writing to the old one.
  rm -f "$log" && touch "$log"
  PORT=0 BRIDGE_SECRET=$secret "$ROOT/scripts/dev" >>"$log" 2>&1 &
  server=$!
  at_exit stop "$server"
  wait_for 600 is_ready_or_has_ended "$log" "$server" || true
  SANDBRIDGE_TEST_WORKER_URL=$(sed -n 's/^ready on //p' "$log")
  [[ -n $SANDBRIDGE_TEST_WORKER_URL ]] || die "the Worker did not start:"$'\n'"$(tail -n 30 "$log")"
  export SANDBRIDGE_TEST_WORKER_URL SANDBRIDGE_TEST_WORKER_SECRET=$secret
  say "The Worker is at $SANDBRIDGE_TEST_WORKER_URL, and logs to $log"
}

is_ready_or_has_ended() { grep -q '^ready on ' "$1" || ! kill -0 "$2"; }
