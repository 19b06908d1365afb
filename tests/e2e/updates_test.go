//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"

	"kairos-kubeadm/tests/lab"
	"kairos-kubeadm/tests/lab/slots"
)

// stickWith returns a stick with these files.
func (c *cluster) stickWith(files ...string) *lab.Stick {
	c.t.Helper()
	stick, err := c.lab.NewStick(c.ctx, files...)
	c.must(err)
	return stick
}

// updateStatus is `.update` of `status -o json`.
type updateStatus struct {
	State           string
	Serial, Applied int64
	Paused          bool
	Message, Image  string
	Machines        []struct{ Name, Image, State, Problem string }
}

func (n *node) update() (updateStatus, error) {
	// An earlier answer could be about the last boot.
	if _, err := n.StageTime(n.c.ctx, "boot.before"); err != nil {
		return updateStatus{}, err
	}
	// The exit code says only whether the node is Converged.
	out, runErr := n.Run(n.c.ctx, "kairos-kubeadm", "status", "-o", "json")
	var status struct{ Update *updateStatus }
	if err := json.Unmarshal([]byte(out), &status); err != nil || status.Update == nil {
		return updateStatus{}, errors.Join(fmt.Errorf("the status of %s says nothing of updates", n.Name), runErr, err)
	}
	return *status.Update, nil
}

// waitUpdate waits until the node says that the file with this serial is in a state, such as Applied.
// It gives up if that file has come to the other end.
func (n *node) waitUpdate(serial int64, state string) updateStatus {
	n.c.t.Helper()
	var now updateStatus
	var logged string
	n.c.wait(fmt.Sprintf("%s says that the update %d is %s", n.Name, serial, state), 3*long, func() (err error) {
		if now, err = n.update(); err != nil || now.Serial == serial && now.State == state {
			return err
		}
		err = fmt.Errorf("the update %d is %s: %s", now.Serial, now.State, now.Message)
		if err.Error() != logged {
			logged = err.Error()
			n.c.lab.Logf("%s: %s", n.Name, logged)
		}
		if now.Serial == serial && (now.State == "Applied" || now.State == "Undone") {
			return lab.Fatal(err)
		}
		return err
	})
	return now
}

// restart reboots a node from inside, and waits until it has come back by itself.
func (n *node) restart() {
	n.c.t.Helper()
	before := len(n.Boots())
	n.c.wait(n.Name+" is back", short, func() error {
		if len(n.Boots()) == before {
			// It fails if systemd does not listen yet, and may if the node is gone before the answer.
			_, err := n.try("systemctl reboot")
			return errors.Join(errors.New("it has not gone down"), err)
		}
		_, err := n.StageTime(n.c.ctx, "boot.before")
		return err
	})
}

// cutPowerInUpgrade waits until kairos-agent has made the active image the passive one, and cuts the power before there is a new one.
// The node must have slots.Hold.
func (n *node) cutPowerInUpgrade() {
	n.c.t.Helper()
	n.cutPowerWhen("kairos-agent has left "+n.Name+" with no active image", "test ! -e "+slots.State+"/"+slots.Active)
}
