# The steps of scripts/test. Each runs in a subshell, at the root of the checkout.

source "$ROOT/scripts/lib/vm.sh"
source "$ROOT/scripts/lib/wheel.sh"

# Every step, in the order in which they run. LINUX and MACOS give the set that it belongs to there, and any
# part of it that is enough for that set. NEEDS is what to `provide` first.
STEPS='
# STEP          LINUX              MACOS              NEEDS                                       COMMAND
vm              integration:short  -                  shim                                        test_machine amd64
lint            quick              quick              -                                           lint
unit            quick              quick              tools                                       test_units
plugin          quick              quick              -                                           test_plugin
operations      integration        integration        -                                           test_operations
deploy-check    integration        -                  docker                                      check_deploy
host            integration:short  integration:short  shim                                        test_suite
bubblewrap      integration:short  -                  shim                                        test_suite
serve           integration:short  integration:short  shim                                        test_suite
serve-mcp       integration:short  integration:short  shim                                        test_suite
podman          integration:short  -                  shim,podman                                 test_suite
bubblewrap-user quick              -                  shim                                        test_suite
seatbelt        -                  quick              shim                                        test_suite
mac-on-linux    integration:short  -                  shim                                        test_suite
docker          integration        -                  shim,docker                                 test_suite
oldest          integration        integration        shim                                        test_interpreters 3.9 20.6
newest          integration        integration        shim                                        test_interpreters 3.15 26
worker          integration        -                  shim,worker                                 test_suite
worker-mcp      integration:short  -                  shim,worker                                 test_suite
product         integration        -                  shim,docker,podman,worker,old_interpreters  test_black_box product
projects        integration:short  -                  shim,docker,project_tools,browser           test_projects
browser         integration        -                  shim,docker,worker,browser                  test_black_box browser
mcp-hosts       integration        -                  shim,worker,mcp_hosts                       test_mcp_hosts
python          integration        integration        shim                                        test_python auto
python-docker   integration:short  -                  shim,docker                                 test_python docker
python-worker   integration:short  -                  shim,worker                                 test_python worker
kills           -                  -                  shim,docker,worker                          test_kills
ship            -                  -                  tools,docker                                check_shipping
wheel           -                  integration        tools                                       check_wheel
vm-arm64        -                  -                  shim                                        test_machine arm64
'

# steps_in SET...: the steps of those sets on this system, as STEP or STEP:PART.
steps_in() {
  local column=3
  ! is_linux || column=2
  awk -v column=$column -v sets=" $* " '
    { split($column, place, ":") }
    NF && index(sets, " " place[1] " ") { print $1 (place[2] ? ":" place[2] : "") }' <<<"$STEPS"
}

# row_of STEP[:PART]: fails if there is no such step.
row_of() { awk -v step="${1%%:*}" '$1 == step { print; found = 1 } END { exit !found }' <<<"$STEPS"; }

# needs STEP[:PART]
needs() { row_of "$1" | awk '$4 != "-" { gsub(",", " ", $4); print $4 }'; }

