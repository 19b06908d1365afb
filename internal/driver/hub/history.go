package hub

import (
	"slices"
	"time"
)

// Record is what a cluster notes of its registration. It holds no secret. Its JSON names never change.
type Record struct {
	// Left says that `hub leave` was run. It is stored as an annotation, so that kubectl can take it back.
	Left bool `json:"-"`

	// Files are the fingerprints of the latest `hub` sections, oldest first. Generation counts all there have been.
	Files      []string `json:"files,omitempty"`
	Generation int      `json:"generation,omitempty"`
	// Nodes has, by name, how far each control plane's file has come.
	Nodes map[string]Reader `json:"nodes,omitempty"`
	// ByCommand says that `hub join` came after the last of Files.
	ByCommand bool `json:"byCommand,omitempty"`

	// Settings is the fingerprint of what was last sent to the hub, and Complete says that all of it arrived.
	Settings string `json:"settings,omitempty"`
	Complete bool   `json:"complete,omitempty"`
	Server   string `json:"server,omitempty"`
	Name     string `json:"name,omitempty"`
	// Delivered is the fingerprint of the token and the CA that last arrived. Expires is that token's end, or zero.
	Delivered string    `json:"delivered,omitempty"`
	Expires   time.Time `json:"expires,omitzero"`
	// Entries are noted before they are made, so that none is forgotten.
	Entries []Entry `json:"entries,omitempty"`
}

// Reader is a control plane's place in the history.
type Reader struct {
	// UID is the Node's. A machine that was wiped has another, and so its old file counts as old.
	UID        string `json:"uid"`
	Generation int    `json:"generation"`
}

// EntryKind is a sort of object on the hub.
type EntryKind string

// The kinds.
const (
	ArgoCDSecret   EntryKind = "ArgoCDSecret"
	ClusterProfile EntryKind = "ClusterProfile"
	// TokenSecret holds the token that goes with a ClusterProfile.
	TokenSecret EntryKind = "TokenSecret"
)

// Entry is an object on the hub at Server.
type Entry struct {
	Server    string    `json:"server"`
	Kind      EntryKind `json:"kind"`
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
}

func (e Entry) String() string {
	if e.Kind == ClusterProfile {
		return "ClusterProfile " + e.Namespace + "/" + e.Name
	}
	return "Secret " + e.Namespace + "/" + e.Name
}

// File is one control plane's `hub` section.
type File struct {
	Node, NodeUID string
	Fingerprint   string
	Server, Name  string
}

const hubHistoryLength = 200

// generations says when the cluster last had file's settings, and how far its node had come. Zero is never.
func (r Record) generations(file File) (published, reached int) {
	for i, fingerprint := range r.Files {
		if fingerprint == file.Fingerprint {
			published = r.Generation - len(r.Files) + i + 1
		}
	}
	if reader := r.Nodes[file.Node]; reader.UID == file.NodeUID {
		reached = reader.Generation
	}
	return published, reached
}

// IsNew is false for settings that the cluster has had, which a node may only have fallen back on.
func (r Record) IsNew(file File) bool { return !slices.Contains(r.Files, file.Fingerprint) }

// Knows reports whether Note would change nothing.
func (r Record) Knows(file File) bool {
	published, reached := r.generations(file)
	return published > 0 && published == reached
}

// Note takes in a node's file. It becomes the newest if nobody has had it, or if its node has gone back to it on purpose.
func (r *Record) Note(file File) {
	published, reached := r.generations(file)
	if published == 0 || published < reached {
		r.Files = append(slices.Clone(r.Files[max(0, len(r.Files)+1-hubHistoryLength):]), file.Fingerprint)
		r.Generation++
		published, r.ByCommand = r.Generation, false
	}
	if r.Nodes == nil {
		r.Nodes = map[string]Reader{}
	}
	r.Nodes[file.Node] = Reader{UID: file.NodeUID, Generation: published}
}

// Follows reports whether a node whose section has this fingerprint may act on it.
func (r Record) Follows(fingerprint string) bool {
	if r.ByCommand {
		return !r.Left && r.Settings == fingerprint
	}
	return !r.Left && len(r.Files) > 0 && r.Files[len(r.Files)-1] == fingerprint
}
