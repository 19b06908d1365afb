package plan

import (
	"net/netip"
	"slices"
	"strings"

	"kairos-kubeadm/internal/api"
)

// Site is how the machine differs from its node, firewall and registries sections.
type Site struct {
	Steps []string
	// OtherFirewall is firewalld or ufw, if one is active.
	OtherFirewall string
	// OwnRegistryFiles are the user's, which win over the registries section.
	OwnRegistryFiles []string
}

// Address is what is wrong with the node's address.
type Address struct {
	// Missing is why the node section's choice cannot be met.
	Missing string
	// Kept says that a member goes on at the address that it had, because the node section's choice is Missing or is Now.
	Kept bool
	// Own are the addresses in use, if they are all as they should be.
	Own []netip.Prefix
	// Was is the address that a control plane was built with and does not use any more; Now, if known, has taken its place.
	Was, Now string
}

// Marks is how the Node's labels and taints differ from the node section.
type Marks struct {
	Pending bool
	// Taints are the changes that a worker may not make, as kubectl takes them.
	Taints []string
}

// Encryption is a control plane's part in the encryption of Secrets.
type Encryption struct {
	HasKey, Shared bool
	// Active says that it writes ciphertext.
	Active bool
	// Without are the control planes that could not read it.
	Without []string
}

// site holds up a node that has yet to join, since kubeadm needs these settings. A member goes on.
func (p *planner) site() bool {
	if p.Config == nil {
		// With no config to compare with, what is there stays.
		return true
	}
	if other := p.Site.OtherFirewall; other != "" {
		p.note("%s is active. Traffic must pass its rules too: open the cluster's ports there, or switch it off.", other)
	}
	for _, file := range p.Site.OwnRegistryFiles {
		p.note("%s is your own, and is used in place of that host's mirrors and CA in the registries section.", file)
	}
	if len(p.Site.Steps) == 0 {
		return true
	}
	p.add(api.Act(ConfigureSite, "Fitting the machine to its cloud-config.").With(p.Site.Steps))
	return p.Joined() || p.State.Intent != nil || p.State.Restore != nil
}

func (p *planner) address() bool {
	switch address := p.Address; {
	case address.Kept && address.Missing != "":
		p.add(api.Wait(AddressMissing, "The node goes on at the address that it had, because %s. If this lasts, check the network, node.interface and node.ranges.", address.Missing))
	case address.Kept:
		p.add(api.Blocked(ChangeRefused, "node.interface or node.ranges would move this control plane from %s to %s, so it stays where it is. "+
			"Put the old value back, or reset the node and let it join anew.", address.Was, address.Now))
	case address.Missing != "":
		p.add(api.Wait(AddressMissing, "The node waits for its address: %s. If this lasts, check the network, node.interface and node.ranges.", address.Missing))
		return p.Joined()
	case address.Now != "":
		p.add(api.Blocked(AddressChanged, "This control plane was built at %s and now has %s, but etcd and the certificates know only the first. "+
			"Give it %[1]s again; or `kairos-kubeadm reset --force` and `apply` to rejoin, or `restore` if it is the only one.", address.Was, address.Now))
	case address.Was != "":
		p.add(api.Wait(AddressMissing, "This control plane was built at %s, which the machine does not have. If this lasts, give it that address again; "+
			"or `kairos-kubeadm reset --force` and `apply` to rejoin.", address.Was))
	}
	return true
}

// NoAddress reports whether the kubelet has no address to start with.
func (a Address) NoAddress() bool { return a.Missing != "" && !a.Kept }

func (p *planner) recordAddresses() bool {
	own, peers := p.Address.Own != nil && !slices.Equal(p.Address.Own, p.State.Addresses), p.controlPlane() && !slices.Equal(p.Member.Peers, p.State.FormerPeers)
	if own || peers {
		p.add(api.Act(RecordAddresses, "Recording this node's addresses and its peers'."))
	}
	return true
}

func (p *planner) marks() bool {
	if p.Config == nil {
		return true
	}
	if p.Member.Marks.Pending {
		p.add(api.Act(MarkNode, "Setting the Node's labels and taints."))
	}
	if taints := p.Member.Marks.Taints; len(taints) > 0 {
		p.note("A worker may not change its own taints. To match node.taints, run: kubectl taint node %s --overwrite %s", p.NodeName(p.Config), strings.Join(taints, " "))
	}
	return true
}

// encryption writes no ciphertext until every API server can read it.
func (p *planner) encryption() bool {
	switch e := p.Member.Encryption; {
	case !e.HasKey || p.degraded || p.State.Change != nil:
	case !e.Shared:
		p.add(api.Act(ShareEncryptionKey, "Sharing the key for Secrets with later control planes."))
	case e.Active:
	case len(e.Without) > 0:
		p.add(api.Wait(EncryptionWaitsForPeers, "Secrets are encrypted once every control plane has the key. If this lasts, see `status` on %s.", strings.Join(e.Without, ", ")))
	default:
		p.add(api.Act(EncryptSecrets, "Switching on the encryption of Secrets."))
	}
	return true
}
