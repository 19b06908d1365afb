package plan

import "kairos-kubeadm/internal/api"

// StatusOf describes a node by its
func StatusOf(p Plan, facts Facts) api.Status {
	s := api.Status{Decision: api.Headline(p.Decisions), Concerns: p.Decisions, Notes: p.Notes, ImageVersion: facts.Version, Node: facts.NodeName(p.Config)}
	s.NextExpiry, s.Backup = facts.Certificates.Next(), facts.Backups.Summary()
	s.Addons, s.GitOps, s.Hub = facts.Addons.Summary(), facts.GitOps.Summary(), facts.Hub.Summary()
	if p.Config != nil {
		s.Role = p.Config.Role
	}
	if facts.State.Member != nil {
		s.KubernetesVersion = facts.State.Member.Version
	}
	return s
}
