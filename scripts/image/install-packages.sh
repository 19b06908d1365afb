#!/bin/sh
# Installs, inside the image, those of the distribution's programs that a node needs and the base lacks.
set -eu

missing=
need() { command -v "$1" >/dev/null || missing="$missing $2"; }
need keepalived keepalived
need nft nftables
need ip iproute2
need iptables iptables
if command -v apt-get >/dev/null; then
  need conntrack conntrack
else
  need conntrack conntrack-tools
fi
[ -n "$missing" ] || exit 0

# shellcheck disable=SC2086 # The names hold no spaces.
set -- $missing
if command -v apt-get >/dev/null; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
  rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb
elif command -v dnf >/dev/null; then
  dnf install -y "$@"
  dnf clean all
elif command -v zypper >/dev/null; then
  zypper --non-interactive install --no-recommends "$@"
  zypper clean --all
else
  echo "error: the base image has no apt-get, dnf or zypper; add to it:$missing" >&2
  exit 1
fi

# The provider runs these itself, and a link in /etc/systemd would outlive the image.
for package; do
  rm -f /etc/systemd/system/*.wants/"$package".service
done
