package bundle

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/config/render"
	"kairos-kubeadm/internal/report/scrub"
	"kairos-kubeadm/internal/state"
)

// largestSearched is above any cloud-config, key or state.
const largestSearched = 8 << 20

// secrets learns all that the node holds, from files that no longer parse too.
func (n Node) secrets() *scrub.Secrets {
	var secrets scrub.Secrets
	stored := n.Facts.State
	for _, config := range append(configsIn(&stored), n.Handed.Cluster, n.OnDisk.Cluster) {
		if config == nil {
			continue
		}
		scrub.Difference(&secrets, *config, render.RedactedContext(*config))
		_, tokenSecret, _ := strings.Cut(config.Token.BootstrapToken(), ".")
		for _, derived := range []string{tokenSecret, config.Token.CertificateKey(), config.CertificateKey()} {
			secrets.Add(derived)
		}
	}
	// The cluster's settings may hold what this node's file does not.
	live := n.Facts.Cluster.Live
	for _, document := range []domain.Document{live.Cluster, live.Kubelet, live.KubeProxy} {
		scrub.Difference(&secrets, document, render.RedactedDocument(document))
	}

	places := []string{paths.OEM, paths.CloudConfigs, paths.Kubernetes, paths.KubeletPKI, paths.FormerConfig}
	if n.Facts.StateError != "" {
		places = append(places, paths.State)
	}
	if member := stored.Member; member != nil {
		places = append(places, member.Applied.Cluster.Text("certificatesDir"), member.Applied.Cluster.APIServerArg(domain.EncryptionFlag))
	}
	for _, place := range slices.DeleteFunc(places, func(place string) bool { return place == "" }) {
		if root, err := filepath.EvalSymlinks(n.Root.Join(place)); err == nil {
			_ = filepath.WalkDir(root, func(path string, _ fs.DirEntry, _ error) error {
				searchFile(&secrets, path)
				return nil
			})
		}
	}
	return &secrets
}

func searchFile(secrets *scrub.Secrets, path string) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > largestSearched {
		return
	}
	if data, _ := os.ReadFile(path); bytes.IndexByte(data, 0) < 0 {
		secrets.Search(string(data))
	}
}

// configsIn gives stored its own copies of its cloud-configs, and returns them.
func configsIn(stored *state.Node) (configs []*domain.ClusterContext) {
	if stored.Intent != nil {
		stored.Intent = new(*stored.Intent)
		configs = append(configs, &stored.Intent.Cluster)
	}
	if stored.Restore != nil {
		stored.Restore = new(*stored.Restore)
		configs = append(configs, &stored.Restore.Config)
	}
	if stored.Member != nil && stored.Member.Cluster != nil {
		stored.Member = new(*stored.Member)
		stored.Member.Cluster = new(*stored.Member.Cluster)
		configs = append(configs, stored.Member.Cluster)
	}
	return configs
}

// redactedFacts also treats the whole as a kubeadm document, since such documents are all over it.
func redactedFacts(facts concern.Facts, rooms map[string]any) (domain.Document, error) {
	for _, config := range configsIn(&facts.State) {
		*config = render.RedactedContext(*config)
	}
	data, err := json.Marshal(struct {
		concern.Facts
		Rooms map[string]any
	}{facts, rooms})
	if err != nil {
		return nil, err
	}
	var document domain.Document
	err = json.Unmarshal(data, &document)
	return render.RedactedDocument(document), err
}

// leaveOutGitOpsError drops the tools' output, which may quote secrets of the repository that the node cannot know.
func (n *Node) leaveOutGitOpsError() {
	const leftOut = "left out; see status on the node"
	if n.Status.GitOps != nil && n.Status.GitOps.Error != "" {
		run := *n.Status.GitOps
		run.Error, n.Status.GitOps = leftOut, &run
	}
}
