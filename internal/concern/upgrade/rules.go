package upgrade

import (
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/engine"
)

func (n *facts) interrupted(p *engine.Plan) {
	switch change := n.State.Change; {
	case change == nil:
	case len(n.Found.Torn) > 0:
		p.Stop(api.Act(RepairFiles, "Restoring files that an interrupted upgrade damaged.").With(n.Found.Torn))
	case !change.From.IsZero() && n.State.Member.Version != change.From && (n.Kubelet.Error != "" || n.RunsNoPod):
		// On a control plane, a kubelet that does not work leaves no cluster to ask.
		p.Stop(api.Act(ProveKubelet, "Waiting for the %s kubelet of an interrupted upgrade; if it does not work, %s runs again.", change.Upgrade, change.From))
	}
}

func (n *facts) publish(p *engine.Plan) {
	oldest := concern.OldestAPIServer(n.Cluster.APIServers)
	if n.Configured() && !oldest.IsZero() && oldest != n.Cluster.Record.OldestAPIServer && n.State.Change == nil {
		p.Add(api.Act(PublishVersion, "Telling the nodes that every API server runs %s or later.", oldest))
	}
}

// newest is the latest version that any part of this node has been taken to.
func (n *facts) newest() domain.Version {
	if n.State.Member.Version.Before(n.Found.NewestManifest) {
		return n.Found.NewestManifest
	}
	return n.State.Member.Version
}

func (n *facts) skew(p *engine.Plan) {
	running := n.State.Member.Version
	switch {
	case n.Version.IsZero():
		p.Hold()
	case n.Version.Before(n.newest()):
		p.Stop(api.Blocked(Downgrade, "This image has Kubernetes %s, but the node has been taken to %s and cannot go back. "+
			"It keeps serving as it is; boot the %[2]s image again, or a newer one.", n.Version, n.newest()))
	case running.StepTo(n.Version) == domain.StepSkipsMinor:
		p.Stop(api.Blocked(SkippedMinor, "This image has Kubernetes %s and the node runs %s, but upgrades go one minor version at a time. "+
			"It keeps serving as it is; boot an image with v%d.%d first.", n.Version, running, running.Major, running.Minor+1))
	}
}

// decide has settings wait until the upgrade is through, since their format follows the version.
func (n *facts) decide(p *engine.Plan) {
	m, change := n.Cluster, n.State.Change
	kubeletBehind := n.State.Member.Version.Compare(n.Version) != 0
	if m.Cordoned && n.State.Member.Reboot == nil && (!kubeletBehind || !p.Holds(concern.Upgradable)) && p.Holds(concern.Healthy) {
		p.Add(api.Act(Uncordon, "Letting pods back onto this node."))
	}
	if !p.Holds(concern.Upgradable) || !p.Holds(concern.ImageKept) || !n.Configured() {
		p.Hold()
		return
	}
	if change != nil && n.Version.Before(change.Upgrade) {
		p.Stop(api.Act(AbandonUpgrade, "Dropping the upgrade to %s, which had changed no component before the old image came back.", change.Upgrade))
		return
	}
	resuming := change != nil && !change.KubeletOnly
	if n.IsControlPlane() && (resuming || n.controlPlaneBehind()) {
		n.noteEtcdStep(p)
		// An upgrade that was begun goes on while this node is unwell, since finishing it may be the cure.
		if resuming || p.Holds(concern.Healthy) {
			p.Add(n.controlPlaneStep())
		}
		p.Hold()
		return
	}
	if n.HoldsOldLock {
		p.Add(api.Act(ReleaseOldLock, "Releasing provider-kubeadm's upgrade lock, which this node no longer needs."))
	}
	switch {
	case !p.Holds(concern.Healthy) && change == nil:
		p.Hold()
		return
	case (kubeletBehind || change != nil) && m.Record.OldestAPIServer.Before(n.Version):
		p.Stop(n.controlPlanesFirst())
		return
	case n.AwaitedTurn != nil:
		p.Stop(n.AwaitedTurn)
		return
	case kubeletBehind || change != nil:
		p.Stop(api.Act(UpgradeKubelet, "Upgrading the kubelet to %s.", n.Version))
		return
	case !n.IsControlPlane():
		return
	}
	n.addons(p)
}

