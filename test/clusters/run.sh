#!/usr/bin/env bash
# Runs the cluster suites as root in a network namespace of their own, which has loopback and nothing else.
set -euo pipefail
cd "$(dirname "$0")/../.."

if [ "${TROUPE_TEST_ISOLATED:-}" = 1 ]; then
  ip link set lo up
  # With 127.0.0.1 alone, Slurm's daemons fail to resolve addresses.
  ip addr add 127.0.0.2/8 dev lo
  exec npx tsx test/run.ts "${@:-clusters/}"
fi

isolated=(env TROUPE_TEST_ISOLATED=1 "PATH=$PATH:/usr/sbin" unshare --net bash test/clusters/run.sh "$@")
if [ "$(id -u)" = 0 ]; then exec "${isolated[@]}"; else exec sudo --preserve-env "${isolated[@]}"; fi
