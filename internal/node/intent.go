package node

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/config/render"
	"kairos-kubeadm/internal/config/settings"
	"kairos-kubeadm/internal/driver/kubelet"
	"kairos-kubeadm/internal/driver/nodefiles"
	"kairos-kubeadm/internal/driver/systemd"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/plan"
	"kairos-kubeadm/internal/state"
)

// begin records that what kubeadm is about to make is ours, and readies the
// runtime for it. as is this node's config in the role that it will take.
func (s *step) begin(ctx context.Context, as domain.ClusterContext, cluster domain.Document) error {
	sandbox, err := s.sandboxImage(ctx, cluster)
	if err != nil {
		return err
	}
	layout := layoutIn(cluster)
	if as.Role == domain.RoleWorker {
		layout = nodefiles.Layout{CertificatesDir: paths.PKI}
	}
	files := nodefiles.Files{Disk: s.machine.Disk, Layout: layout}
	if s.State.Intent == nil && layout.EtcdDir != "" && s.machine.Disk.Exists(files.EtcdData()) != machine.No {
		// The cluster may name another directory than the one that the planner looked in.
		return api.Blocked(plan.OrphanedData, "%s holds etcd data from before. Move it away to let this node join.", files.EtcdData())
	}
	// A join that is resumed on a newer image keeps its kubelet. An init writes its manifests anew, so it moves with the image.
	version := s.Version
	if s.State.Intent != nil && as.Role != domain.RoleInit {
		version, sandbox = s.runningVersion(), cmp.Or(s.State.SandboxImage, sandbox)
	} else if err := s.keepImageKubelet(version); err != nil {
		return err
	}
	if err := s.remember(func(stored *state.State) {
		if stored.Intent == nil {
			stored.Intent = &state.Intent{Layout: layout}
			stored.Given = files.Existing()
		}
		stored.Intent.Version = version
		stored.Intent.Cluster, stored.Intent.File = as, fingerprint.Of(s.config)
		stored.Member, stored.Change, stored.SandboxImage = nil, nil, sandbox
	}); err != nil {
		return err
	}
	if err := s.startRuntime(ctx); err != nil {
		return err
	}
	// kubeadm init needs the endpoint as soon as the API server is ready.
	return s.ensureVIP(ctx)
}

// entryDocuments are what kubeadm init or join reads.
func (s *step) entryDocuments(as domain.ClusterContext, skipPhases ...string) (render.Documents, error) {
	documents, err := render.Node(as, s.Version)
	if err != nil {
		return documents, err
	}
	own := documents.Join
	if own == nil {
		own = documents.Init
	}
	// Named outright, because kubeadm gives up when it finds two sockets.
	own.Set(s.runtime().URL(), "nodeRegistration", "criSocket")
	switch {
	case as.Role == domain.RoleWorker && len(as.Node.Taints) > 0:
		// A worker can set them only as it registers.
		taints, _ := own.Get("nodeRegistration", "taints").([]any)
		for _, taint := range as.Node.Taints {
			taints = append(taints, taint)
		}
		own.Set(taints, "nodeRegistration", "taints")
	case as.Role == domain.RoleInit && s.addresses != nil:
		own.Set(s.addresses[0].Addr().String(), "localAPIEndpoint", "advertiseAddress")
	case as.Role == domain.RoleControlPlane && s.addresses != nil:
		own.Set(s.addresses[0].Addr().String(), "controlPlane", "localAPIEndpoint", "advertiseAddress")
	}
	if dir := s.files().Layout.EtcdDir; dir != "" {
		// begin has looked for etcd's data. What else is there, such as what was set aside, does no harm.
		ignoreCheck(own, "DirAvailable-"+strings.ReplaceAll(dir, "/", "-"))
	}
	if len(skipPhases) > 0 {
		own["skipPhases"] = append(own.Texts("skipPhases"), skipPhases...)
	}
	patches, err := s.patchDirectory(as)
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
func (s *Node) pastPreflight(stored state.State) bool {
	return s.machine.Disk.Exists(paths.KubeletConfig) == machine.Yes && !slices.Contains(stored.Given, paths.KubeletConfig)
}

// finish turns the intent into membership. cluster is what a joining control plane's manifests were made from, else nil.
func (s *step) finish(generation int, cluster domain.Document) error {
	applied, version := s.foundSettings(), s.runningVersion()
	applied.Cluster, applied.Kubelet, applied.OwnKubelet = cluster, s.State.Intent.Kubelet, settings.OwnKubelet(s.config)
	return s.remember(func(stored *state.State) {
		stored.Intent, stored.FormerPeers = nil, nil
		stored.Member = &state.Member{Cluster: &s.config, Generation: generation, Version: version, Applied: applied}
	})
}

// foundSettings are the node's own settings as kubeadm has left them.
func (s *step) foundSettings() settings.Node {
	found := settings.Node{KubeletArgs: settings.KubeletArgs(s.config), Patches: s.hashPatches(userPatches(s.config))}
	flags := kubelet.ReadFlags(s.machine.Disk, paths.KubeletFlags)
	for name, values := range found.KubeletArgs {
		if slices.ContainsFunc(values, func(value string) bool { return !slices.Contains(flags, kubelet.Flag{Name: name, Value: value}) }) {
			delete(found.KubeletArgs, name)
		}
	}
	return found
}

// setAsideUnfinished clears the way for a new init or join. It runs only under an intent whose node never served.
func (s *step) setAsideUnfinished(ctx context.Context) error {
	if err := s.units().Stop(ctx, systemd.Kubelet); err != nil {
		return err
	}
	if err := s.runtime().RemovePods(ctx); err != nil {
		return err
	}
	if err := s.forgetEncryption(); err != nil {
		return err
	}
	files := s.files()
	if err := files.SetAside(append(files.Own(s.State.Given), files.KubeletKeys()...), true); err != nil {
		return err
	}
	return s.remember(func(stored *state.State) { stored.Intent, stored.SandboxImage = nil, "" })
}
