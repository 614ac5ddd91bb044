# What every script shares: where things are, messages, locks and clean-up.
# Written for the bash 3.2 that macOS ships.

set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# Not in root's home, where the plain user of some tests could not reach the tools.
if [[ $EUID == 0 && -d /var/cache ]]; then CACHE=/var/cache; else CACHE=$HOME/.cache; fi
CACHE=${XDG_CACHE_HOME:-$CACHE}/sandbridge-dev
# shellcheck disable=SC2034
TARGET_DIR=${CARGO_TARGET_DIR:-$ROOT/target}
# Cargo's profile for the Worker and the image's guest.
BUILD_PROFILE=${BUILD_PROFILE:-release}

say() { printf '%s\n' "$*" >&2; }

# die PROBLEM [HINT...]
die() {
  say "error: $1"
  shift
  [[ $# == 0 ]] || printf 'hint: %s\n' "$@" >&2
  exit 1
}

have() { command -v "$1" >/dev/null; }

is_linux() { [[ $(uname -s) == Linux ]]; }

# A short digest of standard input, to name a cached thing after what it is made from.
digest() { git hash-object --stdin | cut -c 1-12; }

# source_digest PATH...: a digest of the files under these paths of the checkout.
source_digest() {
  (cd "$ROOT" && find "$@" -type f -exec cksum {} +) | LC_ALL=C sort | digest
}

# wait_for SECONDS COMMAND...: succeeds as soon as COMMAND does.
wait_for() {
  local deadline=$((SECONDS + $1))
  shift
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || return 1
    sleep 0.2
  done
}

# quietly COMMAND...: shows COMMAND's output only if it fails.
quietly() {
  local output status
  # Unlike `|| ...`, this leaves `set -e` in force inside COMMAND.
  set +e
  output=$(set -e && "$@" 2>&1)
  status=$?
  set -e
  [[ $status == 0 ]] || say "$output"
  return "$status"
}

# lock OPERATION <FILE: flock(2), for which macOS has no command. The lock stays with the open file.
lock() { perl -MFcntl=:flock -e "exit !flock STDIN, $1"; }

# locked NAME COMMAND...: runs COMMAND in a subshell, one script at a time.
locked() {
  mkdir -p "$CACHE/locks"
  (
    lock LOCK_EX <&9
    "${@:2}" 9>&-
    exit # Or bash may replace itself with COMMAND, and close the file.
  ) 9>"$CACHE/locks/$1"
}

# cached NAME COMMAND...: fills $CACHE/NAME with `COMMAND... DIRECTORY`, unless that has been done.
cached() {
  [[ -e $CACHE/$1/.complete ]] || locked "$1" fill_cache "$CACHE/$1" "${@:2}"
}

fill_cache() {
  [[ ! -e $1/.complete ]] || return 0
  say "Installing $1"
  rm -rf "$1"
  quietly "${@:2}" "$1"
  touch "$1/.complete"
}

# at_exit COMMAND...: runs COMMAND when this shell or subshell ends, the latest registered first.
at_exit() {
  exit_commands[BASH_SUBSHELL]="$(printf '%q ' "$@"); ${exit_commands[BASH_SUBSHELL]:-}"
  # shellcheck disable=SC2064
  trap "set +e; trap '' HUP INT PIPE TERM; ${exit_commands[BASH_SUBSHELL]}" EXIT
  trap 'exit 129' HUP
  trap 'exit 130' INT
  trap 'exit 143' TERM
}

# stop PID: ends a child of this script and waits for it.
stop() {
  kill "$1" 2>/dev/null || true
  wait "$1" 2>/dev/null || true
}

temporary_directory() { mktemp -d "${TMPDIR:-/tmp}/sandbridge.XXXXXX"; }

random_hex() { od -An -N "$1" -tx1 /dev/urandom | tr -d ' \n'; }

# usage ARGUMENT: prints the script's opening comment, as help or as the answer to a wrong ARGUMENT.
usage() {
  local text
  text=$(sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0")
  if [[ $1 == -h || $1 == --help ]]; then
    echo "$text"
    exit 0
  fi
  printf 'error: unexpected argument: %s\n\n%s\n' "$1" "$text" >&2
  exit 2
}
