#!/usr/bin/env bash
# Downloads Kubernetes, containerd, runc, the CNI plugins and helm into the image whose root is given.
set -euo pipefail
root=${1:?usage: install-kubernetes.sh ROOT}
# shellcheck source=scripts/image/download.sh
source "$(dirname "$0")/download.sh"
use_architecture "${TARGETARCH:-$(uname -m)}"

mkdir -p "$root/usr/bin" "$root/usr/lib/cni"
for program in kubeadm kubelet kubectl runc; do
  download "$program"
  install "$work/$program.download" "$root/usr/bin/$program"
done
unpack crictl "$root/usr/bin" crictl
unpack containerd "$root/usr" bin/containerd bin/containerd-shim-runc-v2 bin/ctr
unpack cni "$root/usr/lib/cni"
[ "${HELM_VERSION:-}" = none ] || unpack helm "$root/usr/bin" --strip-components 1 "linux-$arch/helm"

# opt-cni-bin.mount needs these directories. Kairos copies them to the persistent partition.
mkdir -p "$root/opt/cni/bin" "$root/opt/cni/.work"
units=$root/usr/lib/systemd/system
install -D --mode 0644 "$here/units/opt-cni-bin.mount" "$units/opt-cni-bin.mount"
install -D --mode 0644 "$here/units/cni.conf" "$units/containerd.service.d/cni.conf"
