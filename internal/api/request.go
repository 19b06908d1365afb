package api

import (
	"errors"
	"time"

	"kairos-kubeadm/domain"
)

// Command is one that changes a node, and so asks its service.
type Command string

// The commands.
const (
	Apply        Command = "apply"
	Reset        Command = "reset"
	Restore      Command = "restore"
	CreateBackup Command = "backup create"
	RemoveNode   Command = "remove-node"
	Repair       Command = "repair"
	Recover      Command = "recover"
	Reboot       Command = "reboot"
	Retire       Command = "retire"

	PauseUpdates  Command = "update pause"
	ResumeUpdates Command = "update resume"
)

// The commands that only a workstation gives.
const (
	// StoreConfig replaces the node's cloud-config, if the request says with what, and applies it. The outcome's Text is ConfirmConfig's Subject.
	StoreConfig   Command = "store config"
	ConfirmConfig Command = "confirm config"
	Rotate        Command = "rotate"
)

// Request is what a command asks for.
type Request struct {
	// ID is the command's own choice. Submitting it again follows the same request.
	ID      string  `json:"id"`
	Command Command `json:"command"`
	// Resumed says that it has been submitted before, and must not be begun again by a node that has forgotten it.
	Resumed bool `json:"resumed,omitempty"`
	// Subject is the node to remove, or the backup to restore: a path, a name from the list of backups, or "latest".
	Subject string `json:"subject,omitempty"`
	// Dir is the command's working directory.
	Dir string `json:"dir,omitempty"`
	// Yes consents in advance, and Force overrides a refusal.
	Yes   bool `json:"yes,omitempty"`
	Force bool `json:"force,omitempty"`
	// Identity is an age key file's content.
	Identity string `json:"identity,omitempty"`
	// Desired is what to apply.
	Desired domain.Desired `json:"desired,omitzero"`
	// CloudConfig is the file to store. Secrets are to be put into the present one instead.
	CloudConfig string              `json:"cloudConfig,omitempty"`
	Secrets     *domain.FileSecrets `json:"secrets,omitempty"`
	// DryRun has a new file or a new rotation checked, and no more.
	DryRun bool `json:"dryRun,omitempty"`
	// UndoAfter, unless it is zero, is how long the stored file may stay unconfirmed.
	UndoAfter time.Duration `json:"undoAfter,omitempty"`
	Rotation  *Rotation     `json:"rotation,omitempty"`
}

// WithoutSecrets returns a copy that may be stored.
func (r Request) WithoutSecrets() Request {
	r.Identity, r.Desired, r.CloudConfig, r.Secrets, r.Rotation = "", domain.Desired{}, "", nil, nil
	return r
}

// Event is one thing that the service tells a command. One of its fields is set.
type Event struct {
	Say string `json:"say,omitempty"`
	// Ask is a consequence that needs a Reply.
	Ask     string   `json:"ask,omitempty"`
	Outcome *Outcome `json:"outcome,omitempty"`
}

// Reply is what a command may send after its request.
type Reply struct {
	Yes    bool `json:"yes,omitempty"`
	Cancel bool `json:"cancel,omitempty"`
}

// Outcome is how a request has ended.
type Outcome struct {
	// Changed says that the node or the cluster has been changed, even if there is an Error.
	Changed bool   `json:"changed,omitempty"`
	Error   string `json:"error,omitempty"`
	// Forgotten says that the node knows nothing of a Resumed request.
	Forgotten bool `json:"forgotten,omitempty"`
	// Text is the command's to print: a backup's path, what to do after a restore, what a retirement has left, or the ID of the boot that a reboot ends.
	Text string `json:"text,omitempty"`
}

// Err is the Error, or nil.
func (o Outcome) Err() error {
	if o.Error == "" {
		return nil
	}
	return errors.New(o.Error)
}

// ReadConfig is one reading of the cloud-configs on a node's disk.
type ReadConfig struct {
	domain.Desired
	// NextMinor is what the minor after the image's would not take.
	NextMinor []string `json:"nextMinor,omitempty"`
}
