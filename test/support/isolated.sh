#!/usr/bin/env bash
# Runs a command as root in a network namespace of its own, which has loopback and nothing else. Engines start only there.
set -euo pipefail

if [ "${TROUPE_TEST_ISOLATED:-}" = 1 ]; then
  ip link set lo up
  # With 127.0.0.1 alone, Slurm's daemons fail to resolve addresses.
  ip addr add 127.0.0.2/8 dev lo
  exec "$@"
fi

isolated=(env TROUPE_TEST_ISOLATED=1 "PATH=$PATH:/usr/sbin" unshare --net bash "$0" "$@")
if [ "$(id -u)" = 0 ]; then exec "${isolated[@]}"; else exec sudo --preserve-env "${isolated[@]}"; fi
