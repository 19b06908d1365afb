package plan

import "kairos-kubeadm/internal/api"

// Machine is what can be seen of the machine behind a node name.
type Machine struct {
	Name string
	// Listed says that the cluster has its Node, and Ready that it has heard from it lately.
	Listed, Ready bool
	// Here says that the Node's address is now this machine's.
	Here bool
	// AnswersAt is another machine's address, at which its kubelet or etcd answers.
	AnswersAt string
}

// MayRetire is nil if the machine is really dead: it does not answer us, and the cluster no longer hears from it either.
func MayRetire(m Machine) *api.Decision {
	switch {
	case m.AnswersAt != "":
		return api.Blocked(DuplicateName, "Another machine, at %s, is running as %s. Give this one another hostname, or reset that one.", m.AnswersAt, m.Name)
	case m.Ready && !m.Here:
		return api.Wait(StaleNode, "The Node %s is still Ready. If its machine is gone, that ends within a minute; if not, two machines have one name.", m.Name)
	}
	return nil
}

// HasQuorum is nil if etcd can agree on the removal of a dead member.
func HasQuorum(peers []Peer) *api.Decision {
	healthy, down := sortPeers(peers)
	if healthy+len(down) < len(peers) {
		// The node that asks has just read from etcd.
		healthy++
	}
	if healthy < quorum(len(peers)) {
		return unhealthy(down, "no member is removed without quorum")
	}
	return nil
}
