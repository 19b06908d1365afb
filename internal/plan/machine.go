package plan

import (
	"strings"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/machine"
)

func (p *planner) basics() bool {
	switch {
	case p.StateError != "":
		return p.stop(api.Blocked(StateUnreadable, "%s. Until then the node is left as it is.", p.StateError))
	case p.Disk.Kubeconfig == machine.Unknown || p.Disk.ControlPlane == machine.Unknown || p.Disk.EtcdData == machine.Unknown:
		return p.stop(api.Wait(FactsUnknown, "Cannot read /etc/kubernetes or etcd's directory, so nothing is changed. Check the disk."))
	}
	return true
}

func (p *planner) reset() bool {
	switch {
	case p.State.Reset != nil:
		return p.stop(api.Act(FinishReset, "Finishing a reset that was interrupted."))
	case p.Held:
		return p.stop(api.Blocked(WasReset, "This node was reset. Reboot it, or run `kairos-kubeadm apply`, to have it join again."))
	}
	return true
}

// host does not hold up the rest: kubeadm and the kubelet say whether what failed matters.
func (p *planner) host() bool {
	if len(p.HostSteps) > 0 {
		p.add(api.Act(PrepareHost, "Preparing the host: %s.", strings.Join(p.HostSteps, ", ")))
	}
	return true
}

func (p *planner) runtime() bool {
	if p.Runtime.Ignored != "" {
		p.add(api.Blocked(RegistriesIgnored, "%s. Move those settings into the section, or remove the section.", p.Runtime.Ignored))
	}
	switch unit := p.Runtime; {
	case unit.Wanted == machine.No:
		return p.stop(api.Act(StartRuntime, "Starting containerd."))
	case unit.Outdated:
		return p.stop(api.Act(StartRuntime, "Restarting containerd with its new settings; containers keep running."))
	case unit.Error != "":
		return p.stop(api.Wait(RuntimeNotReady, "containerd does not answer: %s. If this lasts, see `journalctl -t containerd`.", unit.Error))
	}
	return true
}

func (p *planner) images() bool {
	if len(p.BrokenArchives) > 0 {
		p.add(api.Blocked(ArchiveBroken, "Some image archives do not import. Replace or remove them; the others are in use.").With(p.BrokenArchives))
	}
	if len(p.RemovedArchives) > 0 {
		p.add(api.Act(ReleaseImages, "Leaving the images of removed archives to garbage collection."))
	}
	if needed := len(p.PendingArchives) - len(p.LaterArchives); needed > 0 {
		return p.stop(api.Act(ImportImages, "Importing %d image archives.", needed))
	}
	return true
}

func (p *planner) kubelet() bool {
	switch unit := p.Kubelet; {
	case p.Address.NoAddress() && unit.Wanted != machine.No:
		// One that runs keeps its address until there is another.
	case unit.Wanted == machine.No:
		return p.stop(api.Act(StartKubelet, "Starting the kubelet."))
	case unit.Outdated:
		return p.stop(api.Act(StartKubelet, "Restarting the kubelet with its new settings; pods keep running."))
	}
	return true
}

// fallback keeps on disk what another image needs in order to boot this node safely.
func (p *planner) fallback() bool {
	if !p.Member.MarkersCurrent {
		p.add(api.Act(WriteMarkers, "Writing the markers that keep provider-kubeadm from wiping this node."))
	}
	if p.State.Member.Version.Compare(p.Version) == 0 && p.State.Change == nil && !p.Member.KubeletKept {
		p.add(api.Act(KeepKubelet, "Keeping a copy of the kubelet for the next upgrade."))
	}
	if p.Member.KubeletAhead {
		p.note("No %s kubelet was kept, so this node runs the image's before its turn.", p.State.Member.Version)
	}
	return true
}

func (p *planner) health() bool {
	m := p.Member
	switch {
	case p.Kubelet.Error != "":
		p.degraded = p.add(api.Wait(KubeletNotReady, "The kubelet is not healthy: %s. If this lasts, see `journalctl -t kubelet`.", p.Kubelet.Error))
	case m.ControlPlaneError != "":
		p.degraded = p.add(api.Wait(ControlPlaneNotReady, "%s. If this lasts, see its log in /var/log/pods.", m.ControlPlaneError))
	case m.APIError != "":
		p.add(api.Wait(ClusterUnreachable, "Cannot read the cluster: %s. Pods keep running; check the control planes and the network.", m.APIError))
	}
	if m.NotReady != "" {
		p.note("The Node is not Ready: %s", m.NotReady)
	}
	return m.APIError == ""
}

func (p *planner) clusterUpkeep() bool {
	if !p.controlPlane() || p.Config == nil || p.degraded {
		return true
	}
	m := p.Member
	p.joinSecrets()
	if m.KubeletClientUnbound {
		p.add(api.Act(BindKubeletClient, "Giving the API server its rights at the kubelets, which logs and exec need."))
	}
	if oldest := OldestAPIServer(m.APIServers); !oldest.IsZero() && oldest != m.Record.OldestAPIServer && p.State.Change == nil {
		p.add(api.Act(PublishVersion, "Telling the nodes that every API server runs %s or later.", oldest))
	}
	return true
}
