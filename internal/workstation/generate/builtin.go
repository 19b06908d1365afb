package generate

import (
	"kairos-kubeadm/internal/base/yamltree"
	"kairos-kubeadm/internal/config"
)

// chooseBuiltins decides once, for a new cluster, so that no later edit takes its network away unasked.
func (g *generator) chooseBuiltins() error {
	if !g.NewSecrets {
		return nil
	}
	file, err := g.composeFor(g.founder(), g.controlPlanes())
	hasRange := textAt(file.sections.Get("clusterConfiguration").Get("networking"), "podSubnet") != ""
	g.secrets.BuiltinNetwork = hasRange && !config.Load(file.Path, file.text, config.Options{Version: g.Version}).BringsOwnNetwork()
	g.secrets.BuiltinStorage = true
	return err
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
