package generate

import (
	"fmt"
	"path/filepath"
	"slices"

	"kairos-kubeadm/internal/base/yamltree"
	"kairos-kubeadm/internal/config/reading"
	"kairos-kubeadm/internal/workstation/inventory"
)

// checkPin keeps a checkout that lacks the secrets from making new ones for a cluster that runs.
func (g *generator) checkPin() error {
	switch pin := g.cluster.CAPin; {
	case pin.Hash == "":
	case g.NewSecrets:
		g.Refuse(pin.Position, "caHash", "this cluster has its CA already, but there is no "+g.SecretsPath,
			"restore that file from your backup or name it with --secrets; remove caHash only for a new cluster")
	case slices.Contains(g.secrets.FormerCAHashes, pin.Hash):
		g.Warn(pin.Position, "caHash", "`rotate` has replaced this CA", "write "+g.secrets.caHash())
	case pin.Hash != g.secrets.caHash():
		g.Refuse(pin.Position, "caHash", g.SecretsPath+" has another CA, "+g.secrets.caHash(), "name this cluster's own file with --secrets")
	}
	return nil
}

// checkOwner keeps two sites with the same addresses from sharing one set of secrets.
func (g *generator) checkOwner() error {
	sameName := g.cluster.Name != "" && g.cluster.Name == g.secrets.Name
	if g.NewSecrets || sameName || g.cluster.Fleet != "" || g.cluster.CAPin.Hash != "" {
		return nil
	}
	confirm := fmt.Sprintf("give another cluster its own --secrets, or confirm this one with `caHash: %s` in a cluster file", g.secrets.caHash())
	was, moveConfirmed := g.secrets.Source, g.Options.Endpoint.Host != "" && g.initHasMoved()
	switch another := was != "" && was != g.sourceFromSecrets(); {
	case another && len(g.earlier) == 0 && !moveConfirmed:
		return fmt.Errorf("%s was made for %s, and nothing shows that %s is the same cluster; %s. If the list has only moved, correct source in %[1]s", g.SecretsPath, was, g.Source, confirm)
	case !another && len(g.earlier) > 0:
		return nil
	}
	g.Warn(yamltree.Position{File: g.SecretsPath}, "", "these secrets are not new, so the machines in "+g.Dir+" will belong to the cluster that they were made for", confirm)
	return nil
}

// sourceFromSecrets is the way from the secrets file to the list, which is the same in every checkout and from any directory.
func (g *generator) sourceFromSecrets() string {
	secrets, _ := filepath.Abs(g.SecretsPath) // Without a working directory, neither could have been read.
	source, _ := filepath.Abs(g.Source)
	way, _ := filepath.Rel(filepath.Dir(secrets), source)
	return filepath.ToSlash(way)
}

// earlierBlock is `cluster:` as an earlier run wrote it for a machine, or nil.
func (g *generator) earlierBlock(m inventory.Machine) *yamltree.Node {
	if documents, _ := yamltree.Parse(g.pathOf(m), reading.UTF8(g.earlier[g.pathOf(m)])); len(documents) == 1 {
		return documents[0].Get("cluster")
	}
	return nil
}

// lastSuccessor is the control plane that an earlier run gave the role init, or "". The secrets file, which never changes, cannot say.
func (g *generator) lastSuccessor() string {
	holders := slices.DeleteFunc(g.controlPlanes(), func(m inventory.Machine) bool { return textAt(g.earlierBlock(m), "role") != "init" })
	if len(holders) != 1 {
		return ""
	}
	return holders[0].Name
}

// initHasMoved reports whether the machine that founded the cluster is listed at another address than it had then.
func (g *generator) initHasMoved() bool {
	founder, was := g.founder(), g.secrets.InitAddress
	return founder.Name == g.secrets.Init && was != "" && was != founder.Host
}

// wasWrittenAt reports whether an earlier run has accepted a control plane's present address.
func (g *generator) wasWrittenAt(m inventory.Machine) bool {
	text := g.earlierBlock(m).Get("config")
	if text == nil {
		return false
	}
	sections, _ := text.ParseText()
	if len(sections) != 1 || sections[0].Get("peers") == nil {
		return false
	}
	return textAt(sections[0].Get("node").Get("hosts"), m.Name) == textAt(yamltree.Map(hostsEntry(m)), m.Name) &&
		slices.ContainsFunc(sections[0].Get("peers").Items, func(peer *yamltree.Node) bool { return peer.Text == m.Host })
}