# run_step STEP[:PART] [FILTER...]: its command finds the two halves of that name in STEP and PART.
run_step() {
  local STEP=${1%%:*} PART=whole row
  [[ $1 != *:* ]] || PART=${1#*:}
  read -ra row < <(row_of "$1")
  "${row[@]:4}" "${@:2}"
}

test_units() { cargo test --no-fail-fast -- "$@"; }

test_plugin() { python3 -B -m unittest discover --start-directory tests/plugin; }

test_suite() { run_suite "$STEP" "$PART" "$@"; }

# test_black_box PROGRAM [FILTER...]
test_black_box() { cargo test --package sandbridge-tests --test "$1" -- "${@:2}"; }

test_projects() {
  [[ $PART != short ]] || set -- --skip own_user "$@"
  test_black_box projects "$@"
}

test_mcp_hosts() {
  export SANDBRIDGE_TEST_BIN=${SANDBRIDGE_TEST_BIN:-$TARGET_DIR/debug/sandbridge}
  node --test --test-name-pattern="${1:-.}" tests/mcp-hosts/hosts.test.mjs
}

# test_python TARGET [FILTER]: the package, as its wheel installs it. The short part leaves out the frameworks' suites.
test_python() {
  use_python_package
  local home tests=tests/python
  [[ $PART != short ]] || tests+=/test_calls.py
  home=$(temporary_directory)
  at_exit rm -rf "$home"
  tar -c pyproject.toml examples tests/python | tar -x -C "$home"
  cd "$home" || exit
  local pytest=(env SANDBRIDGE_TEST_TARGET="$1" "$PYTHON_PACKAGE/bin/python" -m pytest --quiet "$tests" -k "${2:-}")
  if [[ $1 == auto ]]; then
    as_plain_user "$home" "${pytest[@]}"
  else
    SANDBRIDGE_DATA_DIR=$home/data SANDBRIDGE_CACHE_DIR=$home/cache "${pytest[@]}"
  fi
}

test_kills() { SANDBRIDGE_TEST_KILLS=100 test_black_box product kills:: --nocapture --test-threads 1; }

# test_machine ARCHITECTURE [FILTER...]: emulating another processor is too slow for more than the short part.
test_machine() {
  local part=machine
  [[ $PART != short && $1 == amd64 ]] || part='machine-short'
  test_in_vm "$1" $part "${@:2}"
}

vm_architecture() { if [[ $1 == vm-arm64 ]]; then echo arm64; else echo amd64; fi; }

# test_interpreters PYTHON NODE [FILTER...]
test_interpreters() {
  local native=seatbelt found
  ! is_linux || native=bubblewrap
  use_conda interpreters "python=$1" "nodejs=$2" pip
  # shellcheck disable=SC2016 # The sandbox expands it.
  found=$("$TARGET_DIR/debug/sandbridge" run --backend $native -l shell -c 'echo $(python3 -V) $(node -v)')
  [[ $found == "Python $1."*" v$2."* ]] || die "sandboxes have $found, and not Python $1 and Node $2"
  run_suite $native interpreters "${@:3}"
}

lint() {
  use_rust
  use_linters
  use_node_modules
  local check failed=
  for check in rustfmt layers clippy clippy_wasm macos rustdoc ruff mypy shellcheck oxlint tsc acorn actionlint; do
    say "--> $check"
    ("lint_$check") || failed+=" $check"
  done
  [[ -z $failed ]] || die "these checks failed:$failed"
}

lint_rustfmt() { cargo fmt --all --check; }

lint_layers() { scripts/check-layers; }

lint_clippy() { cargo clippy --locked --workspace --exclude sandbridge-worker --all-targets -- -D warnings; }

lint_clippy_wasm() {
  use_rust_target "$WASM_TARGET"
  cargo clippy --package sandbridge-worker --target "$WASM_TARGET" -- -D warnings
}

lint_macos() {
  use_rust_target "$MACOS_TARGET"
  # ring's build script wants a C compiler for the target, and a type check can do without it.
  local ring
  ring=ring_core_$(cargo pkgid ring | sed 's/.*@//; s/\./_/g')_
  cargo check --package sandbridge --package sandbridge-guest --target "$MACOS_TARGET" \
    --config "target.$MACOS_TARGET.$ring.rustc-cfg=[]"
}

lint_rustdoc() { RUSTDOCFLAGS='-D warnings' cargo doc --no-deps; }

lint_ruff() { ruff check --quiet && ruff format --check --quiet; }

lint_mypy() { mypy; }

lint_shellcheck() { { files '*.sh' && files_starting_with '#!.*[/ ](ba)?sh$'; } | sort -u | xargs shellcheck; }

lint_oxlint() { oxlint --deny-warnings; }

lint_tsc() { tsc; }

# Cargo cannot fetch from npm, so the guest holds a copy of the pinned package's parser.
lint_acorn() {
  cmp node_modules/acorn/dist/acorn.js guest/runtimes/javascript/vendor/acorn.cjs &&
    cmp node_modules/acorn/LICENSE guest/runtimes/javascript/vendor/acorn.LICENSE
}

lint_actionlint() { actionlint; }

# files PATTERN: those that Git has or would add.
files() { git ls-files --cached --others --exclude-standard "$1"; }

files_starting_with() { git grep --untracked --line-number --extended-regexp "^$1" | sed -n 's/:1:.*//p'; }

test_operations() {
  use_node_modules
  node --test --test-concurrency=2 'tests/operations/*.test.mjs'
}

check_deploy() {
  use_local_wrangler
  bundle=$(temporary_directory)
  at_exit rm -rf "$bundle"
  wrangler deploy --dry-run --outdir "$bundle"
}

# Installs the last commit as a user would, and runs a release archive and a wheel of the checkout.
check_shipping() {
  scratch=$(temporary_directory)
  at_exit rm -rf "$scratch"
  cargo install --git "file://$ROOT" --locked --target-dir "$TARGET_DIR/install" --root "$scratch/cargo" sandbridge
  mkdir "$scratch/archive" "$scratch/empty"
  tar -xzf "$(scripts/package "$scratch")" -C "$scratch/archive" --strip-components 1

  cd "$scratch/empty" || exit
  export SANDBRIDGE_DATA_DIR=$scratch/data
  [[ -z $BUILD_ARGS ]] || export SANDBRIDGE_IMAGE_BUILD_ARG=$BUILD_ARGS
  check_shim "$scratch/cargo/bin/sandbridge"
  check_shim "$scratch/archive/sandbridge"
  UV_CACHE_DIR=$scratch/uv check_shim uvx --offline --from "$scratch"/*.whl sandbridge
  check_python "$scratch"/*.whl
  CARGO_TARGET_DIR=$TARGET_DIR/install check_python "git+file://$ROOT"
}

# check_python REQUIREMENT: installs it with pip, and runs the first example of two pages in an empty directory.
check_python() {
  local home
  home=$(temporary_directory)
  at_exit rm -rf "$home"
  uv venv --quiet --seed --python /usr/bin/python3 "$home/venv"
  "$home/venv/bin/pip" install --quiet "$1"
  cp "$ROOT"/{README.md,docs/python.md,tests/python/first_example.py} "$home"
  mkdir "$home/empty"
  (cd "$home/empty" && as_plain_user "$home" "$home/venv/bin/python" ../first_example.py ../README.md ../python.md)
  say "ok: the Python examples, from $1"
}

# as_plain_user HOME COMMAND...: root gives HOME to nobody, and runs COMMAND as that user.
as_plain_user() {
  local command=(env HOME="$1" SANDBRIDGE_DATA_DIR="$1/data" SANDBRIDGE_CACHE_DIR="$1/cache" "${@:2}")
  if [[ $EUID == 0 ]] && is_linux; then
    chown -R 65534:65534 "$1"
    command=(setpriv --reuid 65534 --regid 65534 --clear-groups "${command[@]}")
  fi
  "${command[@]}"
}

# Runs `doctor --full` from a wheel of the checkout, as a new user would.
check_wheel() {
  scratch=$(temporary_directory)
  at_exit rm -rf "$scratch"
  scripts/package "$scratch"
  mkdir "$scratch/empty"
  cd "$scratch/empty" || exit
  UV_CACHE_DIR=$scratch/uv uvx --offline --from "$scratch"/*.whl sandbridge doctor --full
}

# check_shim COMMAND...
check_shim() {
  local backend answer
  for backend in bubblewrap docker; do
    answer=$("$@" run --backend "$backend" -l python -c 'print(6 * 7)')
    [[ $answer == 42 ]] || die "$* on $backend printed '$answer' instead of 42"
    say "ok: $* on $backend"
  done
}
