package plan

import (
	"time"

	"kairos-kubeadm/internal/api"
)

// Actions.
const (
	TakeBackup    api.Reason = "TakeBackup"
	UploadBackup  api.Reason = "UploadBackup"
	FinishRestore api.Reason = "FinishRestore"
)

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
	Take, Upload          BackupWork
}

// BackupWork is how the taking or the uploading of backups is going.
type BackupWork struct {
	// Running says that a command, or the service in the background, is at it.
	Running bool
	// Error is that of the last attempt. Paused says that the next must wait.
	Error  string
	Paused bool
}

func (w BackupWork) mayStart() bool { return !w.Running && !w.Paused }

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

// restore lets no later rule see a node that is half one cluster's and half another's.
func (p *planner) restore() bool {
	switch restore := p.State.Restore; {
	case restore == nil:
		return true
	case p.Version.Compare(restore.Version) != 0:
		return p.stop(api.Blocked(VersionMismatch, "A restore was begun with Kubernetes %s and this image has %s. Boot the %[1]s image to finish it.", restore.Version, p.Version))
	case p.ClockError != "" && restore.HoldsKubelet():
		return p.stop(api.Wait(ClockImplausible, "The clock says %s, which is %s. The restore goes on once it is right.", api.Day(p.Now), p.ClockError))
	}
	return p.stop(api.Act(FinishRestore, "Restoring the cluster from a backup."))
}

// backup never holds up a later rule. A failure is a note, so that the node can still converge.
func (p *planner) backup() bool {
	b := p.Backups
	if b.Take.Error != "" {
		p.note("The last backup failed: %s.", b.Take.Error)
	}
	if b.WantsUpload && b.Upload.Error != "" {
		p.note("The last copy to S3 failed: %s.", b.Upload.Error)
	}
	switch {
	case b.Scheduled && b.Due && b.Take.mayStart():
		p.add(api.Act(TakeBackup, "Taking a backup."))
	case b.WantsUpload && b.Newest != "" && !b.Uploaded && b.Upload.mayStart() && !b.Take.Running:
		p.add(api.Act(UploadBackup, "Copying the newest backup to S3."))
	}
	return true
}
