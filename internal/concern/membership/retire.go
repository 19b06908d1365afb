package membership

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/etcd"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/engine"
)

// Machine is what can be seen of the machine behind a node name.
type Machine struct {
	Name string
	// Listed says that the cluster has its Node, and Ready that it has heard from it lately.
	Listed, Ready bool
	// Here says that the Node's address is now this machine's.
	Here bool
	// AnswersAt is another machine's address, at which its kubelet or etcd answers.
	AnswersAt string
}

// MayRetire is nil if the machine is really dead: it does not answer us, and the cluster no longer hears from it either.
func MayRetire(m Machine) *api.Decision {
	switch {
	case m.AnswersAt != "":
		return api.Blocked(DuplicateName, "Another machine, at %s, is running as %s. Give this one another hostname, or reset that one.", m.AnswersAt, m.Name)
	case m.Ready && !m.Here:
		return api.Wait(StaleNode, "The Node %s is still Ready. If its machine is gone, that ends within a minute; if not, two machines have one name.", m.Name)
	}
	return nil
}

// observeMachine looks for the machine behind a Node. An address that is now ours cannot be another machine's.
func (n *facts) observeMachine(ctx context.Context, client *kube.Client, name string) (Machine, error) {
	node, err := client.Node(ctx, name)
	if kube.Is(err, http.StatusNotFound) {
		return Machine{Name: name}, nil
	} else if err != nil {
		return Machine{}, err
	}
	found := Machine{Name: name, Listed: true, Ready: kube.NotReady(node) == ""}
	for _, address := range node.Status.Addresses {
		switch {
		case address.Type != corev1.NodeInternalIP:
		case n.HasAddress(address.Address):
			found.Here = true
		case n.Answers(ctx, address.Address, concern.KubeletPort):
			found.AnswersAt = address.Address
		}
	}
	return found, nil
}

// remains is what the cluster still holds of a machine.
type remains struct {
	machine Machine
	members []etcd.Member
	view    concern.View
}

// findRemains looks for a name's Node and etcd members. With own, a member at this machine's address counts too.
func (n *facts) findRemains(ctx context.Context, admin concern.Admin, name string, own bool) (r remains, err error) {
	if r.view, err = admin.View(ctx); err != nil {
		return r, fmt.Errorf("etcd has no quorum or cannot be reached: %w", err)
	}
	if r.machine, err = n.observeMachine(ctx, admin.Client, name); err != nil {
		return r, err
	}
	for _, member := range r.view.Members {
		here := n.HasAddress(member.Host)
		if member.Learner || member.Name != name && (!own || !here) {
			continue
		}
		r.members = append(r.members, member)
		if member.Healthy || !here && n.Answers(ctx, member.Host, concern.EtcdPeerPort) {
			r.machine.AnswersAt = member.Host
		}
	}
	return r, nil
}

// retire removes a dead machine's etcd member and Node, under the Lease. It returns a decision if it may not.
// noted, if given, is what the removal runs in.
func (n *facts) retire(ctx context.Context, admin concern.Admin, name string, own bool, noted func(remove func() error) error) error {
	r, err := n.findRemains(ctx, admin, name, own)
	if err != nil || !r.machine.Listed && len(r.members) == 0 {
		return err
	}
	if refusal := MayRetire(r.machine); refusal != nil {
		return refusal
	}
	return n.Exclusively(ctx, admin, concern.HasQuorum, func(ctx context.Context) error {
		// Seen afresh, since the machine may have come back while another node held the Lease.
		if r, err = n.findRemains(ctx, admin, name, own); err != nil {
			return err
		}
		if refusal := MayRetire(r.machine); refusal != nil {
			return refusal
		}
		remove := func() error { return n.removeRemains(ctx, admin, r) }
		if noted != nil {
			return noted(remove)
		}
		return remove()
	})
}

func (n *facts) removeRemains(ctx context.Context, admin concern.Admin, r remains) error {
	name := r.machine.Name
	for _, member := range r.members {
		n.Progress(fmt.Sprintf("Removing the dead etcd member %s at %s.", member.Name, member.Host))
		if err := r.view.Etcd.Remove(ctx, member.ID); err != nil {
			return err
		}
		// Under another name, the Node of this machine's former self would hold up upgrades for ever.
		if former, err := n.observeMachine(ctx, admin.Client, member.Name); err == nil && member.Name != name && former.Here {
			if err := admin.Client.DeleteNode(ctx, member.Name); err != nil {
				return err
			}
		}
	}
	n.Progress("Deleting the Node " + name + ".")
	return admin.Client.DeleteNode(ctx, name)
}

// Remove retires a machine that will not return.
var Remove = concern.Command{
	Name: api.RemoveNode, Fit: fitToRemove, Check: checkRemoval,
	Action: RemoveNode, Message: "Removing a machine that will not return.", WaitsFor: []api.Reason{engine.LockHeld, StaleNode},
	Run: func(ctx context.Context, n *concern.Node, r *engine.Request) error {
		return n.WithAdmin(func(admin concern.Admin) error {
			return (&facts{Node: n}).retire(ctx, admin, strings.ToLower(r.Subject), false, nil)
		})
	},
}

func fitToRemove(n *concern.Node, r api.Request) error {
	switch {
	case !n.Joined() || !n.IsControlPlane():
		return errors.New("run this on a control plane, or name one with --node from a workstation")
	case strings.ToLower(r.Subject) == n.Name():
		return errors.New("that is this node; use `kairos-kubeadm reset`")
	}
	return nil
}

func checkRemoval(ctx context.Context, n *concern.Node, r *engine.Request) error {
	name := strings.ToLower(r.Subject)
	return n.WithAdmin(func(admin concern.Admin) error {
		switch found, err := (&facts{Node: n}).findRemains(ctx, admin, name, false); {
		case err != nil:
			return fmt.Errorf("%w; if quorum is lost for good, use `kairos-kubeadm recover`", err)
		case !found.machine.Listed && len(found.members) == 0:
			return fmt.Errorf("the cluster has no Node or etcd member named %q; see `kubectl get nodes`", name)
		case found.machine.AnswersAt != "":
			return fmt.Errorf("%s still answers at %s; run `kairos-kubeadm reset` on it, or switch it off", name, found.machine.AnswersAt)
		case !r.Confirm(ctx, "This removes "+r.Subject+" from the cluster. It can return only after a wipe or a reset."):
			return errors.New("nothing was changed; answer yes, or add --yes")
		}
		return nil
	})
}
