// Package workloads reads the sections that become add-ons: addons, network, storage and loadBalancer.
package workloads

import "kairos-kubeadm/internal/config/upstream"

type checker struct{ *upstream.Checker }

// Check reports what is wrong with them in one file.
func Check(c *upstream.Checker) {
	l := checker{c}
	l.checkAddons()
	l.checkCharts()
	l.checkNetwork()
	l.checkStorage()
	l.checkLoadBalancer()
}
