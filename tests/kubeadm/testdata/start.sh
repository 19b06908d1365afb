#!/bin/sh
# Runs in the lab node of TestDifferential.
set -e
pki=/etc/kubernetes/pki
kept=/run/pki

case $1 in
prepare)
  sh /usr/lib/baseline.sh import
  mkdir -p /run/systemd/system/kubelet.service.d /opt/files
  printf '[Unit]\nStartLimitIntervalSec=0\n[Service]\nRestart=no\n' >/run/systemd/system/kubelet.service.d/once.conf
  systemctl daemon-reload
  # Keys take time to make. The API server's certificate depends on the config.
  kubeadm init phase certs all --kubernetes-version "$(kubeadm version -o short)"
  rm $pki/apiserver.crt $pki/apiserver.key
  printf 'apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: Metadata}]\n' | tee $pki/audit.yaml >/opt/files/audit.yaml
  printf 'apiVersion: apiserver.config.k8s.io/v1beta1\nkind: AuthenticationConfiguration\n' | tee $pki/authentication.yaml >/opt/files/authentication.yaml
  cp $pki/ca.crt /opt/files/ca.crt
  cp -a $pki $kept
  ;;
clear)
  systemctl stop kubelet
  pkill -KILL -x 'etcd|kube-apiserver|kube-controller|kube-scheduler' || true
  kubeadm reset phase cleanup-node
  rm -rf /var/lib/etcd/* /var/log/pods/* /run/patches $pki
  cp -a $kept $pki
  mkdir /run/patches
  ;;
patch)
  cat >"/run/patches/$2"
  ;;
start)
  cat >/run/kubeadm.yaml
  for phase in 'certs apiserver' 'kubeconfig kubelet' 'kubeconfig controller-manager' 'kubeconfig scheduler' 'etcd local' 'control-plane all' kubelet-start; do
    # shellcheck disable=SC2086 # A phase may have two words.
    kubeadm init phase $phase --config /run/kubeadm.yaml >&2
  done
  for manifest in /etc/kubernetes/manifests/*.yaml; do
    cat "$manifest"
    echo ---
  done
  ;;
await)
  # Prints why the programs have not all come up, or nothing.
  end=$(($(date +%s) + $2))
  shift 2
  while :; do
    if ! systemctl is-active --quiet kubelet; then
      echo "the kubelet has exited: $(journalctl -o cat "_SYSTEMD_INVOCATION_ID=$(systemctl show -P InvocationID kubelet)" | grep -v '^ ' | tail -n 4 | cut -c1-600)"
      exit
    fi
    for again in /var/log/pods/*/*/1.log; do
      if [ -e "$again" ]; then
        echo "${again%/*} has exited: $(tail -n 400 "${again%/*}/0.log" | grep -iE 'error|fatal|panic|invalid| E[0-9]' | tail -n 3 | cut -c1-600)"
        exit
      fi
    done
    failing=
    for probe; do
      curl --fail --silent --insecure --max-time 2 --output /dev/null "$probe" || failing=$probe
    done
    # The controller manager has a check for each controller once it has started them all.
    if [ -z "$failing" ] && ! curl --silent --insecure --max-time 2 'https://127.0.0.1:10257/healthz?verbose' | grep -q serviceaccount-controller; then
      failing='the controllers'
    fi
    if [ -z "$failing" ]; then
      exit
    elif [ "$(date +%s)" -ge $end ]; then
      echo "no good answer from $failing"
      exit
    fi
    sleep 0.3
  done
  ;;
esac
