package generate

import (
	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/yamltree"
	"kairos-kubeadm/internal/config"
)

// chooseBuiltins decides once, for a new cluster, so that no later edit takes its network away unasked.
func (g *generator) chooseBuiltins() error {
	if !g.NewSecrets {
		return nil
	}
	network, controlPlanes, seen := true, g.controlPlanes(), map[domain.Role]bool{}
	for _, m := range g.cluster.Machines {
		// One stands for all of its role that have no settings of their own.
		if seen[m.Role] && m.Config == nil {
			continue
		}
		seen[m.Role] = true
		file, err := g.composeFor(m, controlPlanes)
		if err != nil {
			return err
		}
		hasRange := m.Role != domain.RoleInit || textAt(file.sections.Get("clusterConfiguration").Get("networking"), "podSubnet") != ""
		network = network && hasRange && !config.Load(file.Path, file.Text, config.Options{Version: g.Version}).BringsOwnNetwork()
	}
	g.secrets.BuiltinNetwork, g.secrets.BuiltinStorage = network, true
	return nil
}

// builtins lie under the user's own sections.
func (g *generator) builtins() *yamltree.Node {
	var network, storage *yamltree.Node
	if g.secrets.BuiltinNetwork {
		network = yamltree.Map(yamltree.Field("cni", bare("flannel")))
	}
	if g.secrets.BuiltinStorage {
		storage = under(&yamltree.Node{Kind: yamltree.Mapping}, "local")
	}
	return yamltree.Map(yamltree.Field("network", network), yamltree.Field("storage", storage))
}
