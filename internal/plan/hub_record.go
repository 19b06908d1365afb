package plan

import "slices"

// HubRecord is what a cluster notes of its registration. It holds no secret. Its JSON names never change.
type HubRecord struct {
	// Left says that `hub leave` was run. It is stored as an annotation, so that kubectl can take it back.
	Left bool `json:"-"`

	// Files are the fingerprints of the latest `hub` sections, oldest first. Generation counts all there have been.
	Files      []string `json:"files,omitempty"`
	Generation int      `json:"generation,omitempty"`
	// Nodes has, by name, how far each control plane's file has come.
	Nodes map[string]HubReader `json:"nodes,omitempty"`
	// ByCommand says that `hub join` came after the last of Files.
	ByCommand bool `json:"byCommand,omitempty"`

	// Settings is the fingerprint of what was last sent to the hub, and Complete says that all of it arrived.
	Settings string `json:"settings,omitempty"`
	Complete bool   `json:"complete,omitempty"`
	Server   string `json:"server,omitempty"`
	Name     string `json:"name,omitempty"`
	// Entries are noted before they are made, so that none is forgotten.
	Entries []HubEntry `json:"entries,omitempty"`
}

// HubReader is a control plane's place in the history.
type HubReader struct {
	// UID is the Node's. A machine that was wiped has another, and so its old file counts as old.
	UID        string `json:"uid"`
	Generation int    `json:"generation"`
}

// HubEntryKind is a sort of object on the hub.
type HubEntryKind string

// The kinds.
const (
	ArgoCDSecret   HubEntryKind = "ArgoCDSecret"
	ClusterProfile HubEntryKind = "ClusterProfile"
	// TokenSecret holds the token that goes with a ClusterProfile.
	TokenSecret HubEntryKind = "TokenSecret"
)

// HubEntry is an object on the hub at Server.
type HubEntry struct {
	Server    string       `json:"server"`
	Kind      HubEntryKind `json:"kind"`
	Namespace string       `json:"namespace"`
	Name      string       `json:"name"`
}

func (e HubEntry) String() string {
	if e.Kind == ClusterProfile {
		return "ClusterProfile " + e.Namespace + "/" + e.Name
	}
	return "Secret " + e.Namespace + "/" + e.Name
}

// HubFile is one control plane's `hub` section.
type HubFile struct {
	Node, NodeUID string
	Fingerprint   string
	Server, Name  string
}

const hubHistoryLength = 200

// generations says when the cluster last had file's settings, and how far its node had come. Zero is never.
func (r HubRecord) generations(file HubFile) (published, reached int) {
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

// isNew is false for settings that the cluster has had, which a node may only have fallen back on.
func (r HubRecord) isNew(file HubFile) bool { return !slices.Contains(r.Files, file.Fingerprint) }

// Knows reports whether Note would change nothing.
func (r HubRecord) Knows(file HubFile) bool {
	published, reached := r.generations(file)
	return published > 0 && published == reached
}

// Note takes in a node's file. It becomes the newest if nobody has had it, or if its node has gone back to it on purpose.
func (r *HubRecord) Note(file HubFile) {
	published, reached := r.generations(file)
	if published == 0 || published < reached {
		r.Files = append(slices.Clone(r.Files[max(0, len(r.Files)+1-hubHistoryLength):]), file.Fingerprint)
		r.Generation++
		published, r.ByCommand = r.Generation, false
	}
	if r.Nodes == nil {
		r.Nodes = map[string]HubReader{}
	}
	r.Nodes[file.Node] = HubReader{UID: file.NodeUID, Generation: published}
}

// Follows reports whether a node whose section has this fingerprint may act on it.
func (r HubRecord) Follows(fingerprint string) bool {
	if r.ByCommand {
		return !r.Left && r.Settings == fingerprint
	}
	return !r.Left && len(r.Files) > 0 && r.Files[len(r.Files)-1] == fingerprint
}
