//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"strings"

	"sigs.k8s.io/yaml"

	"kairos-kubeadm/tests/lab"
	"kairos-kubeadm/tests/lab/image"
)

const oldInit = `
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
bootstrapTokens: [{token: %s, ttl: 0s}]
certificateKey: e3cd47986e37d29f33fdac2f9e2b1e9aa1b592a86aea3e4ef4770b2e608c2f4e
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v%s
controlPlaneEndpoint: %[3]s:6443
apiServer: {certSANs: [%[3]s]}
networking: {podSubnet: 10.244.0.0/16}
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
%s
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
%s
`

// buildOldCluster makes a cluster with bare kubeadm, laid out on disk as the old provider leaves it.
func (c *cluster) buildOldCluster() (cp, worker *node) {
	c.t.Helper()
	cp, worker = c.add("cp1", roleInit, previous), c.add("worker1", roleWorker, previous)
	for _, n := range []*node{cp, worker} {
		n.Image = lab.Image{Kubernetes: previous, Bare: true, OldRuntime: true, Files: os.DirFS("testdata/old-provider")}
	}
	c.powerOn(cp, worker)
	for _, n := range []*node{cp, worker} {
		n.checkBootFinishes()
		n.sh(`install -D /usr/bin/containerd /opt/bin/containerd
			systemctl enable --now containerd
			systemctl enable kubelet
			mkdir /opt/kube-images; cp /` + image.Archives + `/*.tar /opt/kube-images
			ls /opt/kube-images/*.tar | xargs -n1 -P2 ctr images import`)
	}

	c.lab.Logf("running kubeadm init and join by hand")
	cp.write("/opt/kubeadm/kubeadm.yaml", fmt.Sprintf(oldInit, bootstrapToken, previous, c.endpoint,
		c.labSection("kubeletConfiguration"), c.labSection("kubeProxyConfiguration")))
	cp.sh(`kubeadm init --config /opt/kubeadm/kubeadm.yaml --upload-certs --ignore-preflight-errors SystemVerification,NumCPU
		touch /opt/kubeadm.init /opt/post-kubeadm.init`)
	worker.sh(fmt.Sprintf(`kubeadm join %s:6443 --token %s --discovery-token-unsafe-skip-ca-verification --ignore-preflight-errors SystemVerification
		touch /opt/kubeadm.join`, c.endpoint, bootstrapToken))
	for _, n := range []*node{cp, worker} {
		n.sh(`kubeadm version -o short >/opt/sentinel_kubeadmversion
			echo KUBELET_KUBEADM_ARGS=--container-runtime-endpoint=unix:///var/run/containerd/containerd.sock --hostname-override=$(hostname) >/var/lib/kubelet/kubeadm-flags.env`)
	}
	c.waitReady(cp, worker)
	return cp, worker
}

func (c *cluster) labSection(name string) string {
	c.t.Helper()
	var sections map[string]any
	c.must(yaml.Unmarshal([]byte(lab.Settings), &sections))
	text, err := yaml.Marshal(sections[name])
	c.must(err)
	return strings.TrimSpace(string(text))
}
