#!/bin/sh
# Turns the image that it runs in into a Kairos image, and fails unless a node could work with it.
set -eu
kairos_init=${1:?usage: finish.sh KAIROS_INIT}

# kairos-operator skips a node that has an image's version already, so each build needs its own.
# The time follows a "-", since tags and labels cannot hold a "+".
kubernetes=${KUBERNETES_VERSION:-}
kubernetes=${kubernetes%%+*}
version=${IMAGE_VERSION:-v${kubernetes#v}-$(date -u +%Y%m%d%H%M%S)}

# Without -p, which would add Kairos's own provider.
"$kairos_init" --version "$version" -m "${MODEL:-generic}" -t "${TRUSTED_BOOT:-false}"
"$kairos_init" validate

set -- --image "--image-repository=${IMAGE_REPOSITORY:-}"
[ "${AIR_GAP:-}" = none ] || set -- "$@" --air-gap
# A build that brings its own archives has to ask for these.
case ${BUILTIN_IMAGES:-}:${AIR_GAP:-} in
pull:* | context:* | :pull) set -- "$@" --builtin-images ;;
esac
/system/providers/agent-provider-kubeadm doctor "$@"
