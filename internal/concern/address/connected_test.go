package address

import (
	"fmt"
	"net/netip"
	"testing"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/machine/linux"
)

type wiring struct {
	machine.Network
	devices []machine.Interface
}

func (w wiring) Interfaces() ([]machine.Interface, error) { return w.devices, nil }

func TestConnected(t *testing.T) {
	device := func(name string, noCarrier bool, texts ...string) machine.Interface {
		made := machine.Interface{Name: name, Up: true, NoCarrier: noCarrier}
		for _, text := range texts {
			made.Prefixes = append(made.Prefixes, netip.MustParsePrefix(text))
		}
		return made
	}
	m := machine.Machine{Disk: linux.Under(t.TempDir()), Network: wiring{devices: []machine.Interface{
		device("lo", false, "127.0.0.1/8"), device("eth0", true, "198.51.100.5/24"), device("cni0", false, "10.244.0.1/24"),
		device("eth1", false, "2001:db8::5/64", "fe80::5/64", "169.254.0.5/16", "192.0.2.100/24", "192.0.2.5/24"),
	}}}
	config := domain.ClusterContext{VIP: &domain.VIP{Address: netip.MustParseAddr("192.0.2.100")}}
	if got := fmt.Sprint(Connected(m, config)); got != "[192.0.2.5 2001:db8::5]" {
		t.Errorf("got %s", got)
	}
}
