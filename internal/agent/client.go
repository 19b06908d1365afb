package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/concern/cloudconfig"
	"kairos-kubeadm/internal/concern/reset"
	"kairos-kubeadm/internal/driver/systemd"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/store"
	"kairos-kubeadm/utils/retry"
)

const (
	// startLimit is how long the service may take to answer.
	startLimit = time.Minute
	// connections is how often a command connects, should the service keep ending.
	connections = 5
)

// ErrNoCluster is Submit's answer to a reset that would find nothing to do.
var ErrNoCluster = reset.ErrNoCluster

// ErrOutcomeUnknown is Submit's answer when the service has ended, and has not come back to say what became of the request.
var ErrOutcomeUnknown = errors.New("the service has ended, and may still carry this out when it starts again")

// Submit has the service carry out a request, and starts it if need be. If ctx ends, the request is canceled.
// If this process ends instead, the request goes on.
func (a Agent) Submit(ctx context.Context, request api.Request, terminal api.Terminal) (outcome api.Outcome, err error) {
	command, err := a.newHouse(nothingBeside).command(request.Command)
	if err == nil && command.Fit != nil {
		err = command.Fit(a.glance(ctx), request)
	}
	if err != nil {
		return outcome, err
	}
	request.ID = rand.Text()
	connection, err := a.connect(ctx, request)
	if err != nil {
		return outcome, err
	}
	for count := 1; err == nil; count++ {
		if outcome, err = api.Submit(ctx, connection, request, terminal); err == nil {
			return outcome, outcome.Err()
		} else if count < connections {
			// Also after an interrupt, which the service has yet to hear of.
			connection, err = a.connect(context.WithoutCancel(ctx), request)
		}
	}
	return outcome, fmt.Errorf("%w (%w); see `kairos-kubeadm status` and `journalctl -u kairos-kubeadm`", ErrOutcomeUnknown, err)
}

func (a Agent) connect(ctx context.Context, request api.Request) (net.Conn, error) {
	connection, err := a.Machine.Network.Dial(ctx, paths.Socket)
	if err == nil {
		return connection, nil
	}
	if request.Command == api.Apply || concern.ConfigRead(a.Machine.Disk).IsZero() {
		// So that there is a unit, and that the service does not act on a config that is about to be replaced.
		if err := cloudconfig.Hand(ctx, a.Machine, request.Desired); err != nil {
			return nil, err
		}
	}
	if err = (systemd.Units{Programs: a.Machine.Programs}).Start(ctx, systemd.Service); err == nil {
		err = retry.Until(ctx, startLimit, 50*time.Millisecond, func(ctx context.Context) (err error) {
			connection, err = a.Machine.Network.Dial(ctx, paths.Socket)
			return err
		})
	}
	if err != nil {
		return nil, fmt.Errorf("the service does not answer (%w); see `journalctl -u kairos-kubeadm`", err)
	}
	return connection, nil
}

func statusNote(disk machine.Disk) store.Note[api.Status] {
	return store.Note[api.Status]{Disk: disk, Path: paths.Status}
}

// Status does not pass on one that may be out of date.
func (a Agent) Status() api.Status {
	read := concern.ConfigRead(a.Machine.Disk)
	current, err := statusNote(a.Machine.Disk).Read()
	switch {
	case read.IsZero():
		return api.Status{Decision: *api.Wait(api.ServiceNotRunning, "No cloud-config has been handed to the service in this boot. "+
			"If /oem has one with a `cluster:` block, run `kairos-kubeadm apply`.")}
	case !a.Machine.Disk.Locked(paths.ServiceLock):
		return api.Status{Decision: *api.Wait(api.ServiceNotRunning, "The service is not running. If this lasts, see `systemctl status kairos-kubeadm`.")}
	case err != nil:
		return api.Status{Decision: *api.Wait(api.Starting, "The service is taking its first look at the node.")}
	case !current.ConfigRead.Equal(read) && current.Kind != api.KindAct:
		return api.Status{Decision: *api.Wait(api.Starting, "The service is reading the new cloud-config.")}
	}
	return current
}
