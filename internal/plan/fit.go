package plan

import (
	"slices"
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/config/settings"
)

// Blocks.
const (
	CgroupV1       api.Reason = "CgroupV1"
	UpgradeRefused api.Reason = "UpgradeRefused"
)

// CgroupV1Fix names both ways out.
const CgroupV1Fix = "boot with systemd.unified_cgroup_hierarchy=1, or set kubeletConfiguration.failCgroupV1: false " +
	"and add SystemVerification to nodeRegistration.ignorePreflightErrors"

// CgroupRefusal is why the image's Kubernetes cannot start on this machine, or nil. kubelet is the configuration that its kubelet would get from the cluster.
func (f Facts) CgroupRefusal(config domain.ClusterContext, kubelet domain.Document) *api.Decision {
	if !f.CgroupV1 || !f.Version.AtLeast(35) {
		return nil
	}
	node := config.NodeDocument()
	// A patch may hold the setting, and only kubeadm knows.
	allowed := kubelet.Get("failCgroupV1") == false || settings.OwnKubelet(config).Get("failCgroupV1") == false ||
		slices.Contains(settings.KubeletArgs(config)["fail-cgroupv1"], "false") || node.Text("patches", "directory") != ""
	unverified := slices.ContainsFunc(node.Texts("nodeRegistration", "ignorePreflightErrors"), func(check string) bool {
		return strings.EqualFold(check, "SystemVerification") || strings.EqualFold(check, "all")
	})
	if allowed && unverified {
		return nil
	}
	return api.Blocked(CgroupV1, "This machine uses cgroup v1, which Kubernetes %s refuses. Either %s.", f.Version, CgroupV1Fix)
}

// enter lets an init or join begin only on a machine that can finish it.
func (p *planner) enter(decision *api.Decision) *api.Decision {
	kubelet := p.Entry.Kubelet
	switch decision.Reason {
	case Init:
		kubelet = p.Config.Kubeadm.Kubelet
	case JoinControlPlane, JoinWorker:
	default:
		return decision
	}
	if refusal := p.CgroupRefusal(*p.Config, kubelet); refusal != nil {
		return refusal
	}
	return decision
}

// etcdSteps are the moves of etcd's minor version that kubeadm makes, and the release that etcd's guide asks for before each.
var etcdSteps = []struct {
	kubernetes int
	after      domain.Version
}{{34, domain.Version{Major: 3, Minor: 5, Patch: 26}}, {37, domain.Version{Major: 3, Minor: 6, Patch: 11}}}

// noteEtcdStep only warns, since kubeadm itself ships older releases than those.
func (p *planner) noteEtcdStep() {
	running := p.Disk.EtcdVersion
	for _, step := range etcdSteps {
		moves := p.Version.AtLeast(step.kubernetes) && running.Minor == step.after.Minor && p.Member.Live.Cluster.Text("etcd", "local", "imageTag") == ""
		if moves && running.Before(step.after) {
			p.note("This upgrade takes etcd from %s to its next minor version, before which etcd's guide asks for %s or later. It goes ahead after a snapshot.", running, step.after)
		}
	}
}

// EtcdStepRefusal is why etcd's data cannot be taken from one version to another, or "". Unknown versions are let through.
func EtcdStepRefusal(from, to domain.Version) string {
	switch {
	case from.IsZero() || to.IsZero() || from.Major != to.Major:
		return ""
	case to.Minor < from.Minor:
		return "etcd would go back from " + from.String() + " to " + to.String() + ", which may not read its data"
	case to.Minor > from.Minor+1:
		return "etcd would go from " + from.String() + " to " + to.String() + ", but it moves one minor version at a time"
	}
	return ""
}
