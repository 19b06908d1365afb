package settings

import (
	"encoding/json"
	"slices"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/config/render"
)

// Input is what a review weighs.
type Input struct {
	Version domain.Version
	// File is the node's cloud-config. Accepted is the one that last took effect, at Generation.
	File, Accepted domain.ClusterContext
	Generation     int
	// Adopted says that Accepted was found on a running node and never compared with the cluster.
	Adopted bool
	// Live and History are the cluster's. A worker reads only Live.Kubelet.
	Live    Shared
	History History
	// Applied is what the node runs. Its Cluster and Kubelet are nil when kubeadm has just made them from Live.
	Applied Node
	// Patches are the hashes of the files in File's patch directory.
	Patches map[part.Name]string
}

// Review is what should happen on one node.
type Review struct {
	// File is the cloud-config that was reviewed.
	File domain.ClusterContext
	// Target is what the node should run, and Changes is the way there.
	Target  Node
	Changes []Change
	// Publish, if set, is what the cluster's settings become once this node has shown that they work.
	Publish *Shared
	// Generation is that of the cluster's settings which File goes with, once it has taken effect.
	Generation int
	// Refused names edits that a live cluster cannot take. If there are any, nothing else is set.
	Refused []string
	// Overruled names settings in the file that the cluster has changed since.
	Overruled []string
}

// Fingerprint identifies the outcome, so that one that failed is not tried again.
func (r Review) Fingerprint() string {
	return fingerprint.Of(struct {
		Target  Node
		Publish *Shared
	}{r.Target, r.Publish})
}

// Compare reviews a file. Only what has changed in a control plane's own file
// is laid over the cluster's settings, so a stale or sparse file overwrites nothing.
func Compare(in Input) (Review, error) {
	review := Review{File: in.File}
	shared := in.Live
	if in.File.Role.IsControlPlane() {
		file, err := in.render(in.File)
		if err != nil {
			return Review{}, err
		}
		var base *domain.ClusterContext
		if base, review.Generation = proposalBase(in); base != nil {
			before, err := in.render(*base)
			if err != nil {
				return Review{}, err
			}
			if shared, review.Refused = merge(in.Live, before, file); len(review.Refused) > 0 {
				return review, nil
			}
			if in.Adopted || len(in.Live.KeysChangedIn(shared)) > 0 {
				review.Publish = &shared
				review.Generation++
			}
		}
		review.Overruled = overruled(in, shared, file)
		review.Target.Cluster = shared.Cluster
	}
	review.Target.Kubelet = shared.Kubelet
	review.Target.OwnKubelet = OwnKubelet(in.File)
	review.Target.KubeletArgs = KubeletArgs(in.File)
	review.Target.Patches = in.Patches

	applied := in.Applied
	if applied.Kubelet == nil {
		applied.Kubelet = in.Live.Kubelet
	}
	if applied.Cluster == nil && review.Target.Cluster != nil {
		applied.Cluster = in.Live.Cluster
	}
	review.Changes = applied.changesTo(review.Target)
	if in.Adopted {
		review.Changes = append(review.Changes, in.History.missed(in.File.Role.IsControlPlane())...)
	}
	for _, edit := range Diff(in.Live.KubeProxy, shared.KubeProxy) {
		review.Changes = append(review.Changes, Change{"kubeProxyConfiguration." + edit.Key(), []part.Name{part.KubeProxy}})
	}
	return review, nil
}

// proposalBase is the file whose difference from in.File is this node's news for the cluster, or nil if it has none.
func proposalBase(in Input) (base *domain.ClusterContext, generation int) {
	switch at, published := in.History.publishedSince(in.Generation, in.File); {
	case in.Adopted && in.History.Generation == 0:
		return new(withoutSettings(in.File)), 0
	case in.Adopted:
		// Only the first control plane to be adopted speaks for the cluster.
		return nil, in.History.Generation
	case sharedFingerprint(in.File) == sharedFingerprint(in.Accepted):
		return nil, in.Generation
	case published:
		return nil, at
	}
	return &in.Accepted, in.History.Generation
}

