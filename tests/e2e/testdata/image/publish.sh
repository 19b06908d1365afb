#!/usr/bin/env bash
# Lays the lab's programs out in the current directory as their publishers do, under the Dockerfile's default versions.
set -euo pipefail
kubernetes=$1 debian=$2 crane=$3 version=$4 arch=$5 runtime=$6 containerd=$7 runc=$8 helm=$9
umask 022

bare_sum() { sha256sum <"$1" | cut -d' ' -f1 >"$1.sha256"; }
listed_sum() { (cd "${1%/*}" && sha256sum "${1##*/}") >"$2"; }
pack() { mkdir -p "${1%/*}" && tar --create --directory "${@:2}" | gzip --fast >"$1"; }

dir=kubernetes/v$version/bin/linux/$arch
mkdir -p "$dir"
for program in kubeadm kubelet kubectl; do
  ln "$kubernetes/usr/bin/$program" "$dir"
  bare_sum "$dir/$program"
done

# This kubeadm does not use crictl, so any program will do.
file=crictl/v${version%.*}.0/crictl-v${version%.*}.0-linux-$arch.tar.gz
pack "$file" "$debian/usr/bin" --transform s/true/crictl/ true
bare_sum "$file"

file=containerd/$containerd/containerd-static-${containerd#v}-linux-$arch.tar.gz
pack "$file" "$runtime/usr" bin/containerd bin/containerd-shim-runc-v2 bin/ctr
listed_sum "$file" "$file.sha256sum"

mkdir -p "runc/$runc"
ln "$runtime/usr/bin/runc" "runc/$runc/runc.$arch"
(cd "runc/$runc" && printf -- '-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n%064d  runc.s390x\n' 0 && sha256sum "runc.$arch") >"runc/$runc/runc.sha256sum"

file=cni/v1.8.0/cni-plugins-linux-$arch-v1.8.0.tgz
pack "$file" "$debian/usr/lib/cni" ./bridge ./host-local ./loopback ./portmap
listed_sum "$file" "$file.sha256"

file=crane/v0.21.9/go-containerregistry_Linux_${arch/amd64/x86_64}.tar.gz
pack "$file" "${crane%/*}" crane
listed_sum "$file" crane/v0.21.9/checksums.txt

file=helm/helm-v4.2.0-linux-$arch.tar.gz
pack "$file" "${helm%/*}" --transform "s,^,linux-$arch/," helm
listed_sum "$file" "$file.sha256sum"

# An apt repository with the one package that the base image will lack. Like Debian's, it enables its service.
wants=package/etc/systemd/system/multi-user.target.wants
mkdir -p apt package/DEBIAN "$wants"
install -D "$debian/usr/sbin/keepalived" package/usr/sbin/keepalived
ln -s /usr/lib/systemd/system/keepalived.service "$wants"
printf 'Package: keepalived\nVersion: 1\nArchitecture: all\nMaintainer: the lab\nDescription: keepalived\n' >package/DEBIAN/control
dpkg-deb --build -Znone package apt/keepalived.deb
{
  cat package/DEBIAN/control
  echo "Filename: ./keepalived.deb"
  echo "Size: $(stat -c %s apt/keepalived.deb)"
  echo "SHA256: $(sha256sum <apt/keepalived.deb | cut -d' ' -f1)"
} >apt/Packages
