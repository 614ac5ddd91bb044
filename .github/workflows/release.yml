name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  package:
    strategy:
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.os }}
    # Linux builds on Debian 12, where the shim comes to need only glibc 2.34, as Ubuntu 22.04 has.
    container: ${{ startsWith(matrix.os, 'ubuntu') && 'rust:1.95-bookworm' || '' }}
    steps:
      - uses: actions/checkout@v5
      - run: rustup default 1.95
      - uses: astral-sh/setup-uv@v6
      - run: scripts/package dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: dist/*
          if-no-files-found: error

  publish:
    needs: package
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum -- *.tar.gz *.whl >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" ./*.tar.gz ./*.whl SHA256SUMS --generate-notes
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
