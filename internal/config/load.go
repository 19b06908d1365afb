// Package config reads a cloud-config's `cluster:` block. It accepts every form
// that has one obvious meaning, and reports all else at once, each finding with
// its file, line, key and fix. No finding holds a secret.
package config

import (
	"encoding/json"
	"fmt"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/yamltree"
)

const clusterKey = "cluster"

// Options say what a config is checked for.
type Options struct {
	// Version is the image's Kubernetes. If it is zero, whatever some release up
	// to that of the pinned API types accepts is accepted.
	Version domain.Version
	// Member says that the node already belongs to a cluster. Its ranges cannot
	// change any more, so an overlap is only a warning.
	Member bool
}

// Result is what one reading came to.
type Result struct {
	// Cluster is nil if there are Problems, or no `cluster:` block.
	Cluster *domain.ClusterContext
	// StagesPath is cluster_config_path if that is valid, even beside Problems.
	StagesPath string
	// StatedVersion is the config's own kubernetesVersion, if it names a release.
	StatedVersion      domain.Version
	Problems, Warnings []Problem

	// block and hostname give CheckCluster the lines to name.
	block, hostname *entry
}

// Desired is the result as the node stores it.
func (r Result) Desired() domain.Desired {
	desired := domain.Desired{Cluster: r.Cluster}
	if provider := r.block.get("providerConfig"); r.Cluster == nil {
		desired.RootPath, desired.SpectroContainerd = provider.get("cluster_root_path").text(), provider.get("spectro-containerd-service-name") != nil
	}
	for _, p := range r.Problems {
		desired.Problems = append(desired.Problems, p.String())
	}
	for _, w := range r.Warnings {
		desired.Warnings = append(desired.Warnings, w.String())
	}
	return desired
}

// Load reads one cloud-config file. name is used only in findings.
func Load(name string, data []byte, o Options) Result {
	l := &loader{Options: o}
	file := readSource(name, data)
	l.checkSource(file)
	if token := file.token(); token != nil && token.Rewritten() != token.Text {
		l.warnings.add(token.Position, tokenKey,
			"Kairos reads this token as a number or a date and spells it anew, so a node would derive other join secrets",
			"put it in quotes on every node before the cluster is built")
	}
	return l.load(file.root)
}

// loader holds the state of one reading.
type loader struct {
	Options
	problems, warnings findings
	// token is kept out of findings.
	token string

	block, config *entry
	role          domain.Role
	endpoint      domain.Endpoint
	stated        domain.Version
}

func (l *loader) olderThan(minor int) bool {
	return minor > 0 && !l.Version.IsZero() && !l.Version.AtLeast(minor)
}

func (l *loader) newerThanPinned() bool { return l.Version.AtLeast(pinnedMinor + 1) }

// checks run in order on the decoded block. They may put a value into its clean form.
var checks = []func(*loader){
	(*loader).checkRole,
	(*loader).checkEndpoint,
	(*loader).checkEnv,
	(*loader).checkStagesPath,
	(*loader).checkUpgrade,
	(*loader).checkDocumentTypes,
	(*loader).checkSectionsForRole,
	(*loader).checkVersion,
	(*loader).dropDerivedFields,
	(*loader).moveTimeouts,
	(*loader).checkCluster,
	(*loader).checkEtcd,
	(*loader).checkFeatureGates,
	(*loader).checkNodes,
	(*loader).checkDiscovery,
	(*loader).checkNetworking,
	(*loader).checkKubelet,
	(*loader).checkVIP,
	(*loader).checkPeers,
	(*loader).checkSecurity,
	(*loader).checkMachine,
	(*loader).checkFirewall,
	(*loader).checkRegistries,
	(*loader).checkCACerts,
	(*loader).checkHardening,
	(*loader).checkBackup,
	(*loader).checkAddons,
	(*loader).checkGitOps,
	(*loader).checkHub,
	(*loader).checkMetrics,
	(*loader).dropEmptySections,
}

// load reads the top-level mapping of a cloud-config, which may be nil.
func (l *loader) load(root *yamltree.Node) Result {
	var result Result
	if pair := l.findBlock(root); pair != nil {
		l.block = &entry{Position: pair.Position, name: clusterKey}
		l.noteToken(tokenIn(root))
		l.decode(l.block, pair.Value, clusterShape())
		l.config = l.block.get("config")
		for _, check := range checks {
			check(l)
		}
		result = Result{StagesPath: l.block.get("cluster_config_path").text(), StatedVersion: l.stated, block: l.block}
		if name := root.Get("hostname"); name != nil {
			result.hostname = &entry{Position: name.Position, name: "hostname", value: trim(name.Text)}
		}
		if len(l.problems.list) == 0 {
			result.Cluster = l.context()
		}
	}
	result.Problems, result.Warnings = l.problems.sorted(), l.warnings.sorted()
	return result
}

// context reads the sound block into its Go type.
func (l *loader) context() *domain.ClusterContext {
	var block clusterBlock
	data, err := json.Marshal(l.block.plain())
	if err == nil {
		err = json.Unmarshal(data, &block)
	}
	if err != nil {
		l.refuse(l.block, fmt.Sprintf("the block passed its checks but cannot be read (%T)", err), "report this as a bug")
		return nil
	}
	return block.context(l.endpoint)
}
