# Runs the black-box suite, less the tests that tests/suite/skips.txt excuses, which it shows and counts.

# Most tests wait rather than compute.
export RUST_TEST_THREADS=${RUST_TEST_THREADS:-3}

# test_program NAME [CARGO_FLAG...]: builds one of the black-box test programs, and prints its path.
test_program() {
  cargo test --quiet --package sandbridge-tests --test "$@" --no-run --message-format json-render-diagnostics |
    sed -n '/"kind":\["test"\]/s/.*"executable":"\([^"]*\)".*/\1/p'
}

rows() { grep -v -e '^#' -e '^$' "$ROOT/tests/suite/$1"; }

# starting PREFIX: those of $all_tests that start so. A row that names none is out of date.
starting() { grep "^$1" <<<"$all_tests" || die "tests/suite names $1, but no test starts so"; }

is_among() {
  local pattern patterns
  IFS=, read -ra patterns <<<"$2"
  for pattern in "${patterns[@]}"; do
    # shellcheck disable=SC2053 # It is a pattern.
    [[ $1 != $pattern ]] || return 0
  done
  return 1
}

# choose_tests TARGET PART [WORD]: prints the tests to run. PART may be `whole`. WORD must be in their names.
choose_tests() {
  local all_tests chosen='' part prefix targets why excused test
  all_tests=$("$(test_program suite)" --list | sed -n 's/: test$//p')
  [[ $2 != whole ]] || chosen=$all_tests
  while read -r part prefix; do
    [[ $part != "$2" ]] || chosen+=$(starting "$prefix")$'\n' || exit
  done < <(rows parts.txt)
  chosen=$(grep -e "${3:-.}" <<<"$chosen") || die "no test is in the part $2${3:+ and named like $3}"

  while read -r prefix targets why; do
    excused=$(starting "$prefix") || exit
    is_among "$1" "$targets" || continue
    for test in $(grep -Fx "$excused" <<<"$chosen" || true); do
      say "skipped on $1: $test, because $why"
      echo "$test" >>"$SKIPPED"
      chosen=$(grep -Fvx "$test" <<<"$chosen") || die "every chosen test is skipped on $1"
    done
  done < <(rows skips.txt)
  echo "$chosen"
}

# run_suite TARGET PART [WORD [FLAG...]]
run_suite() {
  local tests
  tests=$(choose_tests "$1" "$2" "${3:-}")
  # shellcheck disable=SC2086 # One word for each test.
  SANDBRIDGE_TEST_TARGET=$1 "$(test_program suite)" --exact $tests "${@:4}"
}
