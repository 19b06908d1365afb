package reboot

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/state"
)

// Command ends when the node is drained and the reboot is due, so that its outcome is told while the machine is still up.
func (r *Room) Command() concern.Command {
	return concern.Command{
		Name: api.Reboot, Fit: fit, Run: r.prepare,
		Action: PrepareReboot, Message: "Taking this node out of service for a reboot.",
		WaitsFor: []api.Reason{engine.LockHeld, concern.ClusterUnhealthy, api.TurnAwaited},
	}
}

// outside reports whether the machine is known to be of no use to any cluster.
func outside(n *concern.Node) bool {
	return n.Found.Kubeconfig == machine.No && !n.HoldsData() && n.State.Intent == nil && n.State.Restore == nil && n.StateError == ""
}

func fit(n *concern.Node, request api.Request) error {
	if request.Force || outside(n) || n.InService() {
		return nil
	}
	return errors.New("this node is on its way into or out of a cluster, or cannot read its files, and so cannot take a turn; see `kairos-kubeadm status`, or add --force")
}

func (r *Room) prepare(ctx context.Context, n *concern.Node, request *engine.Request) error {
	unchecked := request.Force || outside(n)
	if !unchecked && !Promised(n) {
		if err := r.Leave(ctx, n); err != nil {
			return fmt.Errorf("the machine was not rebooted, which --force would do without a turn or a drain: %w", err)
		}
	}
	if err := Promise(n, unchecked); err != nil {
		return err
	}
	request.Result(api.Outcome{Changed: true, Text: n.Disk.BootID()})
	return nil
}

// Promise has the next pass reboot the machine: unchecked, or only while the other control planes are up.
func Promise(n *concern.Node, unchecked bool) error {
	return dueNote(n.Disk).Write(due{Since: time.Now(), Unchecked: unchecked})
}

// Promised reports whether a reboot is known to be due.
func Promised(n *concern.Node) bool { return n.Disk.Exists(dueNote(n.Disk).Path) == machine.Yes }

// Leave drains the node in its turn. Unless a reboot is promised before the next pass, it goes back into service.
func (r *Room) Leave(ctx context.Context, n *concern.Node) error {
	if !n.IsControlPlane() {
		if err := r.TakeTurn(ctx, n, api.ForReboot); err != nil {
			return err
		}
	}
	return LeaveAtOnce(ctx, n)
}

// LeaveAtOnce is Leave, but a worker takes no turn.
func LeaveAtOnce(ctx context.Context, n *concern.Node) error {
	if !n.IsControlPlane() {
		return n.WithOwnAPI(func(client *kube.Client) error { return drain(ctx, n, client) })
	}
	return n.WithAdmin(func(admin concern.Admin) error {
		return n.Exclusively(ctx, admin, othersAreUp, func(ctx context.Context) error {
			if err := drain(ctx, n, admin.Client); err != nil {
				return err
			}
			// Seen afresh, since a drain takes minutes.
			v, err := admin.View(ctx)
			if err != nil {
				return err
			}
			if refusal := othersAreUp(n.Peers(v)); refusal != nil {
				return refusal
			}
			// The Lease ends with the service, while etcd may answer for minutes more. From here on, every gate counts this node as down.
			return admin.Client.AnnounceReboot(ctx, n.Name())
		})
	})
}

func drain(ctx context.Context, n *concern.Node, client *kube.Client) error {
	node, err := client.Node(ctx, n.Name())
	if err != nil {
		return err
	}
	if err := n.Remember(func(stored *state.Node) { stored.Member.Reboot = &state.Reboot{WasReady: kube.NotReady(node) == ""} }); err != nil {
		return err
	}
	return n.Drain(ctx, client)
}

// othersAreUp asks for more than quorum, since a machine that reboots may not come back.
func othersAreUp(peers []concern.Peer) *api.Decision {
	var down []string
	for _, peer := range peers {
		if !peer.Self && !peer.Healthy {
			down = append(down, peer.Name)
		}
	}
	if len(down) == 0 {
		return nil
	}
	return api.Wait(concern.ClusterUnhealthy, "%s is rebooting or does not answer, and two control planes are never down together. "+
		"If this lasts, bring it back, or run `kairos-kubeadm remove-node`.", strings.Join(down, ", "))
}
