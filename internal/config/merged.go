package config

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"

	"kairos-kubeadm/internal/base/yamltree"
)

// mergedName stands for the file where a value is in none, as with one from the kernel's command line.
const mergedName = "merged cloud-config"

// LoadMerged reads the YAML that Kairos merged from the files under dirs.
// Findings name the file and line that a value came from. A file with a
// `cluster:` block that Kairos skipped is a problem, unless all that is wrong
// with it is a byte-order mark: then it is read here.
func LoadMerged(merged []byte, dirs []string, o Options) Result {
	l := &loader{Options: o}
	all := readSource(mergedName, merged)
	if all.err != nil {
		l.checkSource(all)
		return l.load(nil)
	}
	root := all.root
	if root == nil || root.Kind != yamltree.Mapping {
		root = &yamltree.Node{Kind: yamltree.Mapping}
	}
	place(root, yamltree.Position{File: mergedName})

	files := sourcesWithBlock(dirs)
	for _, file := range files {
		l.checkSource(file)
		if len(file.text) >= kairosMaxSize && file.err == nil {
			l.problems.add(file.top(), "", "Kairos skipped the file for its size", "move the cluster block to a file of its own")
		}
		if block := pairNamed(file.root, clusterKey); block != nil {
			l.findRepeats(&entry{name: clusterKey}, block.Value, l.refuseRepeat)
		}
	}
	if len(l.problems.list) > 0 {
		// What Kairos merged lacks something, so findings about it would mislead.
		return Result{StagesPath: stagesPath(root, files), Problems: l.problems.sorted(), Warnings: l.warnings.sorted()}
	}
	for _, file := range files {
		if file.marked {
			fillFrom(root, file.root)
		}
	}
	l.traceAll(root, files)
	return l.load(root)
}

// traceAll gives the merged values their places. The token stays as Kairos
// spelt it, because running clusters derived their secrets from that.
func (l *loader) traceAll(root *yamltree.Node, files []*source) {
	token := tokenIn(root)
	var asMerged string
	if token != nil {
		asMerged = token.Text
	}
	for _, file := range files {
		trace(root, file.root)
	}
	if token != nil && token.Text != asMerged {
		token.Text = asMerged
		l.warnings.add(token.Position, tokenKey, "Kairos read this token as a number or a date and spelt it anew",
			"write it the same way on every node; quotes would change the join secrets")
	}
}

// stagesPath finds cluster_config_path where the merged config cannot be trusted to have it.
func stagesPath(root *yamltree.Node, files []*source) string {
	path := new(loader).load(root).StagesPath
	for _, file := range files {
		if path == "" {
			path = new(loader).load(file.root).StagesPath
		}
	}
	return path
}

// sourcesWithBlock returns the files that hold a `cluster:` block, in Kairos's order.
// What cannot be read is passed over, as Kairos does.
func sourcesWithBlock(dirs []string) []*source {
	var files []*source
	visit := func(path string, _ fs.DirEntry, _ error) error {
		if ext := filepath.Ext(path); ext != ".yaml" && ext != ".yml" {
			return nil
		}
		file := newSource(path, readRegularFile(path))
		if !bytes.Contains(bytes.ToLower(file.text), []byte(clusterKey)) {
			return nil
		}
		if file.parse(); file.holdsBlock() {
			files = append(files, file)
		}
		return nil
	}
	for _, dir := range dirs {
		_ = filepath.WalkDir(dir, visit) // visit never fails.
	}
	return files
}

// readRegularFile returns nil for anything else, such as a pipe that would block the boot.
func readRegularFile(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	data, err := ReadLimited(file)
	if err != nil {
		return nil
	}
	return data
}

// place puts a whole tree at one position.
func place(n *yamltree.Node, at yamltree.Position) {
	n.Position = at
	for _, item := range n.Items {
		place(item, at)
	}
	for i := range n.Pairs {
		n.Pairs[i].Position = at
		place(n.Pairs[i].Value, at)
	}
}

func pairsByKey(n *yamltree.Node) map[string]*yamltree.Pair {
	pairs := make(map[string]*yamltree.Pair, len(n.Pairs))
	for i := range n.Pairs {
		pairs[n.Pairs[i].Key] = &n.Pairs[i]
	}
	return pairs
}

// fillFrom adds to merged the keys that only the file has.
func fillFrom(merged, file *yamltree.Node) {
	if merged.Kind != yamltree.Mapping {
		return
	}
	var missing []yamltree.Pair
	have := pairsByKey(merged)
	for _, pair := range file.Pairs {
		if existing := have[pair.Key]; existing != nil {
			fillFrom(existing.Value, pair.Value)
		} else {
			missing = append(missing, pair)
		}
	}
	merged.Pairs = append(merged.Pairs, missing...)
}

// trace gives the parts of merged that came from file their places, and their
// spelling: merging turns a bare 1.10 into 1.1. It reports whether any did.
func trace(merged, file *yamltree.Node) bool {
	if merged.Kind != file.Kind {
		return false
	}
	switch merged.Kind {
	case yamltree.Scalar:
		if merged.Text != file.Text && merged.Text != file.Rewritten() {
			return false
		}
		*merged = *file
	case yamltree.List:
		traceItems(merged.Items, file.Items)
	case yamltree.Mapping:
		own := pairsByKey(merged)
		for _, pair := range file.Pairs {
			if target := own[pair.Key]; target != nil && trace(target.Value, pair.Value) {
				target.Position = pair.Position
			}
		}
	default:
	}
	merged.Position = file.Position
	return true
}

// traceItems finds a file's items in a list that Kairos joined from several files, in order.
func traceItems(merged, file []*yamltree.Node) {
	next := 0
	for _, item := range merged {
		if next < len(file) && sameValue(item, file[next]) {
			trace(item, file[next])
			next++
		}
	}
}

func sameValue(merged, file *yamltree.Node) bool {
	if merged.Kind != file.Kind || len(merged.Items) != len(file.Items) || len(merged.Pairs) != len(file.Pairs) {
		return false
	}
	for i, item := range merged.Items {
		if !sameValue(item, file.Items[i]) {
			return false
		}
	}
	own := pairsByKey(merged)
	for _, pair := range file.Pairs {
		if target := own[pair.Key]; target == nil || !sameValue(target.Value, pair.Value) {
			return false
		}
	}
	return merged.Text == file.Text || merged.Text == file.Rewritten()
}
