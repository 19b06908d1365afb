# Three control planes and a worker. `kairos-kubeadm generate cluster.yaml` makes their cloud-configs.
name: demo
# A free address of the machines' network. With vip below, it floats between the control planes.
endpoint: 192.0.2.100
# After the first run, add the caHash line that it prints. A checkout without secrets.yaml then makes no new CA.

machines:
  - {name: cp1, role: controlplane, address: 192.0.2.11}
  - {name: cp2, role: controlplane, address: 192.0.2.12}
  - {name: cp3, role: controlplane, address: 192.0.2.13}
  - {name: worker1, role: worker, address: 192.0.2.14}

# Sections of cluster.config. Each machine gets those that its role reads.
config:
  vip: {}
  clusterConfiguration:
    networking:
      podSubnet: 10.244.0.0/16
      serviceSubnet: 10.96.0.0/12
  # A new cluster also gets `network: {cni: flannel}` and `storage: {local: {}}`.
  loadBalancer:
    addresses: [192.0.2.200-192.0.2.210] # More free addresses of that network, for Services.
  # Before you build the image: helm package examples/shop --destination image/charts
  # addons: {charts: {shop: {chart: /usr/share/kairos-kubeadm/charts/shop-1.2.0.tgz, namespace: shop}}}

# The rest of each cloud-config, for Kairos.
cloudConfig:
  users:
    - name: kairos
      groups: [admin]
      ssh_authorized_keys: [] # Put your public key here.
  # This erases the disk of a machine that boots the installer with one of these files.
  # install: {auto: true, device: auto, reboot: true}
