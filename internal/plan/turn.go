package plan

// Indispensable reports whether the cluster has no API without the control
// plane that asks, so that no other can take its turn while it is silent.
// A peer that is down counts, since it may come back.
func Indispensable(peers []Peer, externalEtcd bool) bool {
	healthy, down := sortPeers(peers)
	others := healthy + len(down)
	if externalEtcd {
		return others == 0
	}
	return others < quorum(len(peers))
}
