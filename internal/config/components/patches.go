package components

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"kairos-kubeadm/internal/base/yamltree"
	"kairos-kubeadm/internal/config/reading"
	"kairos-kubeadm/internal/config/steps"
	"kairos-kubeadm/internal/config/upstream"
)

// patch is one document of a file. at stands for the file in findings.
type patch struct {
	at *reading.Entry
	*yamltree.Node
}

type patches struct {
	// of has them by target, in kubeadm's order. nil among them is one that cannot be read.
	of map[string][]*patch
	// unseen says that there is a directory of patches, and that it may hold more than these.
	unseen bool
}

// readPatches finds the files that the cloud-config itself writes, and on a node those that are there already.
func (c *checker) readPatches(disk fs.FS) {
	directory := upstream.NodeSection(c.Block).Get("patches", "directory")
	if directory.Text() == "" {
		return
	}
	dir, files := path.Clean(directory.Text()), map[string]*yamltree.Node{}
	onDisk := false
	if disk != nil {
		entries, _ := fs.ReadDir(disk, dir[1:]) // A stage may yet make it.
		onDisk = len(entries) > 0
		for _, entry := range entries {
			if files[entry.Name()] = nil; entry.Type().IsRegular() {
				files[entry.Name()] = readText(disk, path.Join(dir, entry.Name()))
			}
		}
	}
	for _, file := range steps.Files(c.root) {
		if target := file.Get("path"); target != nil && path.Dir(reading.Trim(target.Text)) == dir {
			name := path.Base(reading.Trim(target.Text))
			if files[name] = file.Get("content"); file.Get("encoding") != nil {
				files[name] = nil
			}
			if !reading.PatchName.MatchString(name) {
				c.Warnings.Add(target.Position, "path", "kubeadm does not take "+c.Quote(name)+" for a patch",
					"name it like kube-apiserver+strategic.yaml or kubeletconfiguration.yaml")
			}
		}
	}
	c.patches = patches{of: map[string][]*patch{}, unseen: len(files) == 0 || !onDisk && steps.MayFill(c.root, dir)}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if match := reading.PatchName.FindStringSubmatch(name); match != nil {
			c.patches.of[match[1]] = append(c.patches.of[match[1]], c.parsePatch(name, files[name])...)
		}
	}
}

func (c *checker) parsePatch(name string, content *yamltree.Node) (parsed []*patch) {
	if content == nil || strings.Contains(content.Text, "{{") {
		return []*patch{nil}
	}
	documents, err := content.ParseText()
	if content.Line == 0 {
		// It is a file of its own.
		documents, err = yamltree.Parse(content.File, []byte(content.Text))
	}
	if err != nil {
		c.Warnings.Add(err.Position, reading.ShowKey(name), "kubeadm cannot apply this patch: "+err.Message, err.Fix)
		return []*patch{nil}
	}
	for _, document := range documents {
		parsed = append(parsed, &patch{&reading.Entry{Position: document.Position, Name: reading.ShowKey(strings.ReplaceAll(name, "+", "-"))}, document})
	}
	return parsed
}

func readText(disk fs.FS, name string) *yamltree.Node {
	file, err := disk.Open(name[1:])
	if err != nil {
		return nil
	}
	defer file.Close()
	content, err := reading.ReadLimited(file)
	if err != nil {
		return nil
	}
	return &yamltree.Node{Position: yamltree.Position{File: name}, Kind: yamltree.Scalar, Text: string(content)}
}
