package agent

import (
	"testing"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/discovery"
	"kairos-kubeadm/internal/machine"
)

func TestSite(t *testing.T) {
	unfit := func(w *world) {
		w.Site.Steps, w.Entry.Door, w.Member.Cordoned = []string{"load the firewall"}, discovery.DoorOurs, true
	}
	encryption := func(e encryptionFacts) func(*world) { return func(w *world) { w.Member.Encryption = e } }
	const cp = domain.RoleControlPlane
	check(t, []example{
		{"it comes before the join", fresh(cp), unfit, "Working:ConfigureSite"},
		{"it holds no member up", settled(cp), unfit, "Working:ConfigureSite Working:Uncordon"},
		{"with no config at all, nothing is undone", settled(cp), func(w *world) { unfit(w); w.breakConfig(); w.State.Member.Cluster = nil },
			"Blocked:ConfigInvalid Working:Uncordon"},
		{"no join without the address", fresh(cp), func(w *world) { w.Entry.Door, w.Address.Missing = discovery.DoorOurs, "none" }, "Waiting:AddressMissing"},
		{"a kubelet is not restarted without one", settled(cp), func(w *world) { w.Address.Missing, w.Kubelet.Outdated = "none", true }, "Waiting:AddressMissing"},
		{"a member keeps the address that it had", settled(cp), func(w *world) { w.Address, w.Kubelet.Wanted = concern.Address{Missing: "none", Kept: true}, machine.No },
			"Waiting:AddressMissing Working:StartKubelet"},
		{"a control plane is not moved", settled(cp), func(w *world) { w.Address = concern.Address{Was: "a", Now: "b", Kept: true} }, "Blocked:ChangeRefused"},
		{"its peers are remembered", settled(cp), func(w *world) { w.Member.Peers = []string{"b:6443"} }, "Working:RecordAddresses"},
		{"the key is shared first", settled(cp), encryption(encryptionFacts{HasKey: true}), "Working:ShareEncryptionKey"},
		{"no ciphertext that another cannot read", settled(cp), encryption(encryptionFacts{HasKey: true, Shared: true, Without: []string{"b"}}), "Waiting:EncryptionWaitsForPeers"},
		{"then it starts", settled(cp), encryption(encryptionFacts{HasKey: true, Shared: true}), "Working:EncryptSecrets"},
		{"and is left alone", settled(cp), encryption(encryptionFacts{HasKey: true, Shared: true, Active: true}), ""},
	})
}
