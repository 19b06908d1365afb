package settings

import "testing"

func TestLeavingOutNetworkingKeepsTheKubeletsDNS(t *testing.T) {
	const before = "cluster: {networking: {serviceSubnet: 10.100.0.0/16, dnsDomain: edge.local}}"
	if got := found(t, 34, before).join(before).apply("{}"); len(got.Changes) > 0 {
		t.Errorf("got %v", got.Changes)
	}
}

func TestAddingNetworkingTheClusterAlreadyHasChangesNothing(t *testing.T) {
	const full = "cluster: {networking: {serviceSubnet: 10.100.0.0/16, dnsDomain: edge.local}}"
	if got := found(t, 34, full).join("{}").apply(full); len(got.Changes) > 0 {
		t.Errorf("got %v", got.Changes)
	}
}
