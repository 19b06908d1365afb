package membership

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/config/render"
	"kairos-kubeadm/internal/config/settings"
	"kairos-kubeadm/internal/driver/nodefiles"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/state"
)

// enter records that what runKubeadm is about to make is ours, and makes the node a member once that is through. as is this
// node's config in the role that it will take. cluster and generation are the settings that it enters with.
func (n *facts) enter(ctx context.Context, as domain.ClusterContext, cluster domain.Document, generation int, runKubeadm func(context.Context) error) error {
	sandbox, err := n.SandboxImage(ctx, cluster)
	if err != nil {
		return err
	}
	layout := concern.LayoutIn(cluster)
	if as.Role == domain.RoleWorker {
		layout = nodefiles.Layout{CertificatesDir: paths.PKI}
	}
	files := n.FilesIn(layout)
	if refusal := n.checkLasting(layout); n.State.Intent == nil && refusal != nil {
		return refusal
	}
	if n.State.Intent == nil && layout.EtcdDir != "" && n.Disk.Exists(files.EtcdData()) != machine.No {
		// The cluster may name another directory than the one that the planner looked in.
		return api.Blocked(OrphanedData, "%s holds etcd data from before. Move it away to let this node join.", files.EtcdData())
	}
	given, err := files.Present()
	if err != nil {
		return err
	}
	// A join that is resumed on a newer image keeps its kubelet. An init writes its manifests anew, so it moves with the image.
	version := n.Version
	if n.State.Intent != nil && as.Role != domain.RoleInit {
		version, sandbox = n.RunningVersion(), cmp.Or(n.State.SandboxImage, sandbox)
	} else if err := n.KeepImageKubelet(version); err != nil {
		return err
	}
	intend := func(stored *state.Node) {
		if stored.Intent == nil {
			stored.Intent = &state.Intent{Layout: layout}
			stored.Given = given
		}
		stored.Intent.Version = version
		stored.Intent.Cluster, stored.Intent.File = as, fingerprint.Of(n.Config)
		stored.Member, stored.Change, stored.SandboxImage = nil, nil, sandbox
	}
	belong := func(stored *state.Node) {
		applied := n.FoundSettings()
		applied.Kubelet, applied.OwnKubelet = stored.Intent.Kubelet, settings.OwnKubelet(n.Config)
		if as.Role == domain.RoleControlPlane {
			// Its manifests were made from these.
			applied.Cluster = cluster
		}
		stored.Member = &state.Member{Cluster: new(n.Config), Generation: generation, Version: n.RunningVersion(), Applied: applied}
		stored.Intent, stored.FormerPeers = nil, nil
	}
	return n.Operate(ctx, concern.Stage{Enter: intend, Run: n.readyServices}, concern.Stage{Run: runKubeadm}, concern.Stage{Enter: belong})
}

func (n *facts) readyServices(ctx context.Context) error {
	if err := n.room.StartRuntime(ctx, n.Node); err != nil {
		return err
	}
	// kubeadm init needs the endpoint as soon as the API server is ready.
	return n.room.StartVIP(ctx, n.Node)
}

// entryDocuments are what kubeadm init or join reads.
func (n *facts) entryDocuments(as domain.ClusterContext, skipPhases ...string) (render.Documents, error) {
	documents, err := render.Node(as, n.Version)
	if err != nil {
		return documents, err
	}
	own := documents.Join
	if own == nil {
		own = documents.Init
	}
	// Named outright, because kubeadm gives up when it finds two sockets.
	own.Set(n.Runtime().URL(), "nodeRegistration", "criSocket")
	address := n.Address.Only
	if n.Address.Chosen != nil {
		address = n.Address.Chosen[0].Addr()
	}
	switch {
	case as.Role == domain.RoleWorker && len(as.Node.Taints) > 0:
		// A worker can set them only as it registers.
		taints, _ := own.Get("nodeRegistration", "taints").([]any)
		for _, taint := range as.Node.Taints {
			taints = append(taints, taint)
		}
		own.Set(taints, "nodeRegistration", "taints")
	case as.Role == domain.RoleInit && address.IsValid():
		own.Set(address.String(), "localAPIEndpoint", "advertiseAddress")
	case as.Role == domain.RoleControlPlane && address.IsValid():
		own.Set(address.String(), "controlPlane", "localAPIEndpoint", "advertiseAddress")
	}
	if dir := n.Files().Layout.EtcdDir; dir != "" {
		// enter has looked for etcd's data. What else is there, such as what was set aside, does no harm.
		ignoreCheck(own, "DirAvailable-"+strings.ReplaceAll(dir, "/", "-"))
	}
	if len(skipPhases) > 0 {
		own["skipPhases"] = append(own.Texts("skipPhases"), skipPhases...)
	}
	patches, err := n.PatchDirectory(as)
	if patches != "" {
		own.Set(patches, "patches", "directory")
	}
	return documents, err
}

// ignoreCheck has kubeadm's preflight pass over a check.
func ignoreCheck(own domain.Document, check string) {
	path := []string{"nodeRegistration", "ignorePreflightErrors"}
	// kubeadm refuses "all" beside any other name.
	if checks, _ := own.Get(path...).([]any); !slices.Contains(checks, any("all")) {
		own.Set(append(checks, check), path...)
	}
}

// pastPreflight reports whether kubeadm has started the kubelet here, after which its checks would trip over its own work.
func (n *facts) pastPreflight(stored state.Node) bool {
	return n.Disk.Exists(paths.KubeletConfig) == machine.Yes && !slices.Contains(stored.Given, paths.KubeletConfig)
}

// setAsideUnfinished clears the way for a new init or join. It runs only under an intent whose node never served.
func (n *facts) setAsideUnfinished(ctx context.Context) error {
	if err := n.StopPods(ctx); err != nil {
		return err
	}
	if err := n.room.ForgetEncryption(ctx, n.Node); err != nil {
		return err
	}
	files := n.Files()
	if err := files.SetAside(append(files.Own(n.State.Given), files.KubeletKeys()...), true); err != nil {
		return err
	}
	return n.Remember(func(stored *state.Node) { stored.Intent, stored.SandboxImage = nil, "" })
}
