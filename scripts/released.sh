#!/usr/bin/env bash
# Puts the source of the last release, which the promises are checked against, into the given directory.
set -euo pipefail
dir=${1:?usage: released.sh DIRECTORY}
[[ $dir == /* ]] || dir=$PWD/$dir
cd "$(dirname "$0")/.."

released=df64012
if ! git cat-file -e "$released^{commit}" 2>/dev/null; then
  echo "This checkout lacks the released commit $released. Use a git clone with its history: git fetch --unshallow" >&2
  exit 1
fi
mkdir -p "$dir"
git archive "$released" | tar -x -C "$dir"
