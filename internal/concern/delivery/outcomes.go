package delivery

import (
	"errors"
	"fmt"
	"strings"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/stick"
	"kairos-kubeadm/internal/driver/updatefile"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/store"
)

var ways = []api.Way{api.ByStick, api.ByPush, api.ByPeer, api.ByDownload}

// noteOf says how a way's last transfer has gone. Whoever writes the way's part holds its claim.
func noteOf(disk machine.Disk, way api.Way) store.Note[engine.Tries] {
	return store.Note[engine.Tries]{Disk: disk, Path: paths.Run + "/update-" + string(way) + ".json"}
}

// problem is an error as a note keeps it: with its reason, and what it is about. That may quote a stick or another machine.
func problem(subject string, err error) error {
	if err == nil {
		return nil
	}
	outcome := "is refused"
	if reasonOf(err) == TransferFailed {
		outcome = "could not be read"
	}
	return api.Blocked(reasonOf(err), "%s", api.Printable(fmt.Sprintf("%s %s: %s.", subject, outcome, strings.TrimSuffix(err.Error(), "."))))
}

// refusedIn reports whether the file itself was at fault, so that to try again does not help.
func refusedIn(t engine.Tries) bool {
	return t.Reason != "" && t.Reason != TransferFailed && t.Reason != NoRoom
}

// forgetRefusals is for when a good file has come. The other ways look again by themselves.
func forgetRefusals(disk machine.Disk) error {
	failures := disk.Remove(noteOf(disk, api.ByPush).Path)
	if last, _ := noteOf(disk, api.ByStick).Read(); refusedIn(last) {
		failures = errors.Join(failures, noteOf(disk, api.ByStick).Write(last.Then(last.Goal, nil)))
	}
	return failures
}

// arrived logs the end of a transfer that has brought its file. One that was given up is no failure.
func (n *facts) arrived(ref updatefile.Ref, from string, err error) error {
	if err == nil {
		n.Log.Infof("The update file %d has come from %s, and is verified.", ref.Serial, from)
	} else if errors.Is(err, errNeedless) {
		return nil
	}
	return err
}

func (n *facts) log(err error) {
	if err != nil && !errors.Is(err, engine.ErrNoAttempt) {
		n.Log.Warn(api.Redact(err.Error()))
	}
}

// Trouble is why the wanted file has not come from the other machines, or is refused here. It is "" while all is well.
func Trouble(n *concern.Node) string {
	last, _ := noteOf(n.Disk, api.ByPeer).Read()
	for _, file := range Held(n) {
		if stem(file.Ref) == last.Goal {
			return ""
		}
	}
	return last.Error
}

// Stamp changes when a stick comes or goes, a file has come, or a transfer has ended. It is cheap enough for every second.
func Stamp(disk machine.Disk) string {
	stamp := fmt.Sprint(stick.Stamp(disk), disk.Glob(paths.Updates+"/*"+heldSuffix))
	for _, way := range ways {
		note := noteOf(disk, way)
		stamp += fmt.Sprint(note.Claimed(), string(disk.Content(note.Path)))
	}
	return stamp
}
