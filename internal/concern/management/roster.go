package management

import (
	"context"
	"errors"
	"net"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/store"
)

// patience is short, since the roster is wanted most when the API hangs.
const patience = 4 * time.Second

type lastSeen struct {
	Format   int           `json:"format"`
	Machines []api.Machine `json:"machines"`
}

var rosterFile = store.File[lastSeen]{
	Path: paths.StateDir + "/machines.json", Format: 1, FormatOf: func(s *lastSeen) *int { return &s.Format },
	Mending: "delete it", AssignedWhole: [][]string{{"machines"}},
}

// Roster lists a control plane's machines, and keeps the list for when the cluster cannot be read.
func Roster(ctx context.Context, n *concern.Node) (api.Roster, error) {
	if !n.Config.Role.IsControlPlane() {
		return api.Roster{}, errors.New("only a control plane knows the cluster's machines")
	}
	machines, err := list(ctx, n)
	if err != nil {
		return api.Roster{Machines: LastSeen(n), Stale: true}, nil //nolint:nilerr // Stale says it.
	}
	if !slices.Equal(machines, LastSeen(n)) {
		// A full disk must not keep an operator out.
		_ = errors.Join(n.Disk.Remove(rosterFile.Path), rosterFile.Update(n.Disk, func(s *lastSeen) { s.Machines = machines }))
	}
	return api.Roster{Machines: machines}, nil
}

// LastSeen has at least this machine.
func LastSeen(n *concern.Node) []api.Machine {
	stored, _ := rosterFile.Load(n.Disk)
	if !slices.ContainsFunc(stored.Machines, func(m api.Machine) bool { return m.Name == n.Name() }) {
		address, _, _ := net.SplitHostPort(n.Found.APIAddress)
		return slices.Insert(stored.Machines, 0, api.Machine{Name: n.Name(), Address: address, ControlPlane: true})
	}
	return stored.Machines
}

func list(ctx context.Context, n *concern.Node) (machines []api.Machine, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if !n.InService() {
		return nil, errors.New("the node is not in service")
	}
	err = n.WithOwnAPI(func(client *kube.Client) error {
		for _, peer := range n.State.FormerPeers {
			client.Also(peer)
		}
		return client.EachNode(ctx, func(node corev1.Node) {
			machines = append(machines, api.Machine{Name: node.Name, Address: kube.InternalIP(node), ControlPlane: kube.IsControlPlane(node)})
		})
	})
	api.ControlPlanesFirst(machines)
	return machines, err
}