func (n *facts) controlPlaneBehind() bool {
	running := n.Found.OldestManifest
	if running.IsZero() {
		running = n.Cluster.Version
	}
	return running.Before(n.Version)
}

func (n *facts) controlPlaneStep() *api.Decision {
	if n.Version.Before(n.Cluster.Version) {
		return api.Blocked(concern.VersionMismatch, "The cluster is going to %s and this image has %s. Boot an image of the cluster's version.", n.Cluster.Version, n.Version)
	}
	for _, server := range n.Cluster.APIServers {
		if !server.Version.IsZero() && server.Version.StepTo(n.Version) == domain.StepSkipsMinor {
			return api.Wait(concern.ControlPlanesNotUpgraded, "%s still runs %s, and API servers may differ by only one minor version. Upgrade it first.", server.Node, server.Version)
		}
	}
	return api.Act(UpgradeControlPlane, "Upgrading this control plane to %s.", n.Version)
}

func (n *facts) controlPlanesFirst() *api.Decision {
	var behind []string
	for _, server := range n.Cluster.APIServers {
		if server.Version.Before(n.Version) {
			behind = append(behind, server.Node)
		}
	}
	who := "every control plane"
	if len(behind) > 0 {
		who = strings.Join(behind, ", ")
	}
	return api.Wait(concern.ControlPlanesNotUpgraded, "The %s kubelet keeps running until every API server has %s. That needs the new image on %s.", n.State.Member.Version, n.Version, who)
}

// addons waits for the nodes, because without a registry only a node's own image brings the new kube-proxy and CoreDNS.
func (n *facts) addons(p *engine.Plan) {
	m := n.Cluster
	switch {
	case m.Version.Compare(n.Version) != 0:
		p.Note("The cluster is at %s and this image has %s. Changed settings wait until both agree.", m.Version, n.Version)
		p.Hold()
		return
	case m.Record.OldestAPIServer.Before(n.Version):
		// Either PublishVersion is due, or a control plane is away and may come back with an older version.
		if !m.Record.OldestAPIServer.IsZero() || concern.OldestAPIServer(m.APIServers).IsZero() {
			p.Add(api.Wait(concern.ControlPlanesNotUpgraded, "Waiting for every control plane's API server to answer with %s.", n.Version))
		}
		p.Hold()
		return
	case !m.Record.Addons.Before(n.Version):
		return
	case len(n.NodesBehind) > 0:
		p.Stop(api.Wait(AddonsWaitForNodes, "CoreDNS, kube-proxy and changed settings wait until every node has %s. That needs the new image on %s.", n.Version, api.Some(n.NodesBehind)))
		return
	}
	p.Stop(api.Act(UpgradeAddons, "Upgrading CoreDNS and kube-proxy."))
}

// etcdSteps are the moves of etcd's minor version that kubeadm makes, and the release that etcd's guide asks for before each.
var etcdSteps = []struct {
	kubernetes int
	after      domain.Version
}{{34, domain.Version{Major: 3, Minor: 5, Patch: 26}}, {37, domain.Version{Major: 3, Minor: 6, Patch: 11}}}

// noteEtcdStep only warns, since kubeadm itself ships older releases than those.
func (n *facts) noteEtcdStep(p *engine.Plan) {
	running := n.Found.EtcdVersion
	for _, step := range etcdSteps {
		moves := n.Version.AtLeast(step.kubernetes) && running.Minor == step.after.Minor && n.Cluster.Live.Cluster.Text("etcd", "local", "imageTag") == ""
		if moves && running.Before(step.after) {
			p.Note("This upgrade takes etcd from %s to its next minor version, before which etcd's guide asks for %s or later. It goes ahead after a snapshot.", running, step.after)
		}
	}
}