// withoutSettings renders to our defaults alone.
func withoutSettings(file domain.ClusterContext) domain.ClusterContext {
	file.Kubeadm = domain.Documents{}
	return file
}

func (in Input) render(file domain.ClusterContext) (Shared, error) {
	// The kubelet's DNS settings derive from these, so a file that leaves them out must not fall back on kubeadm's defaults.
	file.Kubeadm.Cluster = file.Kubeadm.Cluster.Clone()
	for _, key := range []string{"serviceSubnet", "dnsDomain"} {
		if live := in.Live.Cluster.Text("networking", key); live != "" && file.Kubeadm.Cluster.Text("networking", key) == "" {
			file.Kubeadm.Cluster.Set(live, "networking", key)
		}
	}
	// A changed endpoint has a way of its own into the cluster.
	if live, err := domain.ParseEndpoint(in.Live.Cluster.Text("controlPlaneEndpoint")); err == nil && !in.Adopted {
		file.Endpoint = live
	}
	documents, err := render.Shared(file, in.Version)
	if err != nil {
		return Shared{}, err
	}
	// Through JSON, so that values compare equal to those read from the cluster.
	encoded, err := json.Marshal(Shared{documents.Cluster, documents.Kubelet, documents.KubeProxy})
	if err != nil {
		return Shared{}, err
	}
	var shared Shared
	return shared, json.Unmarshal(encoded, &shared)
}

func merge(live, before, after Shared) (merged Shared, refused []string) {
	edits, refused := screen(live.Cluster, Diff(before.Cluster, after.Cluster))
	merged = Shared{
		Cluster: Apply(live.Cluster, edits),
		Kubelet: Apply(live.Kubelet, Diff(before.Kubelet, after.Kubelet)),
	}
	if live.Cluster.Text("controlPlaneEndpoint") == "" {
		// A cluster made by hand may have none, and no control plane can join without one.
		merged.Cluster.Set(after.Cluster.Text("controlPlaneEndpoint"), "controlPlaneEndpoint")
	}
	if live.KubeProxy != nil {
		merged.KubeProxy = Apply(live.KubeProxy, Diff(before.KubeProxy, after.KubeProxy))
	}
	return merged, refused
}

// KeysChangedIn names the settings in which other differs.
func (s Shared) KeysChangedIn(other Shared) []string {
	var keys []string
	for _, section := range s.sections(other) {
		for _, edit := range Diff(section.mine, section.theirs) {
			keys = append(keys, section.name+"."+edit.Key())
		}
	}
	return keys
}

type section struct {
	name         string
	mine, theirs domain.Document
}

func (s Shared) sections(other Shared) []section {
	return []section{
		{"clusterConfiguration", s.Cluster, other.Cluster},
		{"kubeletConfiguration", s.Kubelet, other.Kubelet},
		{"kubeProxyConfiguration", s.KubeProxy, other.KubeProxy},
	}
}

// overruled lists the user's own settings that shared does not hold.
func overruled(in Input, shared, file Shared) []string {
	defaults, err := in.render(withoutSettings(in.File))
	if err != nil {
		return nil
	}
	written := defaults.KeysChangedIn(file)
	var keys []string
	for _, section := range shared.sections(file) {
		for _, edit := range Diff(section.mine, section.theirs) {
			key := section.name + "." + edit.Key()
			// kubeadm leaves out most false and zero values when it stores a document.
			omitted := section.mine.Get(edit.Path...) == nil && slices.Contains([]any{false, "", json.Number("0")}, scalar(edit.Value))
			if edit.Value != nil && section.mine != nil && !omitted && slices.Contains(written, key) {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// scalar is value, or nil if it is a list or mapping, which == cannot compare.
func scalar(value any) any {
	switch value.(type) {
	case []any, map[string]any:
		return nil
	}
	return value
}
