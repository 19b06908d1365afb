// Package config reads a cloud-config's `cluster:` block. It accepts every form
// that has one obvious meaning, and reports all else at once, each finding with
// its file, line, key and fix. No finding holds a secret.
package config

import (
	"encoding/json"
	"fmt"
	"io/fs"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/yamltree"
	"kairos-kubeadm/internal/config/components"
	"kairos-kubeadm/internal/config/reading"
	"kairos-kubeadm/internal/config/upstream"
	"kairos-kubeadm/internal/config/workloads"
)

// Options say what a config is checked for.
type Options struct {
	// Version is the image's Kubernetes. If it is zero, whatever some release up
	// to that of the pinned API types accepts is accepted.
	Version domain.Version
	// Member says that the node already belongs to a cluster. Overlapping ranges, which cannot
	// change any more, and settings that a program would die of, which are tried first, are then only warnings.
	Member bool
	// Disk is the node's, from its root, where kubeadm's patches are read. It may be nil.
	Disk fs.FS
	// Founder, if known, is the init node's result, over whose settings a worker's are laid.
	Founder *Result
	// EveryFile has LoadMerged also read the files without a `cluster:` block, which a boot has no time for.
	EveryFile bool
}

// Result is what one reading came to.
type Result struct {
	// Cluster is nil if there are Problems, or no `cluster:` block. Spare takes its place for a machine that has no role yet.
	Cluster *domain.ClusterContext
	Spare   *domain.Spare
	// StagesPath is cluster_config_path if that is valid, even beside Problems.
	StagesPath string
	// StatedVersion is the config's own kubernetesVersion, if it names a release.
	StatedVersion      domain.Version
	Problems, Warnings []reading.Problem

	// block and hostname give CheckCluster the lines to name.
	block, hostname *reading.Entry
}

// Desired is the result as the node stores it.
func (r Result) Desired() domain.Desired {
	desired := domain.Desired{Cluster: r.Cluster, Spare: r.Spare}
	if provider := r.block.Get("providerConfig"); r.Cluster == nil {
		desired.RootPath, desired.SpectroContainerd = provider.Get("cluster_root_path").Text(), provider.Get("spectro-containerd-service-name") != nil
	}
	for _, p := range r.Problems {
		desired.Problems = append(desired.Problems, p.String())
	}
	for _, w := range r.Warnings {
		desired.Warnings = append(desired.Warnings, w.String())
	}
	return desired
}

// HasBlock reports whether there is a `cluster:` block, or a mistake that may hide one.
func (r Result) HasBlock() bool { return r.Cluster != nil || r.Spare != nil || len(r.Problems) > 0 }

// BringsOwnNetwork reports whether the file, even one with mistakes, is for a CNI other than the built-in one.
func (r Result) BringsOwnNetwork() bool { return workloads.BringsOwnNetwork(r.block.Get("config")) }

// Prepare does the part of a first Load that needs no input, so that a caller can overlap it with other work.
func Prepare() { schema() }

// Load reads one cloud-config file. name is used only in findings.
func Load(name string, data []byte, o Options) Result {
	l := newLoader(o)
	return l.load(l.File(name, data))
}

// LoadMerged reads the YAML that Kairos merged from the files under dirs.
// Findings name the file and line that a value came from. A file with a
// `cluster:` block that Kairos skipped is a problem, unless all that is wrong
// with it is a byte-order mark: then it is read here.
func LoadMerged(merged []byte, dirs []string, o Options) Result {
	l := newLoader(o)
	root, parts := l.Merged(merged, dirs, o.EveryFile)
	result := l.load(root)
	// What Kairos merged may lack cluster_config_path, which says where to report that.
	for _, part := range parts {
		if result.StagesPath == "" {
			result.StagesPath = newLoader(Options{}).load(part).StagesPath
		}
	}
	return result
}

// loader adds the checks of our own keys to those of Kubernetes's documents.
type loader struct {
	upstream.Checker
	disk fs.FS
	// founder is the init node's config, or nil.
	founder *reading.Entry
	// root is the whole cloud-config.
	root *yamltree.Node
}

func newLoader(o Options) *loader {
	l := &loader{Checker: upstream.Checker{Reading: reading.Reading{Version: o.Version}, Member: o.Member}, disk: o.Disk}
	if o.Founder != nil {
		l.founder = o.Founder.block.Get("config")
	}
	return l
}

// checks run in order on the decoded block. They may put a value into its clean form.
var checks = []func(*loader){
	(*loader).checkRole,
	(*loader).checkEndpoint,
	(*loader).checkEnv,
	(*loader).checkStagesPath,
	(*loader).checkUpgrade,
	func(l *loader) { workloads.DefaultPodSubnet(&l.Checker) },
	(*loader).CheckDocuments,
	(*loader).checkVIP,
	(*loader).checkPeers,
	(*loader).checkSecurity,
	(*loader).checkMachine,
	(*loader).checkFirewall,
	(*loader).checkRegistries,
	(*loader).checkCACerts,
	(*loader).checkHardening,
	(*loader).checkBackup,
	func(l *loader) { workloads.Check(&l.Checker) },
	(*loader).checkGitOps,
	(*loader).checkHub,
	(*loader).checkMetrics,
	(*loader).checkUpdate,
	(*loader).checkHostname,
	(*loader).checkPersistence,
	func(l *loader) { components.Check(&l.Checker, l.root, l.disk, l.founder) },
	(*loader).checkPlaceholders,
	(*loader).DropEmptySections,
}

// load reads the top-level mapping of a cloud-config, which may be nil.
func (l *loader) load(root *yamltree.Node) Result {
	// Not before, so that Prepare goes on while the files are parsed.
	l.Schema = schema()
	var result Result
	if l.DecodeBlock(root) {
		l.root, l.Config = root, l.Block.Get("config")
		if l.isSpare() {
			result.Spare = l.loadSpare()
		} else {
			for _, check := range checks {
				check(l)
			}
		}
		result.StagesPath, result.StatedVersion, result.block = l.Block.Get("cluster_config_path").Text(), l.Stated, l.Block
		if name := root.Get("hostname"); name != nil {
			result.hostname = &reading.Entry{Position: name.Position, Name: "hostname", Value: reading.Trim(name.Text)}
		}
		if len(l.Problems.List) == 0 && result.Spare == nil {
			result.Cluster = l.context()
		}
	}
	result.Problems, result.Warnings = l.Problems.Sorted(), l.Warnings.Sorted()
	return result
}

// context reads the sound block into its Go type.
func (l *loader) context() *domain.ClusterContext {
	var block clusterBlock
	data, err := json.Marshal(l.Block.Plain())
	if err == nil {
		err = json.Unmarshal(data, &block)
	}
	if err != nil {
		l.Refuse(l.Block, fmt.Sprintf("the block passed its checks but cannot be read (%T)", err), "report this as a bug")
		return nil
	}
	return block.context(l.Endpoint)
}
