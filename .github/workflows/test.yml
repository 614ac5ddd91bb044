name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - os: ubuntu-24.04
            steps: quick integration
          - os: macos-15
            steps: unit host seatbelt oldest newest wheel
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: rustup default 1.95 && rustup component add clippy rustfmt
      - name: Install bubblewrap, and let it make user namespaces
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install --yes bubblewrap
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: scripts/test ${{ matrix.steps }}
