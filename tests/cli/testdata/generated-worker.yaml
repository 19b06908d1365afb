#cloud-config
# Made by `kairos-kubeadm generate`, which overwrites any edit. It holds secrets.
# Cluster CA: sha256:RANDOM
hostname: "1e3"
install:
  auto: true
  device: /dev/vdb
stages:
  boot:
    - files:
        - permissions: 0644
          content: |
            line: one # kept
              indented
cluster:
  env:
    HTTPS_PROXY: "http://proxy.example.com:3128"
  role: worker
  cluster_token: "RANDOM"
  control_plane_host: "192.0.2.11:6443"
  config: |
    clusterConfiguration:
      networking:
        podSubnet: "10.244.0.0/16"
    peers:
      - "192.0.2.11"
    node:
      name: "1e3"
      ranges:
        - "192.0.2.21/32"
      hosts:
        cp1: "192.0.2.11"
        "1e3": "192.0.2.21"
      labels:
        site: harbour
        tier: "1.10"
    management:
      enabled: true
    console: true
    upgrade:
      maxUnavailable: 1
    network:
      cni: flannel
    storage:
      local: {}
    kubeletConfiguration:
      maxPods: 20
    security:
      caHash: "sha256:RANDOM"
