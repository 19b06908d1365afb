#!/usr/bin/env bash
# Makes the three images that the Dockerfile starts from: lab/base, lab/go and lab/kairos-init.
set -euo pipefail
debian=$1 apt=$2

base=$(buildah from scratch)
root=$(buildah mount "$base")
cp -a "$debian/." "$root"
# What the Dockerfile has to bring must not be there already.
buildah run "$base" /usr/bin/env PATH=/usr/sbin:/usr/bin dpkg --purge containernetworking-plugins keepalived
rm -rf "$root"/etc/apt/sources.list.d/* "$root"/etc/apt/apt.conf.d/*proxy* "$root"/usr/share/{doc,locale,man}
echo "deb [trusted=yes] $apt ./" >"$root/etc/apt/sources.list"
buildah config --env PATH=/usr/sbin:/usr/bin "$base"
buildah commit --quiet --rm "$base" lab/base

# The build mounts the host's Go and its caches at /host.
go=$(buildah from --pull-never lab/base)
buildah config --env PATH=/host/go/bin:/usr/sbin:/usr/bin --env GOMODCACHE=/host/modules --env GOCACHE=/host/cache "$go"
buildah commit --quiet --rm "$go" lab/go

init=$(buildah from scratch)
buildah copy --chmod 755 "$init" "$(dirname "$0")/kairos-init" /kairos-init
buildah commit --quiet --rm "$init" lab/kairos-init
