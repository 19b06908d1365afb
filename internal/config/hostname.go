package config

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"kairos-kubeadm/internal/base/yamltree"
	"kairos-kubeadm/internal/config/reading"
	"kairos-kubeadm/internal/config/steps"
	"kairos-kubeadm/internal/config/upstream"
)

// checkHostname looks at each place that the node's name may come from, other than its own key.
func (l *loader) checkHostname() {
	node := upstream.NodeSection(l.Block).Get("nodeRegistration")
	if e := cmp.Or(node.Get("kubeletExtraArgs", "hostname-override"), node.Get("kubeletExtraArgs", "hostname_override")); e.Text() != "" && !e.Refused && !isNodeName(e.Text()) {
		l.Warn(e, l.Quote(e.Text())+" cannot be a node's name, so the kubelet could not register", "use up to 63 letters, digits, - and . only")
	}
	if l.Config.Get("node", "name") != nil || node.Get("name") != nil {
		return
	}
	hostnames := []*yamltree.Node{l.root.Get("hostname")}
	for _, step := range steps.All(l.root) {
		hostnames = append(hostnames, step.Get("hostname"))
	}
	for _, hostname := range hostnames {
		if hostname != nil && reading.Trim(hostname.Text) != "" && !isNodeName(anyTemplate.ReplaceAllString(reading.Trim(hostname.Text), "x")) {
			l.Warnings.Add(hostname.Position, "hostname", l.Quote(hostname.Text)+" cannot be a node's name, so the node gets another than you wrote, or none",
				"use up to 63 letters, digits, - and . only, or set node.name")
		}
	}
}

// isNodeName takes any letter case, as the kubelet does. A Node's name is a label's value too.
func isNodeName(name string) bool {
	return upstream.IsDNSName(strings.ToLower(name)) && len(validation.IsValidLabelValue(name)) == 0
}
