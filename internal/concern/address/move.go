package address

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/etcd"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/nodefiles"
	"kairos-kubeadm/internal/driver/staticpod"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/state"
)

// Actions.
const (
	MoveAddress api.Reason = "MoveAddress"
	ListAddress api.Reason = "ListAddress"
	FindPeers   api.Reason = "FindPeers"
)

// Waits.
const (
	AddressSettling api.Reason = "AddressSettling"
	AddressTaken    api.Reason = "AddressTaken"
)

// steady is how long a new address must last, since DHCP may yet bring the old one back.
const steady = 20 * time.Second

type move struct {
	*concern.Node `json:"-"`
	// Steady says that the new address has lasted, and Signs that the node has the keys of its CAs.
	Steady, Signs bool
	// Redirects is the script that this node needs for the members that move, and Loaded the one that it has.
	Redirects, Loaded string
	// Listed are the addresses in it.
	listed []netip.Addr
}

// Move takes a control plane's own files to its new address, and then its entry in etcd's list of members.
func Move() concern.Rule {
	var since time.Time
	var seen string
	return concern.Of[*move]{
		Name: "move", Needs: concern.Mended, Gives: concern.InPlace, Decide: (*move).decide,
		Observe: func(ctx context.Context, n *concern.Node) *move {
			if n.Address.Now != seen {
				seen, since = n.Address.Now, time.Now()
			}
			found := &move{Node: n, Steady: time.Since(since) >= steady || n.State.Move != nil && n.State.Move.To == seen}
			for _, ca := range signers(n) {
				if found.Signs = n.Disk.Exists(n.Files().InPKI(ca+".key")) != machine.No; !found.Signs {
					break
				}
			}
			found.observePeers(ctx)
			return found
		},
		Actions: engine.Actions[*move]{MoveAddress: (*move).moveFiles, ListAddress: (*move).list, FindPeers: (*move).redirect},
	}
}

// signers has the CA of each certificate that names the node's address.
func signers(n *concern.Node) map[string]string {
	if n.Address.Now == "" {
		return nil
	} else if n.Found.EtcdPod != machine.Yes {
		return map[string]string{"apiserver.crt": "ca"}
	}
	return map[string]string{"apiserver.crt": "ca", "etcd/server.crt": "etcd/ca", "etcd/peer.crt": "etcd/ca"}
}

func (n *move) decide(p *engine.Plan) {
	const changed = "This control plane was built at %s and now has %s, but "
	if n.IsControlPlane() && (n.Found.EtcdPod == machine.Unknown || n.Found.APIAddress == "") {
		// The manifests say what has to move.
		return
	}
	switch was, now := n.Address.Was, n.Address.Now; {
	case now == "" || n.Address.Kept:
	case slices.Contains(n.Config.NodeAddresses(), was):
		p.Add(api.Blocked(AddressChanged, changed+"its cloud-config names the first. Put %[2]s there or take the address out, and run `kairos-kubeadm apply`.", was, now))
	case !n.Signs:
		p.Add(api.Blocked(AddressChanged, changed+"its certificates are of an external CA, and know only the first. "+
			"Give it %[1]s again; or `kairos-kubeadm reset --force`, new certificates and `apply` to rejoin.", was, now))
	case !n.Steady:
		p.Stop(api.Wait(AddressSettling, "This control plane was at %s and now has %s. It moves if that lasts for %s.", was, now, steady))
	default:
		p.Stop(api.Act(MoveAddress, "Moving this control plane from %s to %s.", was, now))
	}
	if n.Redirects != n.Loaded {
		p.Add(api.Act(FindPeers, "Pointing etcd at the members that have moved, for as long as its list has their old addresses."))
	}
	if n.State.Move != nil && n.Address.Was == "" && (n.Found.EtcdPod != machine.Yes || slices.ContainsFunc(n.Etcd.Members, func(r etcd.Report) bool { return r.Led })) {
		p.Add(api.Act(ListAddress, "Telling etcd this member's new address."))
	}
}

// moveFiles changes the API server's manifest last, since its address says that there is work left. The kubelet is started by the next pass.
func (n *move) moveFiles(ctx context.Context) error {
	if err := n.begin(); err != nil {
		return err
	}
	if err := n.Halt(ctx, part.StaticPods...); err != nil {
		return err
	}
	from, to, files, signers := n.State.Move.From, n.State.Move.To, n.Files(), signers(n.Node)
	// The old names stay: the others check this member's certificate against the address that they dial.
	for _, name := range slices.Sorted(maps.Keys(signers)) {
		if err := files.Reissue(files.InPKI(name), signers[name], pki.WithNames(to)); err != nil {
			return err
		}
	}
	for _, path := range nodefiles.Kubeconfigs {
		if err := kube.EditKubeconfig(n.Disk, path, func(entry *kube.Entry) error {
			if host, port, _ := net.SplitHostPort(entry.Server); slices.Contains(from, host) {
				entry.Server = net.JoinHostPort(to, port)
			}
			return nil
		}); err != nil {
			return err
		}
	}
	for _, component := range []part.Name{part.Etcd, part.APIServer} {
		if err := n.Disk.Edit(staticpod.Path(paths.Manifests, component), func(manifest []byte) ([]byte, error) { return staticpod.Readdressed(manifest, from, to), nil }); err != nil {
			return err
		}
	}
	return nil
}

func (n *move) begin() error {
	was, now, begun := n.Address.Was, n.Address.Now, cmp.Or(n.State.Move, &state.Move{})
	if begun.To == now && slices.Contains(begun.From, was) {
		return nil
	}
	next := &state.Move{To: now, From: slices.DeleteFunc(domain.Distinct(slices.Concat(begun.From, []string{begun.To, was})), func(from string) bool { return from == now })}
	if _, port, err := net.SplitHostPort(strings.TrimPrefix(n.Found.EtcdPeerURL, "https://")); err == nil {
		next.Listed = slices.DeleteFunc(domain.Distinct(slices.Concat(begun.Listed, []string{net.JoinHostPort(was, port), net.JoinHostPort(now, parkingPort)})),
			func(listed string) bool { return listed == net.JoinHostPort(now, port) })
	}
	return n.Repair(api.Repaired{Reason: MoveAddress, Message: fmt.Sprintf("This control plane has moved from %s to %s.", was, now)}, func() error {
		return n.Remember(func(stored *state.Node) {
			stored.Move = next
			if endpoints := stored.Member.EndpointsWith(n.Config); slices.Contains(next.From, endpoints.InUse.Host) {
				endpoints.InUse.Host = now
				endpoints.Follow, stored.Member.Endpoints = endpoints.InUse, &endpoints
			}
		})
	})
}
