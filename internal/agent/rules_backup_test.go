package agent

import (
	"strings"
	"testing"

	"kairos-kubeadm/internal/concern/backup"
	"kairos-kubeadm/internal/concern/membership"
	"kairos-kubeadm/internal/driver/discovery"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/state"
)

func backedUp(change func(*backup.Backups)) *world {
	w := settled(controlPlane)
	w.Backups = backup.Backups{Applies: true, Scheduled: true, Newest: "newest", WantsUpload: true, Uploaded: true}
	change(&w.Backups)
	return w
}

func TestBackup(t *testing.T) {
	due := func(b *backup.Backups) { b.Due = true }
	check(t, []example{
		{"a settled node takes none", backedUp(func(*backup.Backups) {}), nil, ""},
		{"one is due", backedUp(due), nil, "Working:TakeBackup"},
		{"the schedule is off", backedUp(due), func(w *world) { w.Backups.Scheduled = false }, ""},
		{"a command is at it", backedUp(due), func(w *world) { w.Backups.Take.Running = true }, ""},
		{"a failure is not repeated at once", backedUp(due), func(w *world) { w.Backups.Take.Paused = true }, ""},
		{"a bad config does not stop them", backedUp(due), (*world).breakConfig, "Blocked:ConfigInvalid Working:TakeBackup"},
		{"nor does a blocked upgrade", backedUp(due), func(w *world) { w.Version = v132 }, "Blocked:Downgrade Working:TakeBackup"},
		{"an upgrade follows", backedUp(due), func(w *world) { w.Version = v134 }, "Working:TakeBackup Working:UpgradeControlPlane"},
		{"the newest is copied", backedUp(func(b *backup.Backups) { b.Uploaded = false }), nil, "Working:UploadBackup"},
		{"a running upload holds up nothing", backedUp(func(b *backup.Backups) { b.Uploaded, b.Upload.Running = false, true }), nil, ""},
	})
}

func TestBackupFailuresAreShown(t *testing.T) {
	w := backedUp(func(b *backup.Backups) {
		b.Due, b.Uploaded = true, false
		b.Take, b.Upload = engine.Work{Tries: engine.Tries{Error: "no space"}, Paused: true}, engine.Work{Tries: engine.Tries{Error: "no server"}, Paused: true}
	})
	p, summary := w.next(), w.Backups.Summary()
	if notes := strings.Join(p.Notes, " "); len(p.Decisions) > 0 || !strings.Contains(notes, "no space") || !strings.Contains(notes, "no server") {
		t.Errorf("got %+v and the notes %q", p.Decisions, notes)
	}
	if summary.Error != "no space" || summary.UploadError != "no server" || *summary.Uploaded {
		t.Errorf("got %+v", summary)
	}
}

func TestRestore(t *testing.T) {
	at := func(w *world, stage state.RestoreStage) *world {
		w.State = state.Node{Restore: &state.Restore{Stage: stage, Version: v133}}
		w.Entry = membership.Entry{Door: discovery.DoorSilent, SilentFor: membership.SilenceBeforeInit}
		return w
	}
	check(t, []example{
		{"an emptied init node founds nothing", at(fresh(founder), state.RestoreInstall), nil, "Working:FinishRestore"},
		{"a restored node is not adopted half-way", at(settled(controlPlane), state.RestoreStart), nil, "Working:FinishRestore"},
		{"a bad config does not stop it", at(fresh(founder), state.RestoreInstall), (*world).breakConfig, "Blocked:ConfigInvalid Working:FinishRestore"},
		{"another image does", at(fresh(founder), state.RestoreInstall), func(w *world) { w.Version = v134 }, "Blocked:VersionMismatch"},
		{"a wrong clock issues nothing", at(fresh(founder), state.RestoreInstall), func(w *world) { w.ClockError = "too early" }, "Waiting:ClockImplausible"},
	})
}
