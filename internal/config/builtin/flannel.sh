#!/bin/sh
# Runs in Flannel's container. NODE_ADDRESSES are the Node's, and POD_RANGES the cluster's.
set -eu
lease=/run/flannel/subnet.env
conflist=/run/flannel/cni.conflist

v4='' v6=''
for address in $(echo "$NODE_ADDRESSES" | tr , ' '); do
  case $address,$POD_RANGES in
  *:*,*:*) v6=$address ;;
  *.*,*.*) v4=$address ;;
  esac
done

case $1 in
run)
  rm -f $lease
  # Left to itself, Flannel may take the floating address for the node's.
  exec /opt/bin/flanneld --kube-subnet-mgr --ip-masq --net-config-path=/etc/flannel/net-conf.json \
    --iface="${v4:-$v6}" --public-ip="$v4" --public-ipv6="$v6"
  ;;
publish)
  # shellcheck source=/dev/null
  . $lease
  # The lease names each range by its gateway, which is one above its start.
  ranges=''
  if [ -n "${FLANNEL_SUBNET:-}" ]; then
    gateway=${FLANNEL_SUBNET%/*}
    ranges="[{\"subnet\": \"${gateway%.*}.$((${gateway##*.} - 1))/${FLANNEL_SUBNET#*/}\"}]"
  fi
  if [ -n "${FLANNEL_IPV6_SUBNET:-}" ]; then
    ranges="${ranges:+$ranges, }[{\"subnet\": \"${FLANNEL_IPV6_SUBNET%1/*}0/${FLANNEL_IPV6_SUBNET#*/}\"}]"
  fi
  # Addresses are kept under /run, so that a power cut leaks none.
  cat >$conflist.new <<END
{"cniVersion": "1.0.0", "name": "kairos-flannel", "plugins": [
  {"type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "forceAddress": true, "hairpinMode": true, "mtu": $FLANNEL_MTU,
   "ipam": {"type": "host-local", "dataDir": "/run/flannel/addresses", "ranges": [$ranges]}},
  {"type": "portmap", "capabilities": {"portMappings": true}}]}
END
  mv $conflist.new $conflist
  # A link, so that after a reboot no pod starts in a range that the node may have lost. containerd notices only the renaming.
  ln -sf $conflist "$CNI_LINK.new"
  mv "$CNI_LINK.new" "$CNI_LINK"
  ;;
check)
  # When the machine has moved, Flannel must start again with the new address.
  ip -o address | grep -qF " ${v4:-$v6}/"
  ;;
esac
