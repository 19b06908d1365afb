package node

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/config/settings"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/staticpod"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/plan"
)

func (s *step) observeMember(ctx context.Context) {
	member := s.State.Member
	s.Member.KubeletKept = slices.Equal(s.kept().Versions(), []domain.Version{member.Version})
	s.Member.MarkersCurrent = s.oldFiles(s.config).Current(member.Version)
	s.Member.Patches = map[string]map[part.Name]string{}
	for _, config := range []domain.ClusterContext{s.config, *cmp.Or(member.Cluster, &s.config)} {
		s.Member.Patches[userPatches(config)] = s.hashPatches(userPatches(config))
	}
	if s.Disk.ControlPlane != machine.Yes {
		s.Member.APIError = errorText(s.withOwnAPI(func(client *kube.Client) error { return s.observeAsWorker(ctx, client) }))
		return
	}
	s.Member.ControlPlaneError = errorText(s.checkControlPlane(ctx))
	s.Member.RunsNoPod = s.State.Change != nil && s.runsNoPod(ctx)
	s.Member.ClusterID, _ = s.servedCluster(ctx) // APIError says why not.
	s.Disk.Torn = append(s.Disk.Torn, s.failedManifests(ctx)...)
	s.Member.APIError = errorText(s.withAdmin(func(admin access) error { return s.observeAsControlPlane(ctx, admin) }))
}

// failedManifests are those that kubeadm would have rolled back, had its upgrade not been cut short.
// etcd's is never among them, since its data may have moved on.
func (s *step) failedManifests(ctx context.Context) []string {
	if s.State.Change == nil || s.Member.ControlPlaneError == "" || s.ownEtcdURL() != "" && s.checkStaticPod(ctx, part.Etcd) != nil {
		return nil
	}
	changed := s.files().Changed()
	for _, component := range part.StaticPods[1:] {
		if s.checkStaticPod(ctx, component) == nil {
			continue
		}
		// Only the first that is unwell, since the later ones need it.
		manifest := staticpod.Path(paths.Manifests, component)
		if run, _ := s.container(ctx, component); run.Exited && run.Attempt > 2*crashesAllowed && slices.Contains(changed, manifest) {
			return []string{manifest}
		}
		break
	}
	return nil
}

// nodeCheck is how often a settled worker spends its request on its Node, to see that it still shows the right status.
const nodeCheck = 10 * time.Minute

// observeAsWorker makes one request on a settled node.
func (s *step) observeAsWorker(ctx context.Context, client *kube.Client) (err error) {
	changing := s.State.Member.Version.Before(s.Version) || s.State.Change != nil || s.State.Member.Adopted
	settled := s.settledMarks == fingerprint.Of(s.marks())
	previous := s.lastKubelet
	if s.lastKubelet = nil; settled && !changing && previous != nil && time.Since(s.nodeRead) > nodeCheck {
		s.Member.Live.Kubelet = previous
		return s.observeNode(ctx, client)
	}
	if s.Member.Live.Kubelet, err = client.KubeletConfiguration(ctx); err != nil {
		return err
	}
	if changing {
		if s.Member.Record, err = readRecord(ctx, client); err != nil {
			return err
		}
	}
	if settled {
		if !changing {
			s.lastKubelet = s.Member.Live.Kubelet.Clone()
		}
		return nil
	}
	return s.observeNode(ctx, client)
}

func (s *step) observeNode(ctx context.Context, client *kube.Client) error {
	node, err := client.Node(ctx, s.name())
	if err != nil && !kube.Is(err, http.StatusNotFound) {
		return err
	}
	s.Member.NotReady, s.Member.Cordoned = kube.NotReady(node), kube.CordonedByUs(node)
	if s.nodeRead = time.Now(); err == nil {
		s.Member.Annotations = map[string]string{}
		maps.Copy(s.Member.Annotations, node.Annotations)
	}
	changes, administrator := kube.CompareMarks(node, s.marks()), s.Disk.ControlPlane == machine.Yes
	s.Member.Marks.Pending = err == nil && changes.Pending(administrator)
	if err == nil && !administrator {
		for _, taint := range changes.Remove {
			s.Member.Marks.Taints = append(s.Member.Marks.Taints, taint.String()+"-")
		}
		for _, taint := range changes.Add {
			s.Member.Marks.Taints = append(s.Member.Marks.Taints, taint.String())
		}
	}
	if s.settledMarks = ""; s.Member.NotReady == "" && !s.Member.Cordoned && !changes.Pending(true) {
		s.settledMarks = fingerprint.Of(s.marks())
	}
	return nil
}

func (s *step) marks() kube.Marks {
	return kube.Marks{Labels: s.config.Node.Labels, Taints: s.config.Node.Taints}
}

func readSettings(ctx context.Context, client *kube.Client) (live settings.Shared, record plan.Record, err error) {
	// The record first: it is written last, so the settings are at least as new as it says.
	if record, err = readRecord(ctx, client); err != nil {
		return live, record, err
	}
	if live.Cluster, err = client.ClusterConfiguration(ctx); err != nil {
		return live, record, err
	}
	if live.Kubelet, err = client.KubeletConfiguration(ctx); err != nil {
		return live, record, err
	}
	live.KubeProxy, err = client.KubeProxyConfiguration(ctx)
	return live, record, err
}

func (s *step) observeAsControlPlane(ctx context.Context, admin access) (err error) {
	m, client := &s.Member, admin.client
	if m.Live, m.Record, err = readSettings(ctx, client); err != nil {
		return err
	}
	m.Version = kube.VersionIn(m.Live.Cluster)
	var planes []kube.ControlPlane
	if planes, m.APIServers, err = admin.apiServers(ctx); err != nil {
		return err
	}
	m.Peers = s.peerAddresses(planes)
	if err := s.observeEncryption(ctx, client, planes); err != nil {
		return err
	}
	if err := s.observeKubeletClient(ctx, client); err != nil {
		return err
	}
	s.observeDNS(ctx, client)
	holder, err := client.OldLockHolder(ctx)
	if err != nil {
		return err
	}
	m.HoldsOldLock = holder != "" && strings.EqualFold(holder, s.Hostname)
	if m.Record.Addons.Before(m.Record.OldestAPIServer) {
		if m.NodesBehind, err = client.NodesBehind(ctx, m.Record.OldestAPIServer); err != nil {
			return err
		}
	}
	if err := s.observeNode(ctx, client); err != nil || s.config.Token == "" {
		return err
	}
	return s.observeJoinSecrets(ctx, client)
}

func (s *step) peerAddresses(planes []kube.ControlPlane) (addresses []string) {
	for _, plane := range planes {
		if plane.Name != s.name() && plane.APIAddress != "" {
			addresses = append(addresses, plane.APIAddress)
		}
	}
	return addresses
}
