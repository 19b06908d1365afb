package generate

import (
	"cmp"
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/yamltree"
	"kairos-kubeadm/internal/workstation/inventory"
)

// sourceKeys are those of `update` that only control planes need.
var sourceKeys = []string{"url", "ca", "s3"}

// forWorkers is their share of the shared sections.
func forWorkers(shared *yamltree.Node) *yamltree.Node {
	kept := filtered(shared, workerSections, true)
	if pair := find(kept, []string{"update"}); pair != nil && pair.Value.Kind == yamltree.Mapping {
		pair.Value = filtered(pair.Value, sourceKeys, false)
		return yamltree.Merge(filtered(kept, []string{"update"}, false), yamltree.Map(*pair))
	}
	return kept
}

// updateDefaults complete the user's `update` section, if there is one.
func (g *generator) updateDefaults(own *yamltree.Node) *yamltree.Node {
	given := find(own, []string{"update"})
	if given == nil || given.Value.Kind != yamltree.Mapping {
		return nil
	}
	site := strings.ToLower(cmp.Or(g.cluster.Name, g.secrets.Name))
	return yamltree.Map(
		yamltree.Field("management", yamltree.Map(flag("enabled", true))),
		yamltree.Field(given.Key, yamltree.Map(text("fleet", g.cluster.Fleet), text("site", site), text("ring", g.cluster.Ring))))
}

// FleetUpdate is what a fleet's shared `update` section says of its keys and of where its files are, as a control plane would read it.
// It names no site or ring, and is nil with problems or without such a section.
func FleetUpdate(fleet inventory.Fleet, o Options) (*domain.Update, inventory.Findings, error) {
	given := find(yamltree.Merge(fleet.Shared.Config, fleet.ControlPlanes.Config), []string{"update"})
	if given == nil {
		return nil, inventory.Findings{}, nil
	}
	// The rest may be whole only with a site's own part, such as its time zone.
	given.Value = filtered(given.Value, append([]string{"keys"}, sourceKeys...), true)
	g := newGenerator(inventory.Cluster{
		Name: fleet.Name, Fleet: fleet.Name, Ring: fleet.Rings[0], Base: inventory.Layer{Shared: inventory.Settings{Config: yamltree.Map(*given)}},
		Machines: []inventory.Machine{{Position: given.Position, Name: "cp", Host: "192.0.2.1", Role: domain.RoleInit}},
	}, o)
	if err := g.run(g.makeSecrets, g.fillCredentials, g.chooseInit, g.chooseEndpoint, g.compose, g.validate); err != nil || len(g.Problems) > 0 {
		return nil, g.Findings, err
	}
	update := g.Files[0].Config.Update
	if update != nil {
		update.Site, update.Ring = "", ""
	}
	return update, g.Findings, nil
}
