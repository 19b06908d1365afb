// Package backup takes a control plane's backups, on a schedule or on request, and copies them to S3.
package backup

import (
	"context"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/archive"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/machine"
)

// Actions.
const (
	TakeBackup   api.Reason = "TakeBackup"
	UploadBackup api.Reason = "UploadBackup"
	CreateBackup api.Reason = "CreateBackup"
)

var backoff = engine.Backoff{First: 30 * time.Second, Longest: 30 * time.Minute}

type facts struct {
	*concern.Node `json:"-"`
	Backups       Backups
}

// Concern is the room's.
var Concern = concern.Of[*facts]{
	Name: "backup", Needs: concern.Backable,
	Observe: observe, Decide: (*facts).decide, Judge: (*facts).judge,
	Show:    func(n *facts, s *api.Status) { s.Backup = n.Backups.Summary() },
	Actions: engine.Actions[*facts]{TakeBackup: (*facts).takeBackup, UploadBackup: (*facts).uploadBackup},
}

func (n *facts) taking() engine.Task { return n.Task("backup", n.Goal(), backoff) }

func (n *facts) uploading() engine.Task { return n.Task("backup-upload", n.Goal(), backoff) }

func (n *facts) directory() archive.Directory { return archive.DirectoryOf(n.Disk, n.Config.Backup) }

func observe(ctx context.Context, node *concern.Node) *facts {
	n := &facts{Node: node}
	if !n.Recorded() || !n.IsControlPlane() || n.Found.EtcdPod != machine.Yes {
		return n
	}
	wanted := n.Config.Backup
	b := Backups{Applies: true, Scheduled: !wanted.Disabled, WantsUpload: wanted.S3 != nil, Take: n.taking().Look(), Upload: n.uploading().Look()}
	// A directory that cannot be read makes a backup due, whose failure then says why.
	entries, _ := n.directory().List()
	// Without the cluster, the last one's backups are the best guess. They are then only shown.
	if client := n.Admin(); client != nil {
		if id, err := client.ClusterID(ctx); err == nil {
			entries, b.Due = archive.Of(entries, n.Name(), id), true
		}
	}
	if len(entries) > 0 {
		newest := entries[len(entries)-1]
		b.Newest, b.Created = newest.Name, newest.Created
		b.Due = b.Due && (n.State.Member.BackupOwed || newest.Due(n.Now, wanted.Every()))
		b.Uploaded = b.WantsUpload && n.directory().Uploaded(newest, wanted)
	}
	b.Due = b.Due && b.Scheduled && n.CheckStaticPod(ctx, part.Etcd) == nil
	n.Backups = b
	return n
}

// Backups is what a control plane knows of its backups.
type Backups struct {
	// Applies says that the node has an etcd member of its own. The rest counts only then.
	Applies bool
	// Scheduled is false if the cloud-config switches backups off.
	Scheduled bool
	// Newest is this node's latest backup of its cluster, or "".
	Newest  string
	Created time.Time
	// Due says that it is time for the next, and that etcd is fit to give one.
	Due bool
	// WantsUpload says that there is S3 storage, and Uploaded that Newest is in it.
	WantsUpload, Uploaded bool
	Take, Upload          engine.Work
}

// Summary is nil where no backups are taken.
func (b Backups) Summary() *api.BackupSummary {
	if !b.Applies {
		return nil
	}
	summary := &api.BackupSummary{Scheduled: b.Scheduled, Newest: b.Newest, Created: b.Created, Error: b.Take.Error}
	if b.WantsUpload {
		summary.Uploaded, summary.UploadError = new(b.Uploaded), b.Upload.Error
	}
	return summary
}

// decide never holds up a later rule. A failure is only a note and a degraded condition, since the node still does its job.
func (n *facts) decide(p *engine.Plan) {
	b := n.Backups
	if b.Take.Error != "" {
		p.Note("The last backup failed: %s.", b.Take.Error)
	}
	if b.WantsUpload && b.Upload.Error != "" {
		p.Note("The last copy to S3 failed: %s.", b.Upload.Error)
	}
	switch {
	case b.Scheduled && b.Due && b.Take.MayStart():
		p.Add(api.Act(TakeBackup, "Taking a backup."))
	case b.WantsUpload && b.Newest != "" && !b.Uploaded && b.Upload.MayStart() && !b.Take.Running:
		p.Add(api.Act(UploadBackup, "Copying the newest backup to S3."))
	}
}
