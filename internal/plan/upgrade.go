package plan

import (
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
)

// unfinishedChange deals with what a power cut left. It needs no Lease: the API server may be what is broken.
func (p *planner) unfinishedChange() bool {
	switch change := p.State.Change; {
	case change == nil:
		return true
	case change.Upgrade.IsZero():
		p.add(api.Act(RollBack, "Undoing a change of settings or certificates that was interrupted; it will be tried again."))
		// It may wait long for its turn at etcd.
		p.backup()
		return false
	case len(p.Disk.Torn) > 0:
		return p.stop(api.Act(RepairFiles, "Restoring files that an interrupted upgrade damaged.").With(p.Disk.Torn))
	case !change.From.IsZero() && p.State.Member.Version != change.From && (p.Kubelet.Error != "" || p.Member.RunsNoPod):
		// On a control plane, a kubelet that does not work leaves no cluster to ask.
		return p.stop(api.Act(ProveKubelet, "Waiting for the %s kubelet of an interrupted upgrade; if it does not work, %s runs again.", change.Upgrade, change.From))
	}
	return true
}

// newest is the latest version that any part of this node has been taken to.
func (p *planner) newest() domain.Version {
	if p.State.Member.Version.Before(p.Disk.NewestManifest) {
		return p.Disk.NewestManifest
	}
	return p.State.Member.Version
}

// skew blocks the moves that kubeadm cannot make. It needs no cluster, so it shows at once.
func (p *planner) skew() bool {
	running := p.State.Member.Version
	switch {
	case p.Version.IsZero():
		p.skewed = true
	case p.Version.Before(p.newest()):
		p.skewed = p.add(api.Blocked(Downgrade, "This image has Kubernetes %s, but the node has been taken to %s and cannot go back. "+
			"It keeps serving as it is; boot the %[2]s image again, or a newer one.", p.Version, p.newest()))
	case running.StepTo(p.Version) == domain.StepSkipsMinor:
		p.skewed = p.add(api.Blocked(SkippedMinor, "This image has Kubernetes %s and the node runs %s, but upgrades go one minor version at a time. "+
			"It keeps serving as it is; boot an image with v%d.%d first.", p.Version, running, running.Major, running.Minor+1))
	}
	return true
}

// upgrade moves the API servers first, then the kubelets, then the add-ons.
// Settings wait until it is through, since their format follows the version.
func (p *planner) upgrade() bool {
	m, change := p.Member, p.State.Change
	kubeletBehind := p.State.Member.Version.Compare(p.Version) != 0
	if m.Cordoned && (!kubeletBehind || p.skewed) && !p.degraded {
		p.add(api.Act(Uncordon, "Letting pods back onto this node."))
	}
	if p.skewed || p.Config == nil {
		return false
	}
	if change != nil && p.Version.Before(change.Upgrade) {
		return p.stop(api.Act(AbandonUpgrade, "Dropping the upgrade to %s, which had changed no component before the old image came back.", change.Upgrade))
	}
	resuming := change != nil && !change.KubeletOnly
	if p.controlPlane() && (resuming || p.controlPlaneBehind()) {
		p.noteEtcdStep()
		// An upgrade that was begun goes on while this node is unwell, since finishing it may be the cure.
		if resuming || !p.degraded {
			p.add(p.upgradeControlPlane())
		}
		return false
	}
	if m.HoldsOldLock {
		p.add(api.Act(ReleaseOldLock, "Releasing provider-kubeadm's upgrade lock, which this node no longer needs."))
	}
	switch {
	case p.degraded && change == nil:
		return false
	case (kubeletBehind || change != nil) && m.Record.OldestAPIServer.Before(p.Version):
		return p.stop(p.controlPlanesFirst())
	case kubeletBehind || change != nil:
		return p.stop(api.Act(UpgradeKubelet, "Upgrading the kubelet to %s.", p.Version))
	case !p.controlPlane():
		return true
	}
	return p.upgradeAddons()
}

func (p *planner) controlPlaneBehind() bool {
	running := p.Disk.OldestManifest
	if running.IsZero() {
		running = p.Member.Version
	}
	return running.Before(p.Version)
}

func (p *planner) upgradeControlPlane() *api.Decision {
	if p.Version.Before(p.Member.Version) {
		return api.Blocked(VersionMismatch, "The cluster is going to %s and this image has %s. Boot an image of the cluster's version.", p.Member.Version, p.Version)
	}
	for _, server := range p.Member.APIServers {
		if !server.Version.IsZero() && server.Version.StepTo(p.Version) == domain.StepSkipsMinor {
			return api.Wait(ControlPlanesNotUpgraded, "%s still runs %s, and API servers may differ by only one minor version. Upgrade it first.", server.Node, server.Version)
		}
	}
	return api.Act(UpgradeControlPlane, "Upgrading this control plane to %s.", p.Version)
}

func (p *planner) controlPlanesFirst() *api.Decision {
	var behind []string
	for _, server := range p.Member.APIServers {
		if server.Version.Before(p.Version) {
			behind = append(behind, server.Node)
		}
	}
	who := "every control plane"
	if len(behind) > 0 {
		who = strings.Join(behind, ", ")
	}
	return api.Wait(ControlPlanesNotUpgraded, "The %s kubelet keeps running until every API server has %s. That needs the new image on %s.", p.State.Member.Version, p.Version, who)
}

// upgradeAddons waits for the nodes, because without a registry only a node's own image brings the new kube-proxy and CoreDNS.
func (p *planner) upgradeAddons() bool {
	m := p.Member
	switch {
	case m.Version.Compare(p.Version) != 0:
		p.note("The cluster is at %s and this image has %s. Changed settings wait until both agree.", m.Version, p.Version)
		return false
	case m.Record.OldestAPIServer.Before(p.Version):
		// Either PublishVersion is due, or a control plane is away and may come back with an older version.
		if !m.Record.OldestAPIServer.IsZero() || OldestAPIServer(m.APIServers).IsZero() {
			p.add(api.Wait(ControlPlanesNotUpgraded, "Waiting for every control plane's API server to answer with %s.", p.Version))
		}
		return false
	case !m.Record.Addons.Before(p.Version):
		return true
	case len(m.NodesBehind) > 0:
		return p.stop(api.Wait(AddonsWaitForNodes, "CoreDNS, kube-proxy and changed settings wait until every node has %s. That needs the new image on %s.", p.Version, someOf(m.NodesBehind)))
	}
	return p.stop(api.Act(UpgradeAddons, "Upgrading CoreDNS and kube-proxy."))
}

func someOf(names []string) string {
	const most = 5
	if len(names) > most {
		return strings.Join(names[:most], ", ") + " and others"
	}
	return strings.Join(names, ", ")
}
