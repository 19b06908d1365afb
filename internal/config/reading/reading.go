// Package reading turns a cloud-config's text into entries that fit a schema, each with its place in the file, and
// collects the findings about them. It knows what Kairos does with a file, and nothing of what a key means.
package reading

import (
	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/yamltree"
)

// ClusterKey is the top-level key of the block.
const ClusterKey = "cluster"

// Reading is that of one cloud-config.
type Reading struct {
	Schema *Schema
	// Version is the image's Kubernetes, or zero for any.
	Version            domain.Version
	Problems, Warnings Findings
	// Token is kept out of findings.
	Token string
	// Block is nil if there is none.
	Block *Entry
}

// OlderThan reports whether the image is known to be of an earlier minor. 0 stands for any.
func (r *Reading) OlderThan(minor int) bool {
	return minor > 0 && !r.Version.IsZero() && !r.Version.AtLeast(minor)
}

// NewerThanPinned reports whether the image may have fields that the schema lacks.
func (r *Reading) NewerThanPinned() bool { return r.Version.AtLeast(r.Schema.Minor + 1) }

// File parses one cloud-config file, and returns its top-level mapping, which may be nil. name is used only in findings.
func (r *Reading) File(name string, data []byte) *yamltree.Node {
	file := readSource(name, data)
	r.checkSource(file)
	if token := file.token(); token != nil && token.Rewritten() != token.Text {
		r.Warnings.Add(token.Position, tokenKey,
			"Kairos reads this token as a number or a date and spells it anew, so a node would derive other join secrets",
			"put it in quotes on every node before the cluster is built")
	}
	return file.root
}

// DecodeBlock sets Block from a top-level mapping, and reports whether that has one.
func (r *Reading) DecodeBlock(root *yamltree.Node) bool {
	pair := r.findBlock(root)
	if pair == nil {
		return false
	}
	r.Block = &Entry{Position: pair.Position, Name: ClusterKey}
	r.noteToken(tokenIn(root))
	r.decode(r.Block, pair.Value, r.Schema.Shape)
	return true
}
