package plan

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/config/settings"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/state"
)

// Effective is the cloud-config that a node acts on: its file, or else its last good one. It may be nil.
// Of the facts it needs only the state and the disk, so that the rest can be gathered for the right config.
func Effective(desired domain.Desired, facts Facts) *domain.ClusterContext {
	p := &planner{Facts: facts, desired: desired}
	_ = p.choose() // Next reports why.
	return p.Config
}

// choose sets Config, and returns why the file is not it.
func (p *planner) choose() (problem *api.Decision) {
	intent := p.State.Intent
	switch p.Config = p.desired.Cluster; {
	case p.Config == nil:
		problem = Unusable(p.desired)
	case p.Joined():
		problem = p.unfitForMember(*p.Config)
	case intent != nil && p.served() != machine.No:
		if problem = p.unfitForIntent(*p.Config); intent.Cluster.Role == domain.RoleInit && p.Config.Role != domain.RoleInit {
			// The file may become a control plane's once the init is through.
			p.Config = &intent.Cluster
		}
	}
	if problem != nil {
		p.Config = p.State.LastGood()
	}
	return problem
}

// config never lets a bad cloud-config take a member down.
func (p *planner) config() bool {
	if problem := p.choose(); problem != nil {
		p.add(problem)
		// An unfinished join or restore goes on, since etcd's quorum may already depend on it.
		if !p.Joined() && p.State.Restore == nil && (p.State.Intent == nil || p.served() == machine.No) {
			return false
		}
		p.note("The node keeps running on its last good settings. Only `kairos-kubeadm reset` removes it from its cluster.")
	}
	if p.VersionError != "" {
		p.add(api.Blocked(KubeadmMissing, "The image has no working kubeadm: %s. Boot an image that has one.", p.VersionError))
		return p.Joined() && p.State.Member != nil
	}
	return true
}

// Unusable says what is wrong with a desired state that has no Cluster.
func Unusable(desired domain.Desired) *api.Decision {
	if len(desired.Problems) == 0 {
		return api.Blocked(ConfigMissing, "The cloud-config has no `cluster:` block. Add one, then reboot or run `kairos-kubeadm apply`.")
	}
	details := append(slices.Clone(desired.Problems[1:]), "Correct it, then reboot or run `kairos-kubeadm apply`.")
	return api.Blocked(ConfigInvalid, "The cloud-config has a mistake: %s", desired.Problems[0]).With(details)
}

// unfitForMember is why a member cannot take file, or nil.
func (p *planner) unfitForMember(file domain.ClusterContext) *api.Decision {
	if refused := p.identityChanges(file); len(refused) > 0 {
		return refuse(refused)
	}
	if name := file.NodeDocument().Text("nodeRegistration", "name"); name == "" && p.Disk.NodeName != "" && !p.hasHostname() {
		p.note("The hostname is now %s, but a node name cannot change: this node stays %s.", p.Hostname, p.Disk.NodeName)
	}
	if member := p.State.Member; member != nil && member.Rejected.Holds(p.Now) && member.Rejected.File == fingerprint.Of(file) {
		return rolledBack(member.Rejected)
	}
	return nil
}

// unfitForIntent is why an unfinished init or join that may have served cannot go on with file, or nil.
func (p *planner) unfitForIntent(file domain.ClusterContext) *api.Decision {
	begun := p.State.Intent.Cluster
	refused := p.identityChanges(file)
	if begun.Role == domain.RoleInit && file.Role == domain.RoleInit {
		refused = append(refused, settings.FixedAtInit(begun, file)...)
	} else if begun.Endpoint != file.Endpoint {
		// Another cluster would not know this node's etcd member, which would then be set aside.
		refused = append(refused, "control_plane_host (the join began with "+begun.Endpoint.String()+")")
	}
	if len(refused) > 0 {
		return refuse(refused)
	}
	return nil
}

func (p *planner) hasHostname() bool { return strings.EqualFold(p.Hostname, p.Disk.NodeName) }

// identityChanges names what file would change about which node this is, in which cluster.
func (p *planner) identityChanges(file domain.ClusterContext) []string {
	var refused []string
	controlPlane := p.controlPlane() || p.State.Intent != nil && p.State.Intent.Cluster.Role.IsControlPlane()
	if file.Role.IsControlPlane() != controlPlane {
		is := map[bool]string{true: "a control plane", false: "a worker"}[controlPlane]
		refused = append(refused, "role (this node is "+is+")")
	}
	node := file.NodeDocument()
	if name := node.Text("nodeRegistration", "name"); name != "" && p.Disk.NodeName != "" && !strings.EqualFold(name, p.Disk.NodeName) {
		refused = append(refused, "nodeRegistration.name (this node is "+p.Disk.NodeName+")")
	}
	if was := p.endpoint(); was != "" && !strings.EqualFold(was, file.Endpoint.String()) {
		refused = append(refused, "control_plane_host (the cluster's is "+was+")")
	}
	if file.Security.Contradicts(p.Disk.CAHashes) {
		refused = append(refused, "security.ca (the cluster's is "+p.Disk.CAHashes[0]+")")
	}
	if host, port, err := net.SplitHostPort(p.Disk.APIAddress); err == nil {
		local := file.LocalAPIEndpoint()
		address, err := netip.ParseAddr(local.Text("advertiseAddress"))
		if err == nil && !address.IsUnspecified() && address.String() != host {
			refused = append(refused, "localAPIEndpoint.advertiseAddress (this node's is "+host+")")
		}
		if bind := fmt.Sprint(local.Get("bindPort")); local.Get("bindPort") != nil && bind != "0" && bind != port {
			refused = append(refused, "localAPIEndpoint.bindPort (this node's is "+port+")")
		}
	}
	return refused
}

// endpoint is the cluster's as far as this node knows it, or "".
func (p *planner) endpoint() string {
	if member := p.State.Member; member != nil && member.Cluster != nil && (!member.Adopted || !p.controlPlane()) {
		return member.Cluster.Endpoint.String()
	}
	live := p.Member.Live.Cluster.Text("controlPlaneEndpoint")
	if _, _, err := net.SplitHostPort(live); err != nil && live != "" {
		return domain.Endpoint{Host: strings.Trim(live, "[]"), Port: domain.DefaultAPIPort}.String()
	}
	return live
}

func refuse(keys []string) *api.Decision {
	return api.Blocked(ChangeRefused, "A live cluster cannot change %s, so none of the changed Kubernetes settings is applied. "+
		"Put the old value back, or reset the node and let it join anew.", strings.Join(keys, ", "))
}

func rolledBack(rejection *state.Rejection) *api.Decision {
	again := "It is not tried again until the config changes; correct it"
	if !rejection.Retry.IsZero() {
		again = "In case the fault passes, it is tried again at " + rejection.Retry.Format(time.TimeOnly) + ". If the settings are at fault, correct them"
	}
	return api.Blocked(ChangeRolledBack, "A change was rolled back: %s. %s and run `kairos-kubeadm apply`.", rejection.Error, again)
}
