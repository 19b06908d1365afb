#!/usr/bin/env bash
# Adds to image/SHA256SUMS the publishers' sums of the downloads that it lacks. It never changes a sum that is there.
# It takes the Dockerfile's versions and URLs from the environment, and architectures as arguments; the default is both.
set -euo pipefail
# shellcheck source=scripts/image/download.sh
source "$(dirname "$0")/download.sh"

[ $# -gt 0 ] || set -- amd64 arm64
: >"$work/new"
for architecture; do
  use_architecture "$architecture"
  for part in kubeadm kubelet kubectl crictl containerd runc cni crane helm; do
    [ "$part ${HELM_VERSION:-}" != "helm none" ] || continue
    locate "$part"
    [ -z "$(pinned)" ] || continue
    fetch "$sums" "$work/sums" || fail "cannot download the publisher's sum for $name; $hint, or add the line yourself: SHA-256  $name"
    # Such a file is a bare sum or a list, which may be signed.
    sum=$(awk -v file="${path##*/}" '{ sub(/\r$/, "") }
      length($1) == 64 && $1 !~ /[^0-9a-fA-F]/ && (NF == 1 || $2 == file || $2 == "*" file) { print tolower($1); exit }' "$work/sums")
    [ -n "$sum" ] || fail "the publisher's ${sums##*/} has no sum for $name; $hint"
    echo "$sum  $name" >>"$work/new"
  done
done

if [ -s "$work/new" ]; then
  # An editor may have left the last line open.
  [ -z "$(tail -c 1 "$context/SHA256SUMS")" ] || echo >>"$context/SHA256SUMS"
  tee -a "$context/SHA256SUMS" <"$work/new"
else
  echo "Every download is pinned already."
fi
