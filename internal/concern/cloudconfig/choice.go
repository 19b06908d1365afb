package cloudconfig

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/config/settings"
	"kairos-kubeadm/internal/machine"
)

type choice struct{ *concern.Facts }

// Choose sets the cloud-config that a node acts on: its file, or else its last good one.
// It needs only the state and the disk. With the cluster's facts it may choose otherwise for a node that has just been adopted.
func Choose(facts *concern.Facts) {
	n, chosen, intent := choice{facts}, facts.Desired.Cluster, facts.State.Intent
	switch n.Problem = nil; {
	case n.Desired.Spare != nil && n.untouched():
	case chosen == nil:
		n.Problem = api.Unusable(n.Desired)
	case n.Joined():
		n.Problem = n.unfitForMember(*chosen)
	case intent != nil && n.Served() != machine.No:
		if n.Problem = n.unfitForIntent(*chosen); intent.Cluster.Role == domain.RoleInit && chosen.Role != domain.RoleInit {
			// The file may become a control plane's once the init is through.
			chosen = &intent.Cluster
		}
	}
	if n.Problem != nil {
		chosen = n.State.LastGood()
	}
	// All that is known where there has never been a good one.
	bare := domain.ClusterContext{RootPath: n.Desired.RootPath, SpectroContainerd: n.Desired.SpectroContainerd}
	n.Config, n.FromFile = *cmp.Or(chosen, &bare), chosen != nil && chosen == n.Desired.Cluster
}

// untouched reports whether the machine is known never to have been in a cluster. A reset leaves a state.
func (n choice) untouched() bool {
	return n.State.Format == 0 && n.StateError == "" && n.Found.Kubeconfig == machine.No && n.Found.KubeletCertificate == machine.No && !n.HoldsData()
}

// unfitForMember is why a member cannot take file, or nil.
func (n choice) unfitForMember(file domain.ClusterContext) *api.Decision {
	if refused := n.identityChanges(file); len(refused) > 0 {
		return concern.Refuse(refused)
	}
	if member := n.State.Member; member != nil && member.Rejected.Holds(n.Now) && member.Rejected.File == fingerprint.Of(file) {
		return concern.RolledBack(member.Rejected)
	}
	return nil
}

// unfitForIntent is why an unfinished init or join that may have served cannot go on with file, or nil.
func (n choice) unfitForIntent(file domain.ClusterContext) *api.Decision {
	begun := n.State.Intent.Cluster
	refused := n.identityChanges(file)
	if begun.Role == domain.RoleInit && file.Role == domain.RoleInit {
		refused = append(refused, settings.FixedAtInit(begun, file)...)
	} else if begun.Endpoint != file.Endpoint {
		// Another cluster would not know this node's etcd member, which would then be set aside.
		refused = append(refused, "control_plane_host (the join began with "+begun.Endpoint.String()+")")
	}
	if len(refused) > 0 {
		return concern.Refuse(refused)
	}
	return nil
}

// identityChanges names what file would change about which node this is, in which cluster.
func (n choice) identityChanges(file domain.ClusterContext) []string {
	var refused []string
	controlPlane := n.IsControlPlane() || n.State.Intent != nil && n.State.Intent.Cluster.Role.IsControlPlane()
	if file.Role.IsControlPlane() != controlPlane {
		is := map[bool]string{true: "a control plane", false: "a worker"}[controlPlane]
		refused = append(refused, "role (this node is "+is+")")
	}
	node := file.NodeDocument()
	if name := node.Text("nodeRegistration", "name"); name != "" && n.Found.NodeName != "" && !strings.EqualFold(name, n.Found.NodeName) {
		refused = append(refused, "nodeRegistration.name (this node is "+n.Found.NodeName+")")
	}
	if refusal := n.endpointRefusal(file); refusal != "" {
		refused = append(refused, refusal)
	}
	if file.Security.Contradicts(n.Found.CAHashes) {
		refused = append(refused, "security.ca (the cluster's is "+n.Found.CAHashes[0]+")")
	}
	if host, port, err := net.SplitHostPort(n.Found.APIAddress); err == nil {
		local := file.LocalAPIEndpoint()
		address, err := netip.ParseAddr(local.Text("advertiseAddress"))
		if err == nil && !address.IsUnspecified() && address.String() != host && !n.Found.APIAddressGone {
			refused = append(refused, "localAPIEndpoint.advertiseAddress (this node's is "+host+")")
		}
		if bind := fmt.Sprint(local.Get("bindPort")); local.Get("bindPort") != nil && bind != "0" && bind != port {
			refused = append(refused, "localAPIEndpoint.bindPort (this node's is "+port+")")
		}
	}
	return refused
}

// endpointRefusal is about a changed endpoint that looks more like another cluster's file than like a move.
func (n choice) endpointRefusal(file domain.ClusterContext) string {
	member := n.State.Member
	if member == nil || member.Cluster == nil || member.Adopted && n.IsControlPlane() {
		live, err := domain.ParseEndpoint(n.Cluster.Live.Cluster.Text("controlPlaneEndpoint"))
		if err == nil && !strings.EqualFold(live.String(), file.Endpoint.String()) && !n.Cluster.Record.Endpoint.HasLeft(file.Endpoint.String()) {
			return "control_plane_host (the cluster's is " + live.String() + ")"
		}
		return ""
	}
	switch was, former := member.Cluster, member.EndpointsWith(file).FormerVIP; {
	case was.Endpoint != file.Endpoint && was.Token != file.Token:
		return "control_plane_host and cluster_token at once (the endpoint is " + was.Endpoint.String() + "; change one, and then the other)"
	case former != nil && file.VIP != nil && former.Address != file.VIP.Address && former.RouterID == file.VIP.RouterID:
		return fmt.Sprintf("its floating address and keep vip.routerID (both are held for a while, so the new one needs another than %d)", former.RouterID)
	}
	return ""
}
