package node

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"kairos-kubeadm/internal/driver/etcd"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/plan"
)

const (
	kubeletPort  = 10250
	etcdPeerPort = 2380
)

// observeMachine looks for the machine behind a Node. An address that is now ours cannot be another machine's.
func (s *Node) observeMachine(ctx context.Context, client *kube.Client, name string) (plan.Machine, error) {
	node, err := client.Node(ctx, name)
	if kube.Is(err, http.StatusNotFound) {
		return plan.Machine{Name: name}, nil
	} else if err != nil {
		return plan.Machine{}, err
	}
	found := plan.Machine{Name: name, Listed: true, Ready: kube.NotReady(node) == ""}
	for _, address := range node.Status.Addresses {
		switch {
		case address.Type != corev1.NodeInternalIP:
		case s.machine.HasAddress(address.Address):
			found.Here = true
		case s.answers(ctx, address.Address, kubeletPort):
			found.AnswersAt = address.Address
		}
	}
	return found, nil
}

// remains is what the cluster still holds of a machine.
type remains struct {
	machine plan.Machine
	members []etcd.Member
	view    view
}

// findRemains looks for a name's Node and etcd members. With own, a member at this machine's address counts too.
func (s *step) findRemains(ctx context.Context, admin access, name string, own bool) (r remains, err error) {
	if r.view, err = admin.view(ctx); err != nil {
		return r, fmt.Errorf("etcd has no quorum or cannot be reached: %w", err)
	}
	if r.machine, err = s.observeMachine(ctx, admin.client, name); err != nil {
		return r, err
	}
	for _, member := range r.view.members {
		here := s.machine.HasAddress(member.Host)
		if member.Learner || member.Name != name && (!own || !here) {
			continue
		}
		r.members = append(r.members, member)
		if member.Healthy || !here && s.answers(ctx, member.Host, etcdPeerPort) {
			r.machine.AnswersAt = member.Host
		}
	}
	return r, nil
}

// retire removes a dead machine's etcd member and Node, under the Lease. It returns a decision if it may not.
func (s *step) retire(ctx context.Context, admin access, name string, own bool) error {
	r, err := s.findRemains(ctx, admin, name, own)
	if err != nil || !r.machine.Listed && len(r.members) == 0 {
		return err
	}
	if refusal := plan.MayRetire(r.machine); refusal != nil {
		return refusal
	}
	return s.exclusively(ctx, admin, plan.HasQuorum, func(ctx context.Context) error {
		// Seen afresh, since the machine may have come back while another node held the Lease.
		if r, err = s.findRemains(ctx, admin, name, own); err != nil {
			return err
		}
		if refusal := plan.MayRetire(r.machine); refusal != nil {
			return refusal
		}
		for _, member := range r.members {
			s.progress(fmt.Sprintf("Removing the dead etcd member %s at %s.", member.Name, member.Host))
			if err := r.view.etcd.Remove(ctx, member.ID); err != nil {
				return err
			}
			// Under another name, the Node of this machine's former self would hold up upgrades for ever.
			if former, err := s.observeMachine(ctx, admin.client, member.Name); err == nil && member.Name != name && former.Here {
				if err := admin.client.DeleteNode(ctx, member.Name); err != nil {
					return err
				}
			}
		}
		s.progress("Deleting the Node " + name + ".")
		return admin.client.DeleteNode(ctx, name)
	})
}

// RemoveNode retires a machine that will not return. confirm is asked once the checks have passed.
func (n *Node) RemoveNode(ctx context.Context, name string, confirm func() bool) error {
	s := n.look(ctx, n.ReadDesired())
	switch name = strings.ToLower(name); {
	case !s.Joined() || s.Disk.ControlPlane != machine.Yes:
		return errors.New("run this on a control plane")
	case name == s.name():
		return errors.New("that is this node; use `kairos-kubeadm reset`")
	}
	// The service holds the Lease under the bare name, and a holder may take its own again.
	s.holder = s.name() + "/remove-node"
	return s.withAdmin(func(admin access) error {
		r, err := s.findRemains(ctx, admin, name, false)
		if err != nil {
			return fmt.Errorf("%w; if quorum is lost for good, use `kairos-kubeadm restore`", err)
		}
		if !r.machine.Listed && len(r.members) == 0 {
			return fmt.Errorf("the cluster has no Node or etcd member named %q; see `kubectl get nodes`", name)
		}
		if r.machine.AnswersAt != "" {
			return fmt.Errorf("%s still answers at %s; run `kairos-kubeadm reset` on it, or switch it off", name, r.machine.AnswersAt)
		}
		if !confirm() {
			return errors.New("nothing was changed; answer yes, or add --yes")
		}
		return s.whileWaiting(ctx, func(ctx context.Context) error { return s.retire(ctx, admin, name, false) }, plan.LockHeld, plan.StaleNode)
	})
}

// answers reports whether something accepts connections at host and port.
func (s *Node) answers(ctx context.Context, address string, port int) bool {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	return s.machine.Network.Reach(ctx, net.JoinHostPort(address, strconv.Itoa(port))) == nil
}
