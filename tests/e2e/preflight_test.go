//go:build e2e

package e2e

import (
	"strings"
	"testing"
	"time"
)

// TestPreflight has kubelets whose serving certificates the API server verifies, and a flag that the next minor drops.
func TestPreflight(t *testing.T) {
	c := newCluster(t, firstNode)
	cp, worker := c.add("cp1", roleInit, current), c.add("worker1", roleWorker, current)
	cp.configure("kubeletConfiguration: {serverTLSBootstrap: true}",
		"clusterConfiguration: {apiServer: {extraArgs: {kubelet-certificate-authority: /etc/kubernetes/pki/ca.crt}}}")
	worker.configure("kubeletConfiguration: {featureGates: {GracefulNodeShutdown: false}}",
		"joinConfiguration: {nodeRegistration: {kubeletExtraArgs: {pod-infra-container-image: registry.k8s.io/pause:3.10.1}}}")
	c.form(cp, worker)
	for _, n := range []*node{cp, worker} {
		c.wait("the API server trusts the kubelet of "+n.Name, short, cp.succeeds("kubectl get --raw /api/v1/nodes/"+n.Name+"/proxy/healthz"))
	}

	c.lab.Logf("the worker asks for a certificate with the API server's address")
	worker.sh(`openssl req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout /run/key -out /run/request \
		-subj /O=system:nodes/CN=system:node:worker1 -addext subjectAltName=DNS:worker1,IP:` + firstNode + `
		echo "{apiVersion: certificates.k8s.io/v1, kind: CertificateSigningRequest, metadata: {name: posing}, spec: {request: $(base64 -w0 /run/request),
			signerName: kubernetes.io/kubelet-serving, usages: [digital signature, server auth]}}" | tr '\t' ' ' |
			kubectl --kubeconfig /etc/kubernetes/kubelet.conf create --validate=false -f -`)
	c.wait("the status names it", time.Minute, cp.succeeds("kairos-kubeadm status | grep -F 'posing ("+firstNode+" is not the address of worker1 alone)'"))
	c.equal("its conditions", cp.sh("kubectl get csr posing -o jsonpath={.status.conditions}"), "")

	c.contains("the worker's status", worker.mustCLI("status"), "Before an upgrade to Kubernetes 1.35", "pod-infra-container-image")
	c.equal("the control plane has such a note", strings.Contains(cp.mustCLI("status"), "Before an upgrade"), false)
}
