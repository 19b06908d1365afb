package plan

import (
	"slices"
	"strings"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/machine"
)

// caWarning is how long before a CA expires `status` starts to say so.
const caWarning = 365 * 24 * time.Hour

// Certificates are a member's.
type Certificates struct {
	// Leaves are those that kubeadm renews.
	Leaves []api.Certificate
	CAs    []api.Certificate
	// Validity is how long a renewed one lasts.
	Validity time.Duration
	// Kubelet is its client certificate, which it renews itself. It is zero if unreadable.
	Kubelet api.Certificate
	// BootstrapToken is the ID of the token in the kubelet's bootstrap kubeconfig; empty if there is none.
	BootstrapToken string
}

// Next is the leaf that expires first, or nil.
func (c Certificates) Next() *api.Certificate {
	all := slices.DeleteFunc(append(slices.Clone(c.Leaves), c.Kubelet), func(leaf api.Certificate) bool { return leaf.Expires.IsZero() })
	if len(all) == 0 {
		return nil
	}
	return new(slices.MinFunc(all, func(a, b api.Certificate) int { return a.Expires.Compare(b.Expires) }))
}

// Renewal is what RenewCertificates carries out.
type Renewal struct {
	Names []string
	// Urgent goes without the Lease, which an expired or expiring control plane may never get.
	Urgent bool
}

// clock keeps a machine with an implausible clock from issuing anything. What already runs keeps running.
func (p *planner) clock() bool {
	if p.ClockError == "" {
		return true
	}
	if p.Joined() && p.Kubelet.Wanted == machine.No {
		p.add(api.Act(StartKubelet, "Starting the kubelet."))
	}
	return p.stop(api.Wait(ClockImplausible, "The clock says %s, which is %s. Nothing is issued or changed until it is right; check NTP and the clock's battery.", api.Day(p.Now), p.ClockError))
}

// certificates needs no cluster, since the certificates may be why none can be reached.
func (p *planner) certificates() bool {
	for _, ca := range p.Certificates.CAs {
		switch left := ca.Expires.Sub(p.Now); {
		case left <= 0:
			// More likely a clock that has jumped ahead, whose certificates would be useless once it is right again.
			return p.add(api.Blocked(CAExpired, "The CA %s expired on %s, so nothing is renewed. Check the clock; if it is right, the CA must be replaced by hand.", ca.Name, api.Day(ca.Expires)))
		case left < caWarning:
			p.note("The CA %s expires on %s. It is never renewed automatically: replace it before then.", ca.Name, api.Day(ca.Expires))
		}
	}
	p.kubeletCertificate()

	var external []string
	for _, leaf := range p.Certificates.Leaves {
		switch left := leaf.Expires.Sub(p.Now); {
		case left > p.Certificates.Validity/3:
		case leaf.External:
			external = append(external, leaf.Name+" on "+api.Day(leaf.Expires))
		default:
			p.Renewal.Names = append(p.Renewal.Names, leaf.Name)
			p.Renewal.Urgent = p.Renewal.Urgent || left < p.Certificates.Validity/12
		}
	}
	if len(external) > 0 {
		p.note("Certificates of an external CA expire, and only you can renew them: %s.", strings.Join(external, ", "))
	}
	if len(p.Renewal.Names) > 0 && !p.Version.IsZero() {
		p.add(api.Act(RenewCertificates, "Renewing certificates: %s.", strings.Join(p.Renewal.Names, ", ")))
	}
	return true
}

func (p *planner) kubeletCertificate() {
	own := p.Certificates.Kubelet
	switch {
	case own.Expires.IsZero():
	case own.Expires.After(p.Now):
		if p.Certificates.BootstrapToken != "" {
			p.add(api.Act(DropBootstrapToken, "Removing the kubelet's bootstrap token, now that it has a certificate."))
		}
	case p.Config == nil:
	case p.Certificates.BootstrapToken != p.Config.Token.ID():
		p.add(api.Act(BootstrapKubelet, "The kubelet's certificate expired on %s; having it ask for a new one.", api.Day(own.Expires)))
	default:
		p.add(api.Wait(KubeletCertificateExpired, "The kubelet is asking for a new certificate. If this lasts while the control planes are up, "+
			"make cluster_token the same as theirs."))
	}
}
