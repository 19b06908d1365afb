// Package steps finds what a cloud-config has Kairos do, outside the cluster block.
package steps

import (
	"slices"
	"strings"

	"kairos-kubeadm/internal/base/yamltree"
)

// All are those of all of a cloud-config's stages.
func All(root *yamltree.Node) (all []*yamltree.Node) {
	if stages := root.Get("stages"); stages != nil {
		for _, stage := range stages.Pairs {
			all = append(all, stage.Value.Items...)
		}
	}
	return all
}

// Files are those that a cloud-config writes.
// One that only some machines get has no content.
func Files(root *yamltree.Node) []*yamltree.Node {
	files := yamltree.ItemsOf(root.Get("write_files"))
	for _, step := range All(root) {
		for _, file := range yamltree.ItemsOf(step.Get("files")) {
			if slices.ContainsFunc(step.Pairs, func(pair yamltree.Pair) bool {
				return strings.HasPrefix(pair.Key, "if") || strings.HasPrefix(pair.Key, "only_") || pair.Key == "node"
			}) {
				file = yamltree.Map(yamltree.Field("path", file.Get("path")))
			}
			files = append(files, file)
		}
	}
	return files
}

// MayFill reports whether a command, a download or the like names a directory.
func MayFill(root *yamltree.Node, dir string) (named bool) {
	ways := []*yamltree.Node{root.Get("runcmd"), root.Get("bootcmd")}
	for _, step := range All(root) {
		for _, pair := range step.Pairs {
			if !slices.Contains([]string{"files", "directories", "name", "if"}, pair.Key) {
				ways = append(ways, pair.Value)
			}
		}
	}
	for _, way := range ways {
		yamltree.Walk(way, "", func(_ string, n *yamltree.Node) { named = named || strings.Contains(n.Text, dir) })
	}
	return named
}
