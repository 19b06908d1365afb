//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"kairos-kubeadm/tests/lab"
)

// TestAgent has the real kairos-agent merge the cloud-config, fire agent.boot and run the stages.
func TestAgent(t *testing.T) {
	c := newCluster(t, firstNode)
	cp := c.add("cp1", roleInit, current)
	cp.Image.KairosAgent = true
	// Past 8 KiB, the agent hands the payload over in a file. yip must not take the text for a template.
	text := "{{ .Values.node }} " + strings.Repeat("x", 9000)
	cp.configure("addons: {manifests: {text: '{apiVersion: v1, kind: ConfigMap, metadata: {name: text, namespace: default}, data: {text: \"" + text + "\"}}'}}")
	c.powerOn(cp)
	cp.checkBootFinishes()
	c.settle(cp)
	c.contains("the boot stage's journal", cp.journal("cos-setup-boot"), "Running stage: boot.before")
	c.equal("the add-on's text", cp.sh("kubectl get configmap text -o jsonpath={.data.text}"), text)
	checkData, manifests := cp.plantData(), cp.manifests()

	// Every plugin gets every event, and the agent exits 1 if it dislikes an answer.
	for _, event := range []string{"agent.boot", "agent.bootstrap", "agent.install", "agent.recovery", "agent.reset.before", "agent.available_releases"} {
		cp.sh("cd /; kairos-agent notify " + event)
	}

	// The agent now also merges the stages file that the plugin has written.
	c.reboot(cp)
	cp.checkBootFinishes()
	c.settle(cp)
	checkData(cp)
	c.equal("manifests", cp.manifests(), manifests)

	cp.configure("clusterConfiguration: {networking: {podSubnett: x}}")
	cp.MayBlock = []lab.Reason{"ConfigInvalid"}
	c.reboot(cp)
	c.contains("the status", cp.waitStatus(lab.Blocked, "ConfigInvalid").Message, "podSubnett", lab.CloudConfigPath)
	c.waitReady(cp)
	checkData(cp)
}
