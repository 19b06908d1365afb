#!/usr/bin/env bash
# Prints the path of a linter, first installing its pinned version into the cache.
set -euo pipefail

name=${1:?usage: tool.sh golangci-lint|actionlint|shellcheck|apidiff}
case $name in
golangci-lint) version=2.12.2 package=github.com/golangci/golangci-lint/v2/cmd/golangci-lint ;;
actionlint) version=1.7.12 package=github.com/rhysd/actionlint/cmd/actionlint ;;
apidiff) version=0.0.0-20261121134650-e1094eeca1b5 package=golang.org/x/exp/cmd/apidiff ;;
shellcheck) version=0.10.0 package='' ;;
*) echo "tool.sh knows no tool $name" >&2 && exit 2 ;;
esac
dir=${LAB_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/kairos-kubeadm}/tools/$name-$version

# ShellCheck is no Go module, so without micromamba the distribution's version has to do.
system_shellcheck() {
  if ! command -v shellcheck >/dev/null && [ "$(id -u)" -eq 0 ] && command -v apt-get >/dev/null; then
    { apt-get update -qq && apt-get install -y -qq shellcheck; } >&2
  fi
  command -v shellcheck || { echo "ShellCheck is missing. Install it, such as with: sudo apt-get install shellcheck" >&2 && exit 1; }
}

if [ ! -x "$dir/bin/$name" ]; then
  if command -v micromamba >/dev/null && [ "$name" != apidiff ]; then
    echo "Installing $name $version into $dir" >&2
    rm -rf "$dir"
    micromamba create --quiet --yes --prefix "$dir" --channel conda-forge "$name==$version" >&2
  elif [ -n "$package" ]; then
    echo "Building $name $version into $dir" >&2
    GOBIN=$dir/bin go install "$package@v$version"
  else
    system_shellcheck
    exit
  fi
fi
echo "$dir/bin/$name"
