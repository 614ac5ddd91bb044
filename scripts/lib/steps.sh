# The steps of scripts/test. Each runs in a subshell, at the root of the checkout.

source "$ROOT/scripts/lib/vm.sh"

# needs STEP: what to `provide` first. Fails if there is no such step.
needs() {
  case ${1%%:*} in
    lint | operations | plugin) ;;
    unit) echo tools ;;
    deploy-check) echo docker ;;
    ship) echo tools docker ;;
    host | bubblewrap | bubblewrap-user | seatbelt | serve | serve-mcp | oldest | newest | vm | vm-arm64) echo shim ;;
    docker | podman) echo shim "${1%%:*}" ;;
    worker | worker-mcp) echo shim worker ;;
    browser) echo shim docker worker browser ;;
    kills) echo shim docker worker ;;
    product) echo shim docker podman worker old_interpreters ;;
    projects) echo shim docker project_tools ;;
    *) return 1 ;;
  esac
}

# run_step STEP[:PART] [FILTER...]
run_step() {
  case $1 in
    lint) lint ;;
    unit) cargo test --no-fail-fast -- "${@:2}" ;;
    operations) test_operations ;;
    plugin) python3 -B -m unittest discover --start-directory tests/plugin ;;
    deploy-check) check_deploy ;;
    ship) check_shipping ;;
    product | projects | browser) cargo test --package sandbridge-tests --test "$1" -- "${@:2}" ;;
    kills) SANDBRIDGE_TEST_KILLS=100 run_step product kills:: --nocapture --test-threads 1 ;;
    projects:short) run_step projects --skip own_user "${@:2}" ;;
    oldest) test_interpreters 3.9 20.6 "${@:2}" ;;
    newest) test_interpreters 3.15 26 "${@:2}" ;;
    vm) test_in_vm amd64 machine "${@:2}" ;;
    vm:short | vm-arm64) test_in_vm "$(vm_architecture "$1")" machine-short "${@:2}" ;;
    *:*) run_suite "${1%%:*}" "${1#*:}" "${@:2}" ;;
    *) run_suite "$1" whole "${@:2}" ;;
  esac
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
