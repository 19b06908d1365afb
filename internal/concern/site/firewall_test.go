package site

import (
	"context"
	"os"
	"testing"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/nftables"
)

func TestTheRulesOfAnEarlierReleaseAreReplaced(t *testing.T) {
	released, err := os.ReadFile("testdata/released-firewall.nft")
	if err != nil {
		t.Fatal(err)
	}
	loaded, m := released, machineWith(t, map[string]string{firewallScript: string(released)})
	m.Programs = programs{run: func(_ context.Context, _ string, args ...string) (_ string, err error) {
		if args[0] == "--file" {
			loaded, err = os.ReadFile(onDisk(m, args[1]))
		}
		return string(loaded), err
	}}
	// The settings that the released rules were made from.
	same := &domain.Firewall{NodePorts: domain.Ports{First: 30000, Last: 32767}}
	settle(t, func() []concern.Step { return m.Firewall(t.Context(), same, nftables.Node{}) })
}
