# shellcheck shell=bash
# What an image downloads and how it is checked, for the scripts beside this file to source.

here=$(dirname "${BASH_SOURCE[0]}")
# context is the directory of the user's pins, archives, add-ons and charts.
context=$here/../../image
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
umask 022

fail() {
  echo "error: $*" >&2
  exit 1
}

# use_architecture NAME sets arch.
use_architecture() {
  case $1 in
  amd64 | x86_64) arch=amd64 ;;
  arm64 | aarch64) arch=arm64 ;;
  *) fail "there is no image for $1; choose amd64 or arm64" ;;
  esac
}

# use_release PREFIX DEFAULT_VERSION DEFAULT_URL sets version, with its v, and url, from PREFIX_VERSION and PREFIX_URL.
use_release() {
  version_key=$1_VERSION url_key=$1_URL
  version=${!version_key:-$2} url=${!url_key:-$3}
  [[ $version =~ ^v?[0-9]+\.[0-9]+\.[0-9]+([-+][0-9A-Za-z.+-]+)?$ ]] || fail "$version_key is '$version'; name one release, in the form v1.2.3"
  version=v${version#v} url=${url%/}
  # Errors leave the URL out, since a mirror's may hold a password.
  hint="check $version_key and $url_key"
}

# locate PART sets the path of its file and of the publisher's sums under url, and its name in SHA256SUMS.
# shellcheck disable=SC2034 # sums is for pin.sh.
locate() {
  local project=$1 github=https://github.com
  use_release KUBERNETES v1.34.3 https://dl.k8s.io/release
  case $1 in
  kubeadm | kubelet | kubectl)
    project=kubernetes
    path=$version/bin/linux/$arch/$1
    sums=$path.sha256
    ;;
  crictl)
    version=${version%%[-+]*}
    use_release CRICTL "${version%.*}.0" $github/kubernetes-sigs/cri-tools/releases/download
    path=$version/crictl-$version-linux-$arch.tar.gz
    sums=$path.sha256
    ;;
  containerd) # The static build runs on a base image with any C library.
    use_release CONTAINERD v2.3.5 $github/containerd/containerd/releases/download
    path=$version/containerd-static-${version#v}-linux-$arch.tar.gz
    sums=$path.sha256sum
    ;;
  runc)
    use_release RUNC v1.5.2 $github/opencontainers/runc/releases/download
    path=$version/runc.$arch
    sums=$version/runc.sha256sum
    ;;
  cni)
    use_release CNI v1.8.0 $github/containernetworking/plugins/releases/download
    path=$version/cni-plugins-linux-$arch-$version.tgz
    sums=$path.sha256
    ;;
  helm)
    use_release HELM v4.2.0 https://get.helm.sh
    path=helm-$version-linux-$arch.tar.gz
    sums=$path.sha256sum
    ;;
  crane)
    use_release CRANE v0.21.9 $github/google/go-containerregistry/releases/download
    path=$version/go-containerregistry_Linux_${arch/amd64/x86_64}.tar.gz
    sums=$version/checksums.txt
    ;;
  esac
  name=$project/$path
}

# pinned prints the SHA-256 that image/SHA256SUMS has for the located part, if any.
pinned() {
  awk -v name="$name" '{ sub(/\r$/, "") } $1 !~ /^#/ && $2 == name { sum = $1 } END { print tolower(sum) }' "$context/SHA256SUMS"
}

fetch() {
  curl --fail --silent --show-error --location --retry 3 --connect-timeout 30 --speed-limit 1000 --speed-time 120 --output "$2" "$url/$1"
}

# download PART puts the part's file at $work/PART.download, if it matches its pin.
download() {
  local want got
  locate "$1"
  want=$(pinned)
  [ -n "$want" ] || fail "image/SHA256SUMS has no sum for $name; add its publisher's by running, in the checkout: $version_key=$version scripts/image/pin.sh"
  fetch "$path" "$work/$1.download" || fail "cannot download $name; $hint"
  got=$(sha256sum <"$work/$1.download")
  [ "${got%% *}" = "$want" ] || fail "wrong checksum for $name: the download has ${got%% *}, but image/SHA256SUMS has $want; $hint"
}

# unpack PART DIRECTORY [MEMBER...] downloads an archive and extracts it.
unpack() {
  download "$1"
  tar --extract --gzip --no-same-owner --no-same-permissions --no-overwrite-dir --file "$work/$1.download" --directory "${@:2}"
}
