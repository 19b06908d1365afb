package update

import (
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/store"
)

const (
	// scratch has what only one attempt needs.
	scratch      = paths.Rollout + "/attempt"
	formerConfig = scratch + "/former-cloud-config.yaml"
)

// record is the machine's own. It outlasts a restore, which takes the ledger back in time.
type record struct {
	Format int `json:"format"`
	// Kept, Applied and Closed follow the ledger's, and never go back.
	Kept    step     `json:"kept,omitzero"`
	Applied int64    `json:"applied,omitempty"`
	Closed  int64    `json:"closed,omitempty"`
	Attempt *attempt `json:"attempt,omitempty"`
}

var recordFile = store.File[record]{
	Path: paths.Rollout + "/record.json", Format: 1, FormatOf: func(r *record) *int { return &r.Format },
	Mending: "delete it, after which this machine keeps the image that it has",
}

// image tells one OS image from another.
type image struct {
	Version    string         `json:"version"`
	Kubernetes domain.Version `json:"kubernetes,omitzero"`
}

type stage string

// The stages. Each is on the disk before the work that it stands for begins.
const (
	leaving    stage = "leaving"
	installing stage = "installing"
	installed  stage = "installed"
	proven     stage = "proven"
	goingBack  stage = "going back"
	back       stage = "back"
)

// attempt is a step that this machine has begun, and that the site has not yet kept. Both images' releases read it.
type attempt struct {
	Step  step  `json:"step"`
	Stage stage `json:"stage"`
	// From and To are the same if only the cloud-config changes.
	From image `json:"from"`
	To   image `json:"to"`
	// Config is the fingerprint of the new cloud-config, from just before it is stored until the former one is back.
	Config     string `json:"config,omitempty"`
	ConfigPath string `json:"configPath,omitempty"`
	// NewConfig says that there is one to store, and Reboots that the attempt takes the machine out of service.
	NewConfig bool `json:"newConfig,omitempty"`
	Reboots   bool `json:"reboots,omitempty"`

	// Before is what was wrong already, and is not held against the update.
	Before   []api.Reason `json:"before,omitempty"`
	WasReady bool         `json:"wasReady,omitempty"`

	// Leave is a boot that must end before anything more is done. Only the next shows what kairos-agent has left in the two slots.
	Leave string `json:"leave,omitempty"`
	// Boots are those of the new image that have ended without a proof, and Boot is the last that was counted.
	Boots int    `json:"boots,omitempty"`
	Boot  string `json:"boot,omitempty"`
	// Since is the uptime at which the trial began in that boot.
	Since time.Duration `json:"since,omitempty"`
	// Errors counts kairos-agent's, and Fallbacks the tries to boot the former image.
	Errors    int `json:"errors,omitempty"`
	Fallbacks int `json:"fallbacks,omitempty"`
	// Reinstalled says that the former image is the active one again.
	Reinstalled bool `json:"reinstalled,omitempty"`
	// Failure is why the machine has gone back by itself. Earlier counts the attempts at this step that ended so.
	Failure string `json:"failure,omitempty"`
	Earlier int    `json:"earlier,omitempty"`
}

func (a *attempt) swapsImage() bool { return a.From != a.To }

// runs says which of the two images is booted. It may be neither, after someone else's upgrade.
func (a *attempt) runs(booted image) (former, next bool) {
	if a.From.Version != a.To.Version {
		// An image whose kubeadm is broken has no Kubernetes.
		return booted.Version == a.From.Version, booted.Version == a.To.Version
	}
	return booted == a.From, booted == a.To
}

// onTrial reports whether the machine may run an image that it must be able to leave again.
func (a *attempt) onTrial() bool {
	return a != nil && a.swapsImage() && a.Stage != leaving && a.Stage != back
}

// note changes the attempt on the disk, and in this pass.
func (n *facts) note(change func(*attempt)) error {
	change(n.Record.Attempt)
	return n.store(n.Record)
}

func (n *facts) store(next record) error {
	return recordFile.Update(n.Disk, func(stored *record) {
		stored.Kept, stored.Applied, stored.Closed = next.Kept, next.Applied, next.Closed
		if stored.Attempt == nil || next.Attempt == nil {
			stored.Attempt = next.Attempt
		} else {
			// In place, which keeps what the other release has added.
			*stored.Attempt = *next.Attempt
		}
	})
}

// NeedsTurn is for package turns.
func NeedsTurn(n *concern.Node) bool {
	stored, _ := recordFile.Load(n.Disk)
	a := stored.Attempt
	return a != nil && a.Reboots && (a.Stage == leaving || a.Stage == installing || a.Stage == installed)
}
