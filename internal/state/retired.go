package state

import (
	"time"

	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/store"
)

// Retired is the one file that `retire` leaves. While it is there, the machine joins no cluster. It holds no secret.
type Retired struct {
	Format int       `json:"format"`
	Node   string    `json:"node"`
	At     time.Time `json:"at"`
	// Backups and Volumes are directories that the cloud-config names, which is erased before they are dealt with.
	Backups string `json:"backups,omitempty"`
	Volumes string `json:"volumes,omitempty"`
	// Listed says that the Node is not known to be gone.
	Listed bool `json:"listed,omitempty"`
	// Withdrawn says that a control plane has left in order, with its etcd member.
	Withdrawn bool `json:"withdrawn,omitempty"`
	// These are the stages that are over.
	Left   bool `json:"left,omitempty"`
	Wiped  bool `json:"wiped,omitempty"`
	Erased bool `json:"erased,omitempty"`
}

// RetiredFile is where it is.
var RetiredFile = store.File[Retired]{
	Path: paths.Retired, Format: 1, Mending: "delete it, and run `kairos-kubeadm retire` again", FormatOf: func(r *Retired) *int { return &r.Format },
}
