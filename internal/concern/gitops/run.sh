#!/bin/sh
# Fetches a repository and applies it. Writes "report COMMIT TOOL" and, after a failure, the end of
# the output to the file $1. The settings are in the environment, and the credentials beside this file.
set -u
given=${0%/*}
work=${TMPDIR:-/tmp}

# The image's HOME may be read-only. Helm's plugins stay where the image says.
export HOME="$work/home"
export HELM_CACHE_HOME="$HOME/helm/cache" HELM_CONFIG_HOME="$HOME/helm/config" KUBECONFIG="$HOME/kubeconfig"

trust_cas() {
  [ -s "$given/ca.crt" ] || return 0
  for bundle in "${SSL_CERT_FILE:-}" /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt "$given/ca.crt"; do
    if [ -r "$bundle" ]; then cat "$bundle" && echo; fi
  done >"$HOME/ca.crt"
  export SSL_CERT_FILE="$HOME/ca.crt" GIT_SSL_CAINFO="$HOME/ca.crt" CURL_CA_BUNDLE="$HOME/ca.crt"
}

reach_cluster() {
  account=/var/run/secrets/kubernetes.io/serviceaccount
  host=$KUBERNETES_SERVICE_HOST
  if [ "${NO_PROXY:-}" != '*' ]; then
    export NO_PROXY="${NO_PROXY:+$NO_PROXY,}$host"
    export no_proxy="$NO_PROXY"
  fi
  case $host in *:*) host="[$host]" ;; esac
  # Without a file, the tools would take the pod's namespace as their default.
  cat >"$KUBECONFIG" <<EOF
apiVersion: v1
kind: Config
current-context: default
contexts: [{name: default, context: {cluster: default, user: default, namespace: default}}]
clusters: [{name: default, cluster: {server: "https://${GITOPS_API:-$host:$KUBERNETES_SERVICE_PORT}", certificate-authority: $account/ca.crt}}]
users: [{name: default, user: {tokenFile: $account/token}}]
EOF
  chmod 600 "$KUBECONFIG"
}

fetch() {
  export GIT_TERMINAL_PROMPT=0
  export GIT_SSH_COMMAND="ssh -F /dev/null -i '$given/ssh-key' -o IdentitiesOnly=yes -o BatchMode=yes -o ConnectTimeout=30 \
    -o ServerAliveInterval=30 -o StrictHostKeyChecking=yes -o UserKnownHostsFile='$given/known-hosts' -o GlobalKnownHostsFile=/dev/null"
  if [ -n "${GITOPS_TOKEN_SCOPE:-}" ]; then
    # No other server gets the token, wherever the repository points.
    git config --global "credential.$GITOPS_TOKEN_SCOPE.helper" "!answer() { cat '$given/credential'; }; answer"
  fi
  git -c init.defaultBranch=main init --quiet "$work/repository"
  cd "$work/repository"
  git remote add -- origin "$GITOPS_URL"
  git fetch --quiet --depth 1 -- origin "$GITOPS_REF"
  git checkout --quiet --detach FETCH_HEAD
  commit=$(git rev-parse HEAD)
  echo "report $commit" >"$work/report"
}

use() {
  echo "report $commit $1" >"$work/report"
  echo "Applying $commit ($1)."
}

apply() {
  if [ ! -d "./$GITOPS_PATH" ]; then
    echo "The repository has no directory $GITOPS_PATH; correct gitops.path."
    return 1
  fi
  cd "./$GITOPS_PATH"
  for file in helmfile.yaml helmfile.yaml.gotmpl helmfile.yml helmfile.d; do
    if [ -e "$file" ]; then
      use helmfile
      exec helmfile --file "$file" sync
    fi
  done
  set -- kubectl apply --server-side --force-conflicts --field-manager kairos-kubeadm-gitops
  for file in kustomization.yaml kustomization.yml Kustomization; do
    if [ -e "$file" ]; then
      use kustomize
      exec "$@" --kustomize .
    fi
  done
  use manifests
  # What is in .github and its like is YAML, but no manifest.
  find . -name '.?*' -prune -exec rm -rf {} +
  exec "$@" --recursive --filename .
}

mkdir -p "$HOME"
echo report >"$work/report"
{
  (
    set -e
    trust_cas
    reach_cluster
    fetch
    apply
  )
  echo $? >"$work/status"
} 2>&1 | tee "$work/output"

status=$(cat "$work/status")
{
  cat "$work/report"
  [ "$status" = 0 ] || tail -c 3000 "$work/output"
} >"$1"
exit "$status"
