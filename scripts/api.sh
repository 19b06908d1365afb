#!/usr/bin/env bash
# Fails if a Go program written against the last release would no longer compile.
set -euo pipefail
cd "$(dirname "$0")/.."

apidiff=$(scripts/tool.sh apidiff)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
scripts/released.sh "$work/source"
# apidiff leaves out internal by itself, and tests is no part of the promise either.
rm -r "$work/source/tests"
(cd "$work/source" && "$apidiff" -m -w "$work/api" kairos-kubeadm) 2> >(grep -v '^Ignoring internal package' >&2)

broken=$("$apidiff" -m -incompatible "$work/api" kairos-kubeadm 2> >(grep -v '^Ignoring internal package' >&2))
if [ -n "$broken" ]; then
  printf 'The exported API differs from that of the last release:\n%s\n' "$broken" >&2
  exit 1
fi
