#!/usr/bin/env bash
# Puts the air-gap archives, the default add-ons and the charts into the image whose root is given. kubeadm must be there.
set -euo pipefail
root=${1:?usage: install-content.sh ROOT}
# shellcheck source=scripts/image/download.sh
source "$(dirname "$0")/download.sh"
use_architecture "${TARGETARCH:-$(uname -m)}"

share=$root/usr/share/kairos-kubeadm
mkdir -p "$share/images" "$share/addons" "$share/charts"
if [ -d "$context/archives" ]; then
  cp -RL "$context/archives/." "$share/images"
fi
for kind in addons charts; do
  if [ -d "$context/$kind" ]; then
    cp -RL "$context/$kind/." "$share/$kind"
  fi
done

images=${EXTRA_IMAGES:-}
case ${AIR_GAP:-} in
pull)
  kubeadm=$root/usr/bin/kubeadm
  # Naming the version keeps kubeadm from asking the internet for one.
  release=$("$kubeadm" version -o short)
  images+=" $("$kubeadm" config images list --kubernetes-version "$release" ${IMAGE_REPOSITORY:+--image-repository "$IMAGE_REPOSITORY"})"
  ;;
context | none) ;;
*) fail "AIR_GAP is '${AIR_GAP:-}'; write pull, context or none" ;;
esac
case ${BUILTIN_IMAGES:-$AIR_GAP} in
pull) images+=" $(cat "$here/../../internal/config/builtin/images.txt")" ;;
context | none) ;;
*) fail "BUILTIN_IMAGES is '$BUILTIN_IMAGES'; write pull, context or none" ;;
esac

set -f
for image in $images; do
  # An archive can name an image only by a tag, and a pod that asks for a digest would not find it.
  [[ $image != *@* && ${image##*/} == *:* ]] || fail "EXTRA_IMAGES has '$image'; name it by a tag, or put its archive into image/archives"
  archive=$share/images/${image//[\/:]/_}.tar
  if [ ! -e "$archive" ]; then
    [ -x "$work/crane" ] || unpack crane "$work" crane
    echo "Pulling $image"
    "$work/crane" pull --platform "linux/$arch" "$image" "$archive" || fail "cannot pull $image; check its name, or put it into image/archives/${archive##*/}"
  fi
done

# `update build` takes only an image that has this.
"$root/usr/bin/kubeadm" version -o short >"$share/kubernetes-version"
