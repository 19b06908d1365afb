package agent

import (
	"strings"
	"testing"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/concern/certificates"
	"kairos-kubeadm/internal/machine"
)

const aDay = 24 * time.Hour

// holding gives a node a kubelet certificate, a CA and one leaf, each with so many days left.
func holding(role domain.Role, kubelet, ca, leaf time.Duration) *world {
	w := settled(role)
	w.Now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	w.Certificates = certificates.Certificates{
		Validity: 360 * aDay,
		Kubelet:  api.Certificate{Name: "kubelet.conf", Expires: w.Now.Add(kubelet * aDay)},
		CAs:      []api.Certificate{{Name: "ca.crt", Expires: w.Now.Add(ca * aDay)}},
	}
	if role.IsControlPlane() {
		w.Certificates.Leaves = []api.Certificate{{Name: "apiserver", Expires: w.Now.Add(leaf * aDay)}}
	}
	return w
}

func TestCertificates(t *testing.T) {
	const cp, wk = domain.RoleControlPlane, domain.RoleWorker
	check(t, []example{
		{"more than a third left", holding(cp, 99, 999, 121), nil, ""},
		{"a third left", holding(cp, 99, 999, 120), nil, "Working:RenewCertificates"},
		{"all expired, and the cluster down", holding(cp, -1, 999, -1), func(w *world) { w.Member.APIError = "expired" },
			"Working:BootstrapKubelet Working:RenewCertificates Waiting:ClusterUnreachable"},
		{"a blocked upgrade still renews", holding(cp, 99, 999, 100), func(w *world) { w.Version = v132 }, "Working:RenewCertificates Blocked:Downgrade"},
		{"a bad config still renews", holding(cp, 99, 999, 100), (*world).breakConfig, "Blocked:ConfigInvalid Working:RenewCertificates"},
		{"an external CA", holding(cp, 99, 999, -1), func(w *world) { w.Certificates.Leaves[0].External = true }, ""},
		{"an expired CA waits to be extended", holding(cp, -1, -1, -1), nil, "Waiting:ClusterNotReady"},
		{"an external one cannot be", holding(cp, -1, -1, -1), func(w *world) { w.Certificates.CAs[0].External = true }, "Blocked:CAExpired"},
		{"the kubelet has asked", holding(wk, -1, 999, 0), func(w *world) { w.Certificates.BootstrapToken = w.Cluster.Token.ID() }, "Waiting:KubeletCertificateExpired"},
		{"the kubelet asked with an old token", holding(wk, -1, 999, 0), func(w *world) { w.Certificates.BootstrapToken = "oldone" }, "Working:BootstrapKubelet"},
		{"the kubelet has been answered", holding(wk, 99, 999, 0), func(w *world) { w.Certificates.BootstrapToken = "oldone" }, "Working:DropBootstrapToken"},
		{"a wrong clock issues nothing", holding(cp, -1, 999, -1), func(w *world) { w.ClockError = "early" }, "Waiting:ClockImplausible"},
		{"a wrong clock founds nothing", begun(domain.RoleInit), func(w *world) { w.ClockError = "early" }, "Waiting:ClockImplausible"},
		{"a wrong clock leaves pods running", holding(wk, 99, 999, 0), func(w *world) { w.ClockError, w.Kubelet.Wanted = "early", machine.No },
			"Working:StartKubelet Waiting:ClockImplausible"},
	})
}

func TestOnlyTheLastTwelfthGoesWithoutTheLease(t *testing.T) {
	for days, urgent := range map[time.Duration]bool{120: false, 30: false, 29: true, -1: true} {
		if got := holding(domain.RoleControlPlane, 99, 999, days).next().renewal().Urgent; got != urgent {
			t.Errorf("with %d days left, urgent is %v", days, got)
		}
	}
}

func TestWhatIsNotRenewedIsWarnedOf(t *testing.T) {
	w := holding(domain.RoleControlPlane, 99, 364, 100)
	w.Certificates.Leaves[0].External = true
	notes := strings.Join(w.next().Notes, "\n")
	if !strings.Contains(notes, "ca.crt expires on 2030-12-31") || !strings.Contains(notes, "apiserver on 2030-04-11") {
		t.Errorf("the notes are %q", notes)
	}
	if next := w.Certificates.Next(); next.Name != "kubelet.conf" {
		t.Errorf("the next to expire is %+v", next)
	}
}

func TestVIP(t *testing.T) {
	vip := &domain.VIP{RouterID: 7}
	wants := func(running string) func(*world) {
		return func(w *world) {
			w.Cluster.VIP, w.VIP.Settings = vip, running
			if member := w.State.Member; member != nil {
				member.Cluster.VIP = vip
			}
		}
	}
	check(t, []example{
		{"a control plane starts it", settled(domain.RoleControlPlane), wants(""), "Working:StartVIP"},
		{"and leaves it running", settled(domain.RoleControlPlane), wants(fingerprint.Of([]domain.VIP{*vip})), ""},
		{"a worker never does", settled(domain.RoleWorker), wants(""), ""},
		{"nor a machine that is no member", fresh(domain.RoleControlPlane), wants(""), "Waiting:NetworkNotReady"},
		{"a bad config keeps it", settled(domain.RoleControlPlane), func(w *world) { wants(fingerprint.Of([]domain.VIP{*vip}))(w); w.breakConfig() }, "Blocked:ConfigInvalid"},
		{"a removed section stops it", settled(domain.RoleControlPlane), func(w *world) { w.VIP.Settings = "old" }, "Working:StopVIP"},
	})
}
