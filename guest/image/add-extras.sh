#!/bin/sh
# Adds what ordinary software work needs to a Debian image that has Python. What is there stays as it is.
set -eu

programs='ca-certificates curl g++ gcc git jq libc6-dev make patch procps ripgrep tzdata unzip wget'
packages='matplotlib numpy openpyxl pandas requests'

# shellcheck disable=SC2086 # One word for each.
if ! dpkg --status $programs >/dev/null 2>&1; then
    apt-get update
    DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends $programs
    apt-get clean
    rm -rf /var/lib/apt/lists/*
fi
# shellcheck disable=SC2086
python3 -m pip install --no-cache-dir --disable-pip-version-check --root-user-action ignore $packages
