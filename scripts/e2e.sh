#!/usr/bin/env bash
# Runs the named cluster scenarios, or all of them. An unknown or skipped one is a failure.
set -euo pipefail
cd "$(dirname "$0")/.."

known=$(sed -n 's/^func Test\([A-Za-z0-9]*\)(t .*/\1/p' tests/e2e/*_test.go)
if [ $# -eq 0 ]; then
  mapfile -t all <<<"$known"
  set -- "${all[@]}"
fi
for name; do
  if ! grep -qxF -- "$name" <<<"$known"; then
    echo "There is no scenario $name. Choose from: ${known//$'\n'/ }" >&2
    exit 2
  fi
done

log=$(mktemp)
trap 'rm -f "$log"' EXIT
pattern=$(IFS='|' && echo "^Test($*)\$")
# The next scenario would replace a lab that was kept, so LAB_KEEP stops at the first failure.
go test -tags e2e -count=1 -v -timeout 8h ${LAB_KEEP:+-failfast} -run "$pattern" ./tests/e2e | tee "$log"

for name; do
  if ! grep -q "^--- PASS: Test$name " "$log"; then
    echo "The scenario $name did not run to its end." >&2
    exit 1
  fi
done
