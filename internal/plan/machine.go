package plan

import "strings"

func (p *planner) basics() bool {
	switch {
	case p.StateError != "":
		return p.stop(Blocked(StateUnreadable, "%s. Until then the node is left as it is.", p.StateError))
	case p.Disk.Kubeconfig == Unknown || p.Disk.ControlPlane == Unknown || p.Disk.EtcdData == Unknown:
		return p.stop(Wait(FactsUnknown, "Cannot read /etc/kubernetes or etcd's directory, so nothing is changed. Check the disk."))
	}
	return true
}

func (p *planner) reset() bool {
	switch {
	case p.State.Reset != nil:
		return p.stop(Act(FinishReset, "Finishing a reset that was interrupted."))
	case p.Held:
		return p.stop(Blocked(WasReset, "This node was reset. Reboot it, or run `kairos-kubeadm apply`, to have it join again."))
	}
	return true
}

// host does not hold up the rest: kubeadm and the kubelet say whether what failed matters.
func (p *planner) host() bool {
	if len(p.HostSteps) > 0 {
		p.add(Act(PrepareHost, "Preparing the host: %s.", strings.Join(p.HostSteps, ", ")))
	}
	return true
}

func (p *planner) runtime() bool {
	if p.Runtime.Ignored != "" {
		p.add(Blocked(RegistriesIgnored, "%s. Move those settings into the section, or remove the section.", p.Runtime.Ignored))
	}
	switch unit := p.Runtime; {
	case unit.Wanted == No:
		return p.stop(Act(StartRuntime, "Starting containerd."))
	case unit.Outdated:
		return p.stop(Act(StartRuntime, "Restarting containerd with its new settings; containers keep running."))
	case unit.Error != "":
		return p.stop(Wait(RuntimeNotReady, "containerd does not answer: %s. If this lasts, see `journalctl -t containerd`.", unit.Error))
	}
	return true
}

func (p *planner) images() bool {
	if len(p.BrokenArchives) > 0 {
		p.add(Blocked(ArchiveBroken, "Some image archives do not import. Replace or remove them; the others are in use.").with(p.BrokenArchives))
	}
	if len(p.RemovedArchives) > 0 {
		p.add(Act(ReleaseImages, "Leaving the images of removed archives to garbage collection."))
	}
	if needed := len(p.PendingArchives) - len(p.LaterArchives); needed > 0 {
		return p.stop(Act(ImportImages, "Importing %d image archives.", needed))
	}
	return true
}

func (p *planner) kubelet() bool {
	switch unit := p.Kubelet; {
	case p.Address.NoAddress() && unit.Wanted != No:
		// One that runs keeps its address until there is another.
	case unit.Wanted == No:
		return p.stop(Act(StartKubelet, "Starting the kubelet."))
	case unit.Outdated:
		return p.stop(Act(StartKubelet, "Restarting the kubelet with its new settings; pods keep running."))
	}
	return true
}

// fallback keeps on disk what another image needs in order to boot this node safely.
func (p *planner) fallback() bool {
	if !p.Member.MarkersCurrent {
		p.add(Act(WriteMarkers, "Writing the markers that keep provider-kubeadm from wiping this node."))
	}
	if p.State.Member.Version.Compare(p.Version) == 0 && p.State.Change == nil && !p.Member.KubeletKept {
		p.add(Act(KeepKubelet, "Keeping a copy of the kubelet for the next upgrade."))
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
		p.degraded = p.add(Wait(KubeletNotReady, "The kubelet is not healthy: %s. If this lasts, see `journalctl -t kubelet`.", p.Kubelet.Error))
	case m.ControlPlaneError != "":
		p.degraded = p.add(Wait(ControlPlaneNotReady, "%s. If this lasts, see its log in /var/log/pods.", m.ControlPlaneError))
	case m.APIError != "":
		p.add(Wait(ClusterUnreachable, "Cannot read the cluster: %s. Pods keep running; check the control planes and the network.", m.APIError))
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
		p.add(Act(BindKubeletClient, "Giving the API server its rights at the kubelets, which logs and exec need."))
	}
	if oldest := OldestAPIServer(m.APIServers); !oldest.IsZero() && oldest != m.Record.OldestAPIServer && p.State.Change == nil {
		p.add(Act(PublishVersion, "Telling the nodes that every API server runs %s or later.", oldest))
	}
	return true
}
