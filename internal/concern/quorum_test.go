package concern

import (
	"fmt"
	"testing"

	"kairos-kubeadm/internal/api"
)

func TestQuorumRulesForEveryClusterUpToSeven(t *testing.T) {
	for size := 1; size <= 7; size++ {
		for health := range 1 << size {
			peers, othersUp := make([]Peer, size), 0
			for i := range peers {
				peers[i] = Peer{Name: fmt.Sprint("cp", i), Self: i == 0, Healthy: health>>i&1 == 1}
				if i > 0 && peers[i].Healthy {
					othersUp++
				}
			}
			others := size - 1
			for _, rule := range []struct {
				name    string
				refusal *api.Decision
				allowed bool
			}{
				// One or two control planes cannot keep quorum through a restart, and must still be able to upgrade.
				{"restart", MayRestart(peers), othersUp == others || 2*othersUp > size},
				{"join", MayJoin(peers), othersUp == others},
				{"leave", MayLeave(peers), 2*othersUp > others},
			} {
				if (rule.refusal == nil) != rule.allowed {
					t.Errorf("%s with %+v: got %v, want allowed to be %v", rule.name, peers, rule.refusal, rule.allowed)
				}
			}
		}
	}
}

func TestNodeWithoutAVoteMayLeaveAnUnhealthyCluster(t *testing.T) {
	if refusal := MayLeave([]Peer{{Name: "a", Healthy: true}, {Name: "b"}}); refusal != nil {
		t.Error(refusal)
	}
}
