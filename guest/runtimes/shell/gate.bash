#!/usr/bin/env bash
# Holds a started bash until the guest sends a byte on descriptor 3, then tidies up. BASH_ENV names this file.
read -r -n 1 -u 3 _ || exit
exec 3<&-
unset BASH_ENV SANDBRIDGE_GATE
SECONDS=0
# A fresh bash has its own path in `$_`.
: "$BASH"
