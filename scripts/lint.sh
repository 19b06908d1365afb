#!/usr/bin/env bash
# Runs every linter on all code, including tests behind build tags.
set -euo pipefail
cd "$(dirname "$0")/.."

golangci_lint=$(scripts/tool.sh golangci-lint)
shellcheck=$(scripts/tool.sh shellcheck)
actionlint=$(scripts/tool.sh actionlint)
tags=e2e,kubeadmcompat

unformatted=$(gofmt -l .)
if [ -n "$unformatted" ]; then
  echo "Run gofmt -w on: $unformatted" >&2
  exit 1
fi
# A package past this size holds more than one job.
most_lines=2500
grep -rc --include '*.go' --exclude '*_test.go' '' . | awk -F: -v most=$most_lines '
  { sub(/\/?[^\/]*$/, "", $1); lines[$1] += $2 }
  END { for (p in lines) if (lines[p] > most) { print "Split " p ": it has " lines[p] " lines outside its tests, and may have " most "."; over = 1 }; exit over }' >&2
go vet -tags "$tags" ./...
"$golangci_lint" run --build-tags "$tags" ./...
find . -name .git -prune -o -name '*.sh' -type f -exec "$shellcheck" --external-sources .ci/run {} +
"$actionlint" -shellcheck "$shellcheck" .github/workflows/*.yml
