#!/usr/bin/env bash
# Prints how much of the concerns and the engine the simulation and the unit tests run.
set -euo pipefail
cd "$(dirname "$0")/.."

profile=bin/cover.out
mkdir -p bin
go test -timeout 60m -skip Mutants -coverpkg=./internal/concern/...,./internal/engine/... -coverprofile="$profile" ./internal/... ./tests/sim >&2
go tool cover -func="$profile" | tail -1
echo "To see which lines: go tool cover -html=$profile"
