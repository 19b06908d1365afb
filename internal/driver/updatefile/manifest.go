// Package updatefile writes and reads the signed file that updates a fleet.
package updatefile

import (
	"time"

	"kairos-kubeadm/domain"
)

// Manifest says what a file holds. It is what is signed.
type Manifest struct {
	Format int    `json:"format"`
	Fleet  string `json:"fleet"`
	// Serial orders a fleet's files.
	Serial  int64     `json:"serial"`
	Created time.Time `json:"created"`
	// Images are in the order of their Kubernetes, with one for each minor and architecture. All architectures have the same versions.
	Images []Image `json:"images,omitempty"`
	// Configs is nil in a file without cloud-configs.
	Configs *Part `json:"configs,omitempty"`
	// Enrols says that the cloud-configs are for spare machines. A member of a cluster leaves such a file alone.
	Enrols bool `json:"enrols,omitempty"`
}

// Part is a stretch of the file.
type Part struct {
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
}

// Image is an OS image, as an archive that kairos-agent reads.
type Image struct {
	Part
	// Arch is as GOARCH has it, and Version is the image's KAIROS_VERSION.
	Arch       string         `json:"arch"`
	Version    string         `json:"version"`
	Kubernetes domain.Version `json:"kubernetes"`
}

// Ref names one file.
type Ref struct {
	Serial int64 `json:"serial"`
	// ID is "sha256:" and the hash of the manifest.
	ID   string `json:"id"`
	Size int64  `json:"size"`
}

// Head is the start of a file, whose signature has been verified.
type Head struct {
	Manifest Manifest
	Ref      Ref
}

// Held is a file on a machine's disk that has been verified whole.
type Held struct {
	Head
	Path string
}

// Demand is what a site's rollout asks of the way by which files reach one machine.
type Demand struct {
	// Closed is the highest serial that has been applied or undone. No file up to it is taken, or kept.
	Closed int64
	// Wanted, unless it is zero, is the file to get from the machines at the addresses in From.
	Wanted Ref
	From   []string
	// InUse is the ID of a file that stays, even when a newer one comes.
	InUse string
}
